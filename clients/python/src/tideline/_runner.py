"""The thread and the event loop behind a blocking client."""

import asyncio
import contextlib
import copy
import threading
from collections.abc import Callable, Coroutine
from queue import SimpleQueue
from typing import Any

from ._errors import Closed
from ._requests import R
from ._session import Session


class Runner:
    """Callers take no lock, so a KeyboardInterrupt cannot leave one held."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._stopped = False
        self._callers: set[SimpleQueue[Any]] = set()
        self._thread = threading.Thread(target=self._serve, name="tideline", daemon=True)
        self._thread.start()

    def run(
        self, work: Callable[[], Coroutine[Any, Any, R]], undo: Callable[[R], None] | None = None
    ) -> R:
        """If the caller is interrupted, the work is cancelled, or `undo` gets its result."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("a finalizer that runs on the client's own thread cannot call it")
        outcome: SimpleQueue[asyncio.Task[R] | None] = SimpleQueue()
        tasks: list[asyncio.Task[R]] = []

        def start() -> None:
            if not self._stopped:
                tasks.append(self._loop.create_task(attempt()))
                tasks[0].add_done_callback(outcome.put)

        async def attempt() -> R:
            return await work()

        def interrupt() -> None:
            for task in tasks:
                if not task.cancel() and not task.cancelled() and not task.exception() and undo:
                    undo(task.result())

        try:
            self._callers.add(outcome)
            if not (self._stopped or self._session.forked):
                self.post(start)
                if (task := outcome.get()) and not task.cancelled():
                    return task.result()
        except BaseException:
            # One pass later, when the work has begun: a release or a finish then goes through.
            self.post(lambda: self._loop.call_soon(interrupt))
            raise
        finally:
            self._callers.discard(outcome)
        raise copy.copy(self._session.refusal or Closed("the client is closed"))

    def post(self, callback: Callable[[], object]) -> None:
        if not self._session.forked:
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(callback)

    def stop(self) -> None:
        self.post(self._stopping.set)
        if not self._session.forked and threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        try:
            self._loop.run_until_complete(self._until_stopped())
        finally:
            self._stopped = True
            for caller in self._callers.copy():
                caller.put(None)
            self._loop.close()

    async def _until_stopped(self) -> None:
        await self._stopping.wait()
        await self._session.close()
        self._stopped = True
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
