"""What lasts longer than a call in the asyncio API: holds, writes and watches."""

import asyncio
import contextlib
import copy
import warnings
from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import Any, Generic, Self

from ._clock import now
from ._domains import Typer
from ._errors import Error, HoldLost, InvalidArgument
from ._lease import Held
from ._requests import Acquire, Persistent, Release, Request, Subscribe
from ._results import Frontier, Write
from ._session import Session
from ._timestamps import T, pair

# These must get out of a block at once, so they do not wait for the leader. GeneratorExit is not
# one of them: the consumer of a generator keeps what it has read, and must hear of a loss.
INTERRUPTS = (asyncio.CancelledError, KeyboardInterrupt)


def undo_soon(session: Session, request: Request[Any]) -> None:
    """Is safe in any thread, and so in __del__."""
    if not session.refusal and hasattr(session, "loop"):
        with contextlib.suppress(RuntimeError):  # the loop is closed
            session.loop.call_soon_threadsafe(request.undo, session)


class Hold(Generic[T]):
    """Keeps collections readable at `ts` until its block ends. It is of no use after that.

    `release_timeout` is the deadline for leaving the block, by default the client's.
    """

    def __init__(self, session: Session, held: Held, ts: T, ready: bool) -> None:
        self.release_timeout: float | None = None
        self._session = session
        self._held = held
        self._ts = ts
        self._ready = ready
        self._left = False

    @property
    def ts(self) -> T:
        """The timestamp to read at. It raises once the hold is known to be lost."""
        if self._left:
            raise RuntimeError("the hold's block has ended, so its timestamp may be compacted")
        if self._held.lost:
            raise HoldLost("the hold has been lost: repeat the read under a new one")
        return self._ts

    @property
    def ready(self) -> bool:
        """Whether the collections were complete at `ts`. It is false only with wait=False."""
        return self._ready

    def trusted_for(self) -> float:
        """For how many seconds it is sure to stand if nothing more is heard. It makes no request.

        It is 0 for a hold that is released, lost or in doubt. Ask it after reading, and before
        acting on the read inside the block.
        """
        return 0.0 if self._left else self._session.lease.trusted_for(self._held)


class AsyncHoldScope(Generic[T]):
    """What AsyncClient.acquire() returns. It does nothing until `async with` enters it."""

    def __init__(self, session: Session, request: Acquire, typer: Typer, timeout: float | None):
        self._session = session
        self._request = request
        self._typer = typer
        self._timeout = timeout
        self._entered = False
        self._hold: Hold[T] | None = None

    async def __aenter__(self) -> Hold[T]:
        self._enter_once()
        return await self._acquire()

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._leave_at_once(error):
            await self._release()

    def _enter_once(self) -> None:
        if self._entered:
            raise RuntimeError("a hold is entered only once: call acquire() again")
        self._entered = True

    async def _acquire(self) -> Hold[T]:
        self._typer.began = now()
        read, held = await self._session.call(self._request, self._timeout)
        try:
            self._hold = Hold(self._session, held, await self._typer.timestamp(read.ts), read.ready)
        except BaseException:
            self._request.undo(self._session)
            raise
        return self._hold

    def _forsake(self, hold: Hold[T]) -> None:
        """Gives the hold up without asking whether it stood."""
        hold._left = True
        undo_soon(self._session, self._request)

    def _leave_at_once(self, error: BaseException | None) -> bool:
        if self._hold is None or self._hold._left:
            raise RuntimeError("the hold has not been entered")
        self._hold._left = True
        if not isinstance(error, INTERRUPTS):
            return False
        self._forsake(self._hold)
        return True

    async def _release(self) -> None:
        assert self._hold
        held, release = self._hold._held, Release(self._hold._held)
        self._request.hold = None
        try:
            await self._session.call(release, self._hold.release_timeout)
        except Error as error:
            if isinstance(error, InvalidArgument):  # a bad timeout must not keep the hold
                self._session.enqueue(release)
            if not held.lost or isinstance(error, HoldLost):
                raise
        if held.lost:
            raise HoldLost("the hold was lost before its block ended: repeat the read")

    def __del__(self) -> None:
        if not self._entered:
            message = "acquire() holds nothing unless a `with` block enters it"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        elif self._hold and not self._hold._left and not self._session.forked:
            self._forsake(self._hold)
            message = "a hold was entered and never left, so nothing checked that it stood"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        elif self._request.hold:  # leaving the block was interrupted
            undo_soon(self._session, self._request)


