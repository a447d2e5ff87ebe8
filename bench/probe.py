"""A client that loops on `ts`, and tells how long it has had to wait.

Unlike `tideline bench`, it can be asked at any moment. It is a process of its own, so that it does
not wait for the Python code that reads a large answer."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection as Pipe

from connection import Connection, Refused
from nodes import DOMAIN, await_leader
from processes import Failed


def replies(members: list[str]) -> Iterator[float]:
    """The time of each. It goes on through changes of leader."""
    while True:
        with contextlib.suppress(ConnectionError), Connection(await_leader(members)) as leader:
            try:
                while True:
                    leader.call("ts", DOMAIN)
                    yield time.monotonic()
            except Refused as error:
                if error.code not in ("not_leader", "unavailable"):
                    raise


def loop(members: list[str], pipe: Pipe) -> None:
    last, longest_s = time.monotonic(), 0.0
    for now in replies(members):
        last, longest_s = now, max(longest_s, now - last)
        if pipe.poll():
            pipe.send(longest_s * 1000)
            pipe.recv()
            longest_s = 0.0


@contextlib.contextmanager
def probing(members: list[str]) -> Iterator[Callable[[], float]]:
    """Gives a function that returns the longest gap between replies since its last call, in ms."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=loop, args=(members, theirs))
    process.start()
    theirs.close()

    def longest_gap_ms() -> float:
        try:
            ours.send(None)
            return float(ours.recv())
        except (EOFError, ConnectionError) as error:
            raise Failed("the client that loops on `ts` failed") from error

    try:
        yield longest_gap_ms
    finally:
        process.kill()
        process.join()
