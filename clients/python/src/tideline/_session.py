"""One leased session, carried from node to node. It runs on one event loop."""

import asyncio
import contextlib
import copy
import itertools
import math
import os
import secrets
import weakref
from collections import deque
from typing import Any

from . import _decode as decode
from ._clock import now
from ._errors import (
    Closed,
    Error,
    HoldLost,
    InvalidArgument,
    ProtocolError,
    Timeout,
    Unavailable,
    WentBack,
    WrongCluster,
)
from ._finder import Finder
from ._lease import Lease
from ._link import Link
from ._pulse import Pulse
from ._requests import Line, R, Request, Stamps, Statement, Subscribe
from ._settings import Settings, seconds

# All in seconds.
TICK = 0.1
SWEEP_GAP = 0.002
RETRY_MIN, RETRY_MAX = 0.01, 0.5
BYE_PATIENCE = 1.0
MARGIN_MAX = 0.2  # the node gives up this much early, so that its explanation arrives in time

IN_FLIGHT_MAX = 1 << 16
EARLY_BATCH = 512  # callers; their request leaves at once, and is answered while the rest run
MAY_WAIT = frozenset(("next", "read", "acquire", "reclock", "sql"))

sessions: weakref.WeakSet["Session"] = weakref.WeakSet()


def disown_sessions() -> None:
    for session in sessions:
        session.refusal = Closed("a client does not survive fork(): open a new one in the child")
        session.forked = True
        session.lease.distrust()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=disown_sessions)


