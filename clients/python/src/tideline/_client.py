"""The blocking API: the asyncio one, run on a thread of the client's own."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable, Coroutine, Sequence
from types import TracebackType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from ._async_client import AsyncClient
from ._names import Collection, Timeline
from ._requests import Persistent, R
from ._results import Frontier, Write
from ._runner import Runner
from ._scopes import AsyncHoldScope, AsyncWatch, AsyncWriteScope, Hold
from ._timestamps import T, pair

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])


def blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[Client, P], R]:
    @functools.wraps(method)
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._runner.run(lambda: method(self._async, *args, **kwargs))

    return call


def documented(method: F) -> F:
    """Gives it the docstring of its namesake in AsyncClient."""
    method.__doc__ = getattr(AsyncClient, method.__name__).__doc__
    return method


class Client:
    """One session with a cluster. Its threads share its settings, claims and holds.

    It takes the arguments of AsyncClient, and connects at the first call or when `with` enters
    it. A thread of its own keeps the lease. KeyboardInterrupt cancels the call that it interrupts.
    In a child of fork(), every call raises Closed.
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
        self._async = AsyncClient(
            addresses,
            application=application,
            timeout=timeout,
            lease=lease,
            user=user,
            password=password,
            tls_ca=tls_ca,
            cluster=cluster,
        )
        self._runner = Runner(self._async._session)
        weakref.finalize(self, self._runner.stop)

    def __enter__(self) -> Self:
        try:
            self.ping()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def cluster(self) -> str | None:
        """The id of the cluster that it keeps to, once it has been given one or has met one."""
        return self._async.cluster

    @documented
    def close(self) -> None:
        self._runner.stop()

    ping = blocking(AsyncClient.ping)
    sql = blocking(AsyncClient.sql)
    domain = blocking(AsyncClient.domain)
    ts = blocking(AsyncClient.ts)
    next = blocking(AsyncClient.next)
    finalize = blocking(AsyncClient.finalize)
    read = blocking(AsyncClient.read)
    hold = blocking(AsyncClient.hold)
    claim = blocking(AsyncClient.claim)
    advance = blocking(AsyncClient.advance)
    frontiers = blocking(AsyncClient.frontiers)
    finish = blocking(AsyncClient.finish)
    bind = blocking(AsyncClient.bind)
    reclock = blocking(AsyncClient.reclock)

    @documented
    def acquire(
        self,
        *collections: Collection[T],
        timeline: Timeline[T] | None = None,
        after: T | None = None,
        as_of: T | None = None,
        at_least: T | None = None,
        wait: bool = True,
        timeout: float | None = None,
    ) -> HoldScope[T]:
        scope = self._async.acquire(
            *collections,
            timeline=timeline,
            after=after,
            as_of=as_of,
            at_least=at_least,
            wait=wait,
            timeout=timeout,
        )
        return HoldScope(self, scope)

    @documented
    def watch(
        self,
        *collections: Collection[T],
        progress: float | None = None,
        timeout: float | None = None,
    ) -> Watch[T]:
        return Watch(self, self._async.watch(*collections, progress=progress, timeout=timeout))

    @documented
    def write(
        self,
        *collections: Collection[T],
        count: int = 1,
        timeline: Timeline[T] | None = None,
        epoch: int | None = None,
        timeout: float | None = None,
    ) -> WriteScope[T]:
        scope = self._async.write(
            *collections, count=count, timeline=timeline, epoch=epoch, timeout=timeout
        )
        return WriteScope(self, scope)

    @documented
    def open_write(
        self,
        *collections: Collection[T],
        count: int = 1,
        timeline: Timeline[T] | None = None,
        token: str | None = None,
        epoch: int | None = None,
        timeout: float | None = None,
    ) -> Write[T]:
        def undo(write: Write[T]) -> None:
            if token is None:
                self._async._session.enqueue(Persistent("finish", [pair(write.ts)], epoch=epoch))

        options: dict[str, Any] = {"count": count, "token": token, "epoch": epoch}
        return self._runner.run(
            lambda: self._async.open_write(
                *collections, timeline=timeline, timeout=timeout, **options
            ),
            undo,
        )


class HoldScope(Generic[T]):
    """What Client.acquire() returns. It does nothing until `with` enters it."""

    def __init__(self, client: Client, scope: AsyncHoldScope[T]) -> None:
        self._client = client
        self._scope = scope

    def __enter__(self) -> Hold[T]:
        self._scope._enter_once()
        return self._client._runner.run(self._scope._acquire, self._scope._forsake)

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._scope._leave_at_once(error):
            self._client._runner.run(self._scope._release)


class WriteScope(Generic[T]):
    """What Client.write() returns. It does nothing until `with` enters it."""

    def __init__(self, client: Client, scope: AsyncWriteScope[T]) -> None:
        self._client = client
        self._scope = scope

    def __enter__(self) -> T:
        scope = self._scope
        scope._enter_once()
        return self._client._runner.run(
            scope._open, lambda _: scope._session.enqueue(scope._finish())
        )

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self._client._runner.run(lambda: self._scope.__aexit__(None, None, None))
        else:
            self._scope._leave_open(error)


class Watch(Generic[T]):
    """What Client.watch() returns: an iterator for one consumer, and its own context manager.

    A KeyboardInterrupt during the wait for an update loses nothing, and the watch goes on.
    """

    def __init__(self, client: Client, watch: AsyncWatch[T]) -> None:
        self._client = client
        self._watch = watch

    def __enter__(self) -> Self:
        self._client._runner.run(self._watch._start)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> list[Frontier[T]]:
        self._client._runner.run(self._watch._await_update)
        update, self._watch._update = self._watch._update, None
        if update is None:
            raise StopIteration
        return update

    def close(self) -> None:
        """Ends the watch, and its iteration. Any thread may call it."""
        self._client._runner.post(self._watch.close)
