"""The collections, timelines and holds that a measured read has beside it.

All are in the time domain of the measured collections.

- Every upper is a day ahead of the clock, so no read waits and no collection leaves the sweep.
  Holds keep most of them from compacting. The `since` of the free ones follows the clock.
- A third of the timelines cover the domain, a third a schema and a third a list. Half of the
  latter two kinds cover the measured collections. One in four is `fast`.
- Half of the holds are named, and half belong to sessions. A quarter of each kind are on all the
  measured collections, and the rest are on two others each.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from connection import Connection

SCHEMA_SIZE = 100
HOLDS_PER_SESSION = 500
MEASURED = ["s0.c0", "s0.c1", "s0.c2"]
DOMAIN_TIMELINE = "t0"


def collection(number: int) -> str:
    return f"s{number // SCHEMA_SIZE}.c{number}"


@dataclass(frozen=True)
class Population:
    collections: int
    free_percent: int

    @property
    def timelines(self) -> int:
        return self.collections // 10

    @property
    def holds(self) -> int:
        return self.collections

    def __str__(self) -> str:
        return (
            f"{self.collections:,} collections, {self.timelines:,} timelines, {self.holds:,} holds"
        )

    def timeline_options(self, number: int) -> str:
        other = number * 10
        scopes = [
            "",
            ", COLLECTIONS (s0.*)",
            f", COLLECTIONS ({', '.join(MEASURED)})",
            "",
            f", COLLECTIONS (s{other // SCHEMA_SIZE}.*)",
            f", COLLECTIONS ({collection(other)}, {collection(other + 1)})",
        ]
        return f"POLICY {'fast' if number % 4 == 3 else 'fresh'}{scopes[number % len(scopes)]}"

    def held_sets(self) -> Iterator[list[str]]:
        held = max(self.collections * (100 - self.free_percent) // 100, len(MEASURED))
        other = 0
        for number in range(self.holds):
            if number % 4 == 0:
                yield MEASURED
            else:
                yield [collection(other % held), collection((other + 1) % held)]
                other += 2

    @contextlib.contextmanager
    def living_on(self, leader: str) -> Iterator[list[Connection]]:
        """Creates it. Gives the sessions, whose holds last until the end of the block."""
        sets = list(self.held_sets())
        named, acquired = sets[: len(sets) // 2], sets[len(sets) // 2 :]
        with contextlib.ExitStack() as stack:
            owner = stack.enter_context(Connection(leader))
            owner.run_all(
                f"CREATE COLLECTION {collection(number)} (UPPER now() + '24h')"
                for number in range(self.collections)
            )
            owner.run_all(
                f"CREATE HOLD h{number} ON ({', '.join(names)}) (TTL '24h')"
                for number, names in enumerate(named)
            )
            sessions = []
            for start in range(0, len(acquired), HOLDS_PER_SESSION):
                sessions.append(stack.enter_context(Connection(leader)))
                share = acquired[start : start + HOLDS_PER_SESSION]
                sessions[-1].call_all(("acquire", [names]) for names in share)
            owner.run_all(
                f"CREATE TIMELINE t{number} ({self.timeline_options(number)})"
                for number in range(self.timelines)
            )
            yield sessions