class Session:
    loop: asyncio.AbstractEventLoop  # from the first call on

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.finder = Finder(settings, self._on_restored)
        self.lease = Lease(settings.lease)
        self.refusal: Error | None = None  # of every new call
        self.forked = False
        self.in_flight: dict[int, Request[Any]] = {}
        self.watches: dict[int, Subscribe] = {}
        self.floors: dict[tuple[str, str | None], tuple[int, int]] = {}  # the latest timestamps
        self.in_transaction = False  # as far as the statements sent tell
        # A restored cluster may give the session's id out again, so the numbers must differ too.
        self.tokens = itertools.count(1 + secrets.randbits(52))
        self._ids = itertools.count(1)
        self._queue: deque[Request[Any]] = deque()
        self._joinable: dict[Line, Stamps] = {}  # of those in the queue
        self._link: Link | None = None
        self._pulse: Pulse | None = None
        self._ready = False  # the link's hello has been answered
        self._flushing = False
        self._sweep_due = math.inf  # no deadline is earlier
        self._timer: asyncio.TimerHandle | None = None
        self._task: asyncio.Task[None] | None = None
        self._unlinked = asyncio.Event()
        self._retry = 0.0
        sessions.add(self)

    # Calls

    async def call(self, request: Request[R], timeout: float | None, count: int = 0) -> R:
        self.admit()
        future: asyncio.Future[R] = self.loop.create_future()
        request.waiters.append((future, self._deadline(timeout), count))
        self.enqueue(request)
        try:
            return await future
        except asyncio.CancelledError:
            self._abandon(request)
            raise

    def join(
        self, line: Line, count: int, timeout: float | None
    ) -> asyncio.Future[tuple[int, int]]:
        """Adds a caller to a `ts` or a `next` that is not sent yet, so real-time order holds."""
        request = self._joinable.get(line)
        if request is None or self.refusal:
            self.admit()
            request = self._joinable[line] = Stamps(line)
            self.enqueue(request)
        future: asyncio.Future[tuple[int, int]] = asyncio.Future(loop=self.loop)
        request.waiters.append((future, self._deadline(timeout), count))
        if len(request.waiters) == EARLY_BATCH:
            self._flush()
        return future

    def enqueue(self, request: Request[Any]) -> None:
        if self._task and not self._task.done() and not self.forked:
            self._queue.append(request)
            self._flush_soon()

    def admit(self) -> None:
        if self.refusal:
            raise copy.copy(self.refusal)
        loop = asyncio.get_running_loop()
        if self._task is None:
            self.loop = loop
            self._task = loop.create_task(self._run(), name="tideline session")
            self._arm()
        elif loop is not self.loop:
            raise RuntimeError("an AsyncClient stays with the event loop of its first call")

    async def close(self) -> None:
        if self.refusal:
            return
        try:
            if self._task:
                self._turn_away(Closed("the client was closed"))
            if self._task and self.lease.session_id:
                # The bye goes behind whatever cleans up after the calls that were under way.
                future = self.loop.create_future()
                bye = Request("bye", [], decode.nothing)
                bye.waiters.append((future, self._deadline(BYE_PATIENCE), 0))
                self.enqueue(bye)
                self.refusal = Closed("the client is closed")
                with contextlib.suppress(Error):
                    await future
        finally:
            self._stop("the client is closed")
        if self._task:
            await asyncio.wait([self._task])

    def _stop(self, why: str) -> None:
        self.refusal = self.refusal or Closed(why)
        self._turn_away(self.refusal)
        self.leave("the client is closed")
        self._queue.clear()
        if self._task and self._timer:
            self._task.cancel()
            self._timer.cancel()

    # Deadlines. Nearly every call ends long before its own, so they are kept in no order.

    def _deadline(self, timeout: float | None) -> float:
        length = self.settings.timeout if timeout is None else seconds("timeout", timeout)
        deadline = now() + length
        if deadline < self._sweep_due:
            self.sweep_by(deadline)
        return deadline

    def sweep_by(self, due: float) -> None:
        if due < self._sweep_due and self._timer and not self._timer.cancelled():
            self._sweep_due = due
            if self.loop.time() + due - now() < self._timer.when():
                self._arm()

    def _arm(self) -> None:
        """The loop's clock may stop while the machine is suspended, so no sleep is long."""
        if self._timer:
            self._timer.cancel()
        delay = min(TICK, self.lease.length / 8, max(self._sweep_due - now(), SWEEP_GAP))
        self._timer = self.loop.call_later(delay, self._tick)

    def _tick(self) -> None:
        if self.forked:
            return
        if now() >= self._sweep_due:
            self._sweep()
        if self._pulse:
            self._pulse.tick(self._ready)
        self._arm()

    def _sweep(self) -> None:
        present, self._sweep_due = now(), math.inf
        for request in [*self.in_flight.values(), *self._queue]:
            wanted = False
            for future, deadline, _ in request.waiters:
                if future.done():
                    continue
                if deadline <= present:
                    future.set_exception(self._explain(request))
                else:
                    wanted = True
                    self._sweep_due = min(self._sweep_due, deadline)
            if request.waiters and not wanted:
                self._abandon(request)
        self._queue = deque(filter(self._is_wanted, self._queue))

    def _is_wanted(self, unsent: Request[Any]) -> bool:
        unsent.waiters = [waiter for waiter in unsent.waiters if not waiter[0].done()]
        if unsent.waiters or unsent.persistent:
            return True
        self._seal(unsent)
        return False

    def _seal(self, request: Request[Any]) -> None:
        if isinstance(request, Stamps) and self._joinable.get(request.line) is request:
            del self._joinable[request.line]

    def _explain(self, request: Request[Any]) -> Error:
        if not (self._ready and self._link and self._pulse):
            return self.finder.explain(request.in_doubt)
        if self._pulse.leaderless:
            return Unavailable(
                f"{self._link.address} found no leader in time: check that a majority of the nodes "
                "is running"
            )
        return Timeout(f"{self._link.address} did not answer in time: try again, or allow longer")

    def _abandon(self, request: Request[Any]) -> None:
        self._seal(request)
        waits = self.in_flight.get(request.id) is request and request.method in MAY_WAIT
        if waits and not request.abandoned:
            self.send(Request("cancel", [request.id], decode.nothing))
        request.abandoned = True
        request.undo(self)

    def _turn_away(self, error: Error) -> None:
        """Ends every call and watch, and all trust in holds."""
        self.lease.distrust()
        for request in [*self.in_flight.values(), *self._queue]:
            request.fail(error)
            self._abandon(request)
        self._queue = deque(filter(self._is_wanted, self._queue))
        for watch in list(self.watches.values()):
            watch.feed.end(error)
            watch.undo(self)

    # Sending

    def _flush_soon(self) -> None:
        if self._ready and self._queue and not self._flushing:
            self._flushing = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flushing = False
        link = self._link
        if not (self._ready and link and link.has_room):
            return
        packed = []
        while self._queue and len(self.in_flight) < IN_FLIGHT_MAX:
            request = self._queue.popleft()
            if self._is_wanted(request):
                self._seal(request)
                packed.append(self._pack(link, request))
        link.write(b"".join(packed))

    def send(self, request: Request[Any]) -> None:
        """Sends it now, ahead of the queue. With no waiter, it ends with this link."""
        if self._link:
            self._link.write(self._pack(self._link, request))

    def _pack(self, link: Link, request: Request[Any]) -> bytes:
        request.id, request.sent, request.waiting = next(self._ids), now(), False
        try:
            request.prepare(self)
            options = request.options
            if request.method in MAY_WAIT:
                left = min([deadline for _, deadline, _ in request.waiters]) - request.sent
                # Callers that share a wait go on alone in good time, as each needs less by itself.
                wait = left / 8 if len(request.waiters) > 1 else left - min(left / 5, MARGIN_MAX)
                timeout_ms = int(min(max(wait * 1000, 1), 2**31 - 1))
                options = {**options, "timeout_ms": timeout_ms, "progress": True}
            params = [*request.params, options] if options else request.params
            data = link.pack(request.id, request.method, params)
        except Error as error:
            request.fail(error)
        except (TypeError, ValueError, OverflowError) as error:
            request.fail(InvalidArgument(f"an argument of {request.method} is unfit: {error}"))
        else:
            self.in_flight[request.id] = request
            return data
        return b""

    # Nodes

    async def _run(self) -> None:
        try:
            while True:
                found = await self.finder.find(self._turn_away)
                link = self._link = found.link
                link.on_message = self._on_message
                link.on_lost = self.leave
                link.on_room = self._flush_soon
                self._pulse = Pulse(self, link.address, found.took)
                self._unlinked.clear()
                self._greet()
                await self._unlinked.wait()
                await asyncio.sleep(self._retry)
                self._retry = min(max(2 * self._retry, RETRY_MIN), RETRY_MAX)
        finally:
            if not self.forked and not self.loop.is_closed():
                self._stop(
                    "the client ended with its event loop: make an AsyncClient in each "
                    "asyncio.run(), or use the blocking Client"
                )

    def _greet(self) -> None:
        options = dict(self.settings.hello, cluster=self.finder.cluster, seen=self.lease.seen)
        options["resume"] = self.lease.resume()
        self.send(Request("hello", [], decode.nothing, **options))

    def _on_hello(self, sent: float, error: Error | None, result: object) -> None:
        if error is None:
            fields = decode.exactly(dict, result)
            session_id = decode.natural(fields.get("session"))
            cluster = decode.exactly(str, fields.get("cluster"))
            seen = decode.seen(fields.get("seen"))
            if self.finder.cluster not in (None, cluster):
                self.lease.lose_holds()
            self.finder.cluster, self.lease.seen = cluster, seen
            self.lease.begin(session_id, sent)
            self._ready = True
            self._flush_soon()
        elif isinstance(error, HoldLost) and self.lease.concede():
            self._greet()
        else:
            self.leave(str(error))
            if not isinstance(error, Timeout | WrongCluster):
                self._turn_away(error)

    def _on_restored(self) -> None:
        self.lease.seen = (0, 0)
        self.lease.lose_holds()
        self.leave("its cluster has been restored elsewhere")

    def leave(self, why: str, unseen: float = math.inf) -> None:
        """Gives up the link. Requests from the id `unseen` on are known to have had no effect."""
        if not (self._link and self._pulse):
            return
        self._link.close()
        self._pulse.stop()
        self.finder.blame(self._link.address, why)
        self._link, self._pulse, self._ready = None, None, False
        self.lease.staged.clear()
        requests, self.in_flight = self.in_flight, {}
        for request in reversed(requests.values()):
            request.in_doubt |= request.id < unseen
            if request.in_doubt and not request.repeatable:
                request.fail(
                    Unavailable(
                        f"the node was lost with the call under way ({why}): check whether it took "
                        "effect before making it again"
                    )
                )
            elif self._is_wanted(request):
                self._queue.appendleft(request)
        self._unlinked.set()

    # Receiving

    def _on_message(self, message: object) -> None:
        assert self._pulse
        self._pulse.hear()
        match message:
            case [1, int(request_id), error, result]:
                failure = None if error is None else decode.error(error)
                if request_id not in self.in_flight:
                    raise ProtocolError(str(failure or "it answered no request of this client"))
                self._on_reply(self.in_flight[request_id], failure, result)
            case [2, "session", [changes]]:
                self.lease.stage(changes)
            case [2, "seen", place]:
                # Until the hello is answered, the node may be of another cluster.
                if self._ready:
                    self.lease.seen = decode.seen(place)
            case [2, "frontiers" | "heartbeat" | "rows" | "waiting" as method, list(params)]:
                self.lease.commit()
                self._on_notification(method, params)
            case [2, str(method), list()] if method != "session":
                pass  # a later release's
            case _:
                raise decode.nonsense("a message", message)

    def _on_reply(self, request: Request[Any], error: Error | None, result: object) -> None:
        if error and error.code == "not_leader":
            self.leave("it has no leader", unseen=request.id)
            return
        if isinstance(error, Unavailable) and request.repeatable:
            # The node has given up repeating it. A resume undoes what it did to the session.
            self.leave("it has no leader")
            return
        del self.in_flight[request.id]
        self.lease.commit()
        if request.method == "hello":
            self._on_hello(request.sent, error, result)
            return
        self._retry = 0
        if error is None:
            # A node answers these two by itself, at least at times, so they prove no leader.
            if request.method not in ("sql", "status"):
                self.lease.renew(request.sent)
            try:
                request.accept(self, result)
            except (ProtocolError, WentBack) as failure:
                error = failure
        if error:
            request.refuse(self, error)
        self._flush_soon()

    def _on_notification(self, method: str, params: list[Any]) -> None:
        match method, params:
            case "frontiers", _:
                frontiers = decode.frontiers(params)
                for watch in list(self.watches.values()):
                    watch.feed.add(frontiers)
                    if watch.feed.error:
                        watch.undo(self)
            case "heartbeat", [int(request_id), *_]:
                if request_id in self.watches:
                    self.watches[request_id].feed.beat()
            case "rows", [int(request_id), rows, *_]:
                request = self.in_flight.get(request_id)
                if isinstance(request, Statement) and not request.abandoned:
                    request.parts.append(decode.rows(rows))
            case "waiting", [int(request_id), *_]:
                if request_id in self.in_flight:
                    self.in_flight[request_id].waiting = True
            case _:
                raise decode.nonsense(f"the parameters of {method}", params)
