"""What a watch has heard and its consumer has not taken yet."""

import asyncio

from ._errors import Error, LimitExceeded
from ._results import Frontier
from ._timestamps import Timestamp

DROPS_MAX = 100_000


class Feed:
    """Only a collection's latest frontier is kept, so a slow consumer costs no more memory."""

    def __init__(self, listed: list[str]) -> None:
        self.changed = asyncio.Event()
        self.error: Error | None = None
        self._names = set(listed)
        self._moved: dict[str, Frontier[Timestamp]] = {}
        self._dropped: dict[str, Frontier[Timestamp]] = {}
        self._due = False  # an update is due even if it is empty

    def start(self, frontiers: list[Frontier[Timestamp]]) -> None:
        self.add(frontiers)
        self.beat()

    def add(self, frontiers: list[Frontier[Timestamp]]) -> None:
        """A notification names no watch, so each picks out its own collections."""
        for frontier in frontiers:
            name = frontier.name
            schemas = (f"{name[:at]}.*" for at, letter in enumerate(name) if letter == ".")
            if name not in self._names and self._names.isdisjoint(schemas):
                continue
            if frontier.dropped:
                self._names.discard(name)
                self._moved.pop(name, None)
            (self._dropped if frontier.dropped else self._moved)[name] = frontier
            self.changed.set()
        if len(self._dropped) > DROPS_MAX:
            self.end(LimitExceeded(f"the watch fell {DROPS_MAX} dropped collections behind"))

    def beat(self) -> None:
        self._due = True
        self.changed.set()

    def end(self, error: Error) -> None:
        self.error = error
        self.changed.set()

    def peek(self) -> list[Frontier[Timestamp]] | None:
        """A drop comes ahead of a new collection of that name."""
        frontiers = [*self._dropped.values(), *self._moved.values()]
        return frontiers if frontiers or self._due else None

    def clear(self) -> None:
        self._moved, self._dropped, self._due = {}, {}, False
