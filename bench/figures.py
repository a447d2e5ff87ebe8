"""What a row of the table is asked to do, and what it gives back."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Plan:
    program: Path
    runs: int
    seconds: int
    kills: int
    soak_seconds: int
    collections: int
    clients: int
    baseline: Path | None
    postgres_clients: list[int]


@dataclass
class Series:
    """A value for each run."""

    name: str
    unit: str
    values: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Goal:
    side: Literal["at least", "at most"]
    bound: float
    every_run: bool = False  # or else the median


@dataclass
class Line:
    """A figure. With a series `beside` it, the goal is for their ratio, run by run."""

    series: Series
    beside: Series | None = None
    goal: Goal | None = None
    floor: Series | None = None  # what the machine alone gives: shown beside it, and not judged

    @property
    def scores(self) -> list[float]:
        if self.beside is None:
            return self.series.values
        return [a / b for a, b in zip(self.series.values, self.beside.values, strict=True)]

    @property
    def score(self) -> float:
        """What the goal judges."""
        if self.goal is not None and self.goal.every_run:
            return min(self.scores) if self.goal.side == "at least" else max(self.scores)
        return statistics.median(self.scores)

    @property
    def met(self) -> bool | None:
        if self.goal is None:
            return None
        bound = self.goal.bound
        return self.score >= bound if self.goal.side == "at least" else self.score <= bound


@dataclass
class Row:
    lines: list[Line]
    method: str
    raw: dict[str, Any] = field(default_factory=dict)  # for the JSON file alone


def take_turns(runs: int, unit: str, contenders: dict[str, Callable[[], float]]) -> list[Series]:
    """So that a change in the machine's load falls on all of them."""
    all_series = [Series(name, unit) for name in contenders]
    for number in range(1, runs + 1):
        for series in all_series:
            series.values.append(contenders[series.name]())
        latest = "; ".join(f"{series.name}: {series.values[-1]:,.2f}" for series in all_series)
        print(f"  {number} of {runs}: {latest} ({unit})", file=sys.stderr)
    return all_series