class AsyncWriteScope(Generic[T]):
    """What AsyncClient.write() returns. It does nothing until `async with` enters it."""

    def __init__(
        self,
        session: Session,
        open_write: Callable[[], Awaitable[Write[T]]],
        epoch: int | None,
        timeout: float | None,
    ) -> None:
        self._session = session
        self._open_write = open_write
        self._entered = False
        self._epoch = epoch
        self._timeout = timeout

    async def __aenter__(self) -> T:
        self._enter_once()
        return await self._open()

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            await self._session.call(self._finish(), self._timeout)
        else:
            self._leave_open(error)

    def _enter_once(self) -> None:
        if self._entered:
            raise RuntimeError("a write is entered only once: call write() again")
        self._entered = True

    async def _open(self) -> T:
        self._ts = (await self._open_write()).ts
        return self._ts

    def _finish(self) -> Persistent:
        return Persistent("finish", [pair(self._ts)], epoch=self._epoch)

    def _leave_open(self, error: BaseException) -> None:
        note = (
            f"The write at {self._ts.token} is still open, and reads wait for it. Once the store "
            "has all of it, or none and will take no more, call finish()."
        )
        error.add_note(note)
        if not isinstance(error, Exception):  # its traceback is seldom shown
            warnings.warn(note, RuntimeWarning, stacklevel=3)

    def __del__(self) -> None:
        if not self._entered:
            message = "write() opens nothing unless a `with` block enters it"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class AsyncWatch(Generic[T]):
    """What AsyncClient.watch() returns: an async iterator for one consumer, and its own context.

    Cancelling a wait for the next update loses nothing, and the watch goes on.
    """

    def __init__(self, session: Session, request: Subscribe, typer: Typer, timeout: float | None):
        self._session = session
        self._request = request
        self._typer = typer
        self._timeout = timeout
        self._started = False
        self._closed = False
        self._update: list[Frontier[T]] | None = None  # made, and not yet handed over

    async def __aenter__(self) -> Self:
        await self._start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Frontier[T]]:
        await self._await_update()
        update, self._update = self._update, None
        if update is None:
            raise StopAsyncIteration
        return update

    def close(self) -> None:
        """Ends the watch, and its iteration."""
        self._closed, self._update = True, None
        self._request.feed.changed.set()
        self._request.fail(Error())
        self._request.undo(self._session)

    async def _start(self) -> None:
        if self._started or self._closed:
            return
        # An attempt that failed may still be answered, so each has a request of its own.
        self._request = self._request.renewed()
        try:
            await self._session.call(self._request, self._timeout)
        except Error:
            if not self._closed:
                raise
        self._started = True

    async def _await_update(self) -> None:
        await self._start()
        feed = self._request.feed
        while self._update is None and not self._closed:
            if feed.error:
                raise copy.copy(feed.error)
            self._session.admit()
            frontiers = feed.peek()
            if frontiers is None:
                feed.changed.clear()
                await feed.changed.wait()
            elif domain_id := self._typer.unknown_id(frontiers):
                self._typer.began = now()
                await self._typer.learn(domain_id)
            else:
                self._update = self._typer.known_frontiers(frontiers)
                feed.clear()

    def __del__(self) -> None:
        if not self._closed:
            undo_soon(self._session, self._request)
