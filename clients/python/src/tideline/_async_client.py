"""The asyncio API, which the blocking one also runs on."""

import asyncio
import math
import os
from collections.abc import Sequence
from typing import Any, Self

from . import _decode as decode
from ._clock import now
from ._domains import Typer, guard_of, look_up, name_of, names_of
from ._errors import InvalidArgument
from ._names import UNTYPED, Collection, Domain, Report, Timeline
from ._requests import (
    Acquire,
    OpenWrite,
    Persistent,
    Request,
    Stamps,
    Statement,
    Subscribe,
    Unrepeatable,
)
from ._results import Frontier, Read, Rows, Write
from ._scopes import AsyncHoldScope, AsyncWatch, AsyncWriteScope
from ._session import Session
from ._settings import Settings, milliseconds
from ._timestamps import TICKS_MAX, T, Timestamp, optional_pair, pair

SHARED_COUNT_MAX = 1 << 32  # so that no sum overflows


class AsyncClient:
    """One session with a cluster, for asyncio. Its tasks share its settings, claims and holds.

    It connects at the first call, or when `async with` enters it, and stays with that event loop.
    Keep the loop turning, or the lease lapses. Any call may be cancelled.

    addresses: "HOST:PORT,HOST:PORT", or a list. By default TIDELINE_CONNECT, or 127.0.0.1:6880.
    application: names the session in SHOW SESSIONS.
    timeout: the deadline, in seconds, of a call that is given none.
    lease: for how many seconds holds outlive silence, from 0.1 to 60.
    user, password: the role to log in as. By default TIDELINE_USER and TIDELINE_PASSWORD.
    tls_ca: a PEM file of authorities, or "system", turns TLS on. By default TIDELINE_TLS_CA.
    cluster: the id of the cluster to keep to. By default TIDELINE_CLUSTER, or the first it meets.
    """

    def __init__(
        self,
        addresses: str | Sequence[str] | None = None,
        *,
        application: str | None = None,
        timeout: float = 30,
        lease: float = 10,
        user: str | None = None,
        password: str | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        cluster: str | None = None,
    ) -> None:
        self._session = Session(
            Settings(addresses, application, timeout, lease, user, password, tls_ca, cluster)
        )

    async def __aenter__(self) -> Self:
        try:
            await self.ping()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def cluster(self) -> str | None:
        """The id of the cluster that it keeps to, once it has been given one or has met one."""
        return self._session.finder.cluster

    async def close(self) -> None:
        """Ends the session, which frees its holds. Calls under way raise Closed.

        It waits at most a second for the leader to hear of it.
        """
        await self._session.close()

    async def ping(self, *, timeout: float | None = None) -> None:
        """Returns once a leader has confirmed that it leads."""
        await self._session.call(Request("ping", [], decode.nothing), timeout)

    async def sql(self, statement: str, *, timeout: float | None = None) -> Rows:
        """Runs one statement, but not SUBSCRIBE: that is watch().

        If its answer is lost and it may have changed something, it raises Unavailable.
        """
        return await self._session.call(Statement(statement), timeout)

    async def domain(self, name: str, kind: type[T], *, timeout: float | None = None) -> Domain[T]:
        """Looks up a time domain, whose type must suit `kind`: Lsn, Millis or the like."""
        return await look_up(self._session, name, kind, timeout)

    async def ts(
        self, timeline: Timeline[T], *, after: T | None = None, timeout: float | None = None
    ) -> T:
        """A timestamp to read at: at least `after`, and every one that the timeline gave before.

        Concurrent calls share a request.
        """
        name, guard, began = name_of(timeline), timeline.domain._guard, now()
        if after is None:
            answer = self._session.join(("ts", name, guard), 0, timeout)
            domain_id, ticks = await answer
        else:
            request = Stamps(("ts", name, guard), after=pair(after))
            domain_id, ticks = await self._session.call(request, timeout)
        if not timeline.domain._has(domain_id):
            await Typer(self._session, [timeline.domain], timeout, began).learn(domain_id)
        return timeline.domain.kind(domain_id, ticks)

    async def next(
        self, timeline: Timeline[T], count: int = 1, *, timeout: float | None = None
    ) -> T:
        """The first of `count` consecutive timestamps to write at, unique in their domain.

        Concurrent calls share a request.
        """
        session, name, domain = self._session, name_of(timeline), timeline.domain
        if type(count) is not int or count < 1:
            raise InvalidArgument(f"the count must be a positive integer, and is {count!r}")
        if count > SHARED_COUNT_MAX:
            request = Stamps(("next", name, domain._guard))
            domain_id, ticks = await session.call(request, timeout, count)
        else:
            try:
                domain_id, ticks = await session.join(("next", name, domain._guard), count, timeout)
            except asyncio.CancelledError:
                session.sweep_by(0)  # a `next` that waits holds up the requests behind it
                raise
        if domain_id != domain.id and not domain._has(domain_id):
            await Typer(session, [domain], timeout, now()).learn(domain_id)  # never an LSN
        return domain.kind(domain_id, ticks)

    async def finalize(self, timeline: Timeline[T], ts: T, *, timeout: float | None = None) -> None:
        """Makes every later timestamp of the timeline at least `ts`."""
        params = [name_of(timeline), pair(ts)]
        request = Request("finalize", params, decode.nothing, domain=guard_of(timeline))
        await self._session.call(request, timeout)

    async def read(
        self,
        *collections: Collection[T],
        timeline: Timeline[T] | None = None,
        after: T | None = None,
        as_of: T | None = None,
        at_least: T | None = None,
        wait: bool = True,
        timeout: float | None = None,
    ) -> Read[T]:
        """Selects a timestamp at which to read the collections, and waits until it is ready.

        Only RETAIN HISTORY protects it afterwards. To be sure of it, use acquire().

        timeline: read on this one, whatever the session's is.
        after: the session's own choice, but at least this. It reads your own write.
        as_of: exactly this timestamp.
        at_least: this timestamp, or the earliest valid one after it.
        wait: if false, return at once and say whether it is ready.
        """
        names, options = names_of(collections), read_options(timeline, after, as_of, at_least, wait)
        guard, typer = guard_of(timeline, *collections), self._typer(collections, timeout)
        request = Request("read", [names], decode.read, domain=guard, **options)
        read = await self._session.call(request, timeout)
        return Read(await typer.timestamp(read.ts), read.ready)

    def acquire(
        self,
        *collections: Collection[T],
        timeline: Timeline[T] | None = None,
        after: T | None = None,
        as_of: T | None = None,
        at_least: T | None = None,
        wait: bool = True,
        timeout: float | None = None,
    ) -> AsyncHoldScope[T]:
        """As read(), but a context manager whose Hold keeps the collections readable at its `ts`.

        Leaving the block raises unless the hold stood throughout: HoldLost if it did not, and
        another Error if no leader could tell. That takes the place of an exception from the
        block, which may be the effect of reading compacted data, and has it as its context. Only
        cancellation and KeyboardInterrupt pass at once. In every case the hold is given up.
        """
        options = read_options(timeline, after, as_of, at_least, wait)
        request = Acquire(names_of(collections), domain=guard_of(timeline, *collections), **options)
        return AsyncHoldScope(self._session, request, self._typer(collections, timeout), timeout)

    async def hold(
        self,
        name: str,
        *collections: Collection[T],
        at: T,
        ttl: float | None = None,
        max_hold_lag: int | None = None,
        epoch: int | None = None,
        timeout: float | None = None,
    ) -> None:
        """Makes the named hold or moves it, and starts its TTL again. It outlives the session.

        `ttl` is in seconds, and math.inf lifts it. `max_hold_lag` is in ticks, and 2**63 - 1
        lifts it. One that is None stays as it is. Past either, this raises HoldLost.
        """
        ttl_ms = None if ttl is None else TICKS_MAX if ttl == math.inf else milliseconds("ttl", ttl)
        options = {"ttl_ms": ttl_ms, "max_hold_lag": max_hold_lag, "epoch": epoch}
        on, guard = names_of(collections), guard_of(*collections)
        request = Request("hold", [name, pair(at)], decode.read, on=on, domain=guard, **options)
        await self._session.call(request, timeout)

    async def claim(
        self, *collections: Collection[Any], holds: Sequence[str] = (), timeout: float | None = None
    ) -> int:
        """Makes this session the owner of the collections and named holds, and returns the epoch.

        Any other call that would change them then raises Fenced, unless its `epoch` is this one.
        Epochs rise, so a store can fence with them too. If the answer is lost, it raises
        Unavailable.
        """
        names, guards = names_of(collections), [it.domain._guard for it in collections]
        options = {"holds": holds or None, "domains": guards}
        request = Unrepeatable("claim", [names], decode.natural, **options)
        return await self._session.call(request, timeout)

    async def advance(
        self, *reports: Report, epoch: int | None = None, timeout: float | None = None
    ) -> list[Frontier[Any]]:
        """Reports progress, all or nothing, as in advance(orders.through(ts)).

        It returns the frontiers of the collections that were further on already. If a report has
        `from_` and the answer is lost, it raises Unavailable.
        """
        if not all(isinstance(report, Report) for report in reports):
            raise InvalidArgument("advance() takes what a Collection's to() or through() returns")
        through = any(report.through for report in reports)
        uppers = [report._wire(through) for report in reports]
        guards = [report.collection.domain._guard for report in reports]
        options = {"through": through, "epoch": epoch, "domains": guards}
        request = Request("advance", [uppers], decode.frontiers, **options)
        request.repeatable = all(report.from_ is None for report in reports)
        typer = self._typer([report.collection for report in reports], timeout)
        return await typer.frontiers(await self._session.call(request, timeout))

    async def frontiers(
        self, *collections: Collection[T], timeout: float | None = None
    ) -> list[Frontier[T]]:
        """The since and the upper of each."""
        request = Request("frontiers", [names_of(collections)], decode.frontiers)
        typer = self._typer(collections, timeout)
        return await typer.frontiers(await self._session.call(request, timeout))

    def watch(
        self,
        *collections: Collection[T],
        progress: float | None = None,
        timeout: float | None = None,
    ) -> AsyncWatch[T]:
        """Iterates over lists of frontiers: all at first, and then those that have moved.

        A slow consumer gets only the latest of each collection. After a failover it gets all of
        them again. With `progress`, an empty list is a heartbeat: nothing has moved for so many
        seconds, and a majority has confirmed that. The deadline covers only the start.
        """
        progress_ms = None if progress is None else milliseconds("progress", progress)
        request = Subscribe(names_of(collections), progress_ms=progress_ms)
        return AsyncWatch(self._session, request, self._typer(collections, timeout), timeout)

    def write(
        self,
        *collections: Collection[T],
        count: int = 1,
        timeline: Timeline[T] | None = None,
        epoch: int | None = None,
        timeout: float | None = None,
    ) -> AsyncWriteScope[T]:
        """A context manager that opens a write, gives its first timestamp, and finishes it.

        An exception in the block leaves the write open, since the store may have a part of it.
        Reads then wait until you have completed or undone it and called finish(). If you know
        that the store took nothing, catch the exception inside the block.
        """
        return AsyncWriteScope(
            self._session,
            lambda: self.open_write(
                *collections, count=count, timeline=timeline, epoch=epoch, timeout=timeout
            ),
            epoch,
            timeout,
        )

    async def open_write(
        self,
        *collections: Collection[T],
        count: int = 1,
        timeline: Timeline[T] | None = None,
        token: str | None = None,
        epoch: int | None = None,
        timeout: float | None = None,
    ) -> Write[T]:
        """As next(), and no read of the collections at or above it is ready until finish().

        The collections have UPPER AUTO. If the call fails or is cancelled, the client finishes
        whatever it opened. With a `token` it does not: any client of the same role may repeat
        the call instead, and gets the same write and its state.
        """
        params = [timeline and name_of(timeline), count]
        options = {"writing": names_of(collections), "epoch": epoch}
        guard, typer = guard_of(timeline, *collections), self._typer(collections, timeout)
        request: Request[Write[Timestamp]]
        if token is None:
            request = OpenWrite(params, domain=guard, **options)
        else:
            request = Request("next", params, decode.write, token=token, domain=guard, **options)
        write = await self._session.call(request, timeout)
        try:
            return Write(await typer.timestamp(write.ts), write.state)
        except BaseException:
            request.undo(self._session)
            raise

    async def finish(
        self, ts: Timestamp, *, epoch: int | None = None, timeout: float | None = None
    ) -> None:
        """Ends the write that begins at `ts`, once the store has all of it or will take no more.

        If no leader answers in time, the client goes on trying for as long as it is open.
        """
        await self._session.call(Persistent("finish", [pair(ts)], epoch=epoch), timeout)

    async def bind(
        self,
        from_: Timestamp,
        to: Timestamp,
        *,
        epoch: int | None = None,
        timeout: float | None = None,
    ) -> None:
        """Records that everything before `from_` in one domain is visible by `to` in another."""
        request = Request("bind", [pair(from_), pair(to)], decode.nothing, epoch=epoch)
        await self._session.call(request, timeout)

    async def reclock(self, ts: Timestamp, into: Domain[T], *, timeout: float | None = None) -> T:
        """The timestamp of another domain by which `ts` is visible. It waits for a binding."""
        if not isinstance(into, Domain):
            raise InvalidArgument(f"{into!r} is no Domain: look it up with domain()")
        request = Request("reclock", [pair(ts), into.name], decode.timestamp)
        typer = Typer(self._session, [into], timeout, now())
        typed: T = await typer.timestamp(await self._session.call(request, timeout))
        return typed

    def _typer(self, collections: Sequence[Collection[Any]], timeout: float | None) -> Typer:
        domains = [collection.domain for collection in collections]
        return Typer(self._session, domains or [UNTYPED], timeout, now())


def read_options(
    timeline: Timeline[T] | None, after: T | None, as_of: T | None, at_least: T | None, wait: bool
) -> dict[str, Any]:
    return {
        "timeline": timeline and name_of(timeline),
        "after": optional_pair(after),
        "as_of": optional_pair(as_of),
        "at_least": optional_pair(at_least),
        "wait": wait,
    }
