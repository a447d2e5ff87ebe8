"""What calls return."""

from dataclasses import dataclass
from typing import Any, Generic, Literal

from ._timestamps import T


@dataclass(frozen=True)
class Read(Generic[T]):
    """The timestamp to read at. `ready` is false only for a read that did not wait."""

    ts: T
    ready: bool


@dataclass(frozen=True)
class Write(Generic[T]):
    """A tracked write, known by its first timestamp. Write at it only if `state` is "open".

    Under a token, "finished" says that an earlier attempt completed it, and "lost" that it was
    ended unfinished: try again under a new token.
    """

    ts: T
    state: Literal["open", "finished", "lost"]


@dataclass(frozen=True)
class Frontier(Generic[T]):
    """A collection can be read at t when since <= t < upper.

    A closed one has no upper. A constant or a dropped one has neither.
    """

    name: str
    since: T | None
    upper: T | None
    dropped: bool


@dataclass(frozen=True)
class Rows:
    """The result of a statement. `types` has each column's type as ClickHouse writes it."""

    tag: str
    columns: list[str]
    types: list[str]
    rows: list[list[Any]]
    notices: list[str]
