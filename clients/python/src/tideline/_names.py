"""The names of timelines and collections, typed by their time domain."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Generic

from ._errors import DomainMismatch, InvalidArgument
from ._timestamps import Lsn, Millis, T, Timestamp, checked_text, checked_ticks, optional_pair, pair

# The `domain` option of a request, which has the server refuse it in any other domain.
Guard = tuple[str, int] | None


class Timeline(Generic[T]):
    """The name of a timeline whose timestamps are T. Domain.timeline() makes one."""

    def __init__(self, domain: Domain[T], name: str | None) -> None:
        self.domain = domain
        self.timeline_name = name

    def __repr__(self) -> str:
        return f"<Timeline {self.timeline_name!r} of {self.domain!r}>"


class Domain(Timeline[T]):
    """A time domain whose timestamps are T. Where a timeline is wanted, it is the global one.

    A client's domain() gives one. It is tied to no client, and nor are the names that it makes.
    A call that names a timeline or a collection of another domain raises DomainMismatch, and
    changes nothing.

    An LSN domain gets a new id when it is restarted at a fork. Calls go on working, and return
    timestamps with the new id. But at() and parse() keep to `id`, so the server refuses LSNs
    from a PostgreSQL that was abandoned. Once yours are of the new history, call domain() again.
    """

    def __init__(self, name: str, kind: type[T], id: int, type: str, timeline: str | None) -> None:
        super().__init__(self, timeline)
        self.name = name
        self.kind = kind
        self.id = id
        self.type = type
        self._guard: Guard = (name, id) if id else None
        self._ids = {id}  # and those of later restarts, as they are met

    def timeline(self, name: str | None) -> Timeline[T]:
        """A timeline of this domain. None is the one that the session is on."""
        return Timeline(self, name)

    def collection(self, name: str) -> Collection[T]:
        """A collection of this domain, or with "schema.*" all of a schema."""
        return Collection(self, name)

    def at(self, ticks: int) -> T:
        """The timestamp with this number."""
        if not self.id:
            raise InvalidArgument("UNTYPED has no timestamps of its own: use a client's domain()")
        return self.kind(self.id, checked_ticks(ticks))

    def parse(self, text: str) -> T:
        """Reads a token, or in an LSN domain also an LSN such as "16/B374D848"."""
        lsn = re.fullmatch("([0-9A-Fa-f]{1,8})/([0-9A-Fa-f]{1,8})", checked_text(text))
        if lsn is None:
            return self.check(Timestamp.from_token(text))
        if not self._restarts:
            raise DomainMismatch(f"{text} is an LSN, and {self!r} has none")
        return self.at(int(lsn[1], 16) << 32 | int(lsn[2], 16))

    def check(self, ts: Timestamp) -> T:
        """Gives its type to a timestamp of this domain, such as the `earliest` of an error.

        Only the server knows every id that an LSN domain has had. So there an untyped timestamp
        keeps an unknown id, and is judged by each call or comparison that it meets.
        """
        plausible = self._restarts and ts.domain_id != EPOCH_MS.id
        if not (self._has(ts.domain_id) or (plausible and type(ts) in (Timestamp, self.kind))):
            raise DomainMismatch(f"{ts!r} is not of {self!r}")
        return self.kind(ts.domain_id, ts.ticks)

    @property
    def _restarts(self) -> bool:
        return self.type == Lsn._TYPES

    def _has(self, domain_id: int) -> bool:
        return domain_id in self._ids or not self.id

    def __repr__(self) -> str:
        return f"<Domain {self.name!r} ({self.type}, id {self.id})>"


@dataclass(frozen=True)
class Report:
    """One collection's progress, for advance(). A Collection makes it."""

    collection: Collection[Any]
    ts: Timestamp | None
    through: bool
    from_: Timestamp | None

    def _wire(self, through: bool) -> list[object]:
        """As a request has it, which says for all of its reports whether they are `through`."""
        ts = optional_pair(self.ts)
        if ts and through and not self.through:
            ts = ts[0], ts[1] - 1
        return [self.collection.name, ts, *([] if self.from_ is None else [pair(self.from_)])]


@dataclass(frozen=True)
class Collection(Generic[T]):
    """The name of a collection whose timestamps are T. Domain.collection() makes one."""

    domain: Domain[T]
    name: str

    def to(self, upper: T, *, from_: T | None = None) -> Report:
        """Says that it is complete below `upper`. With `from_`, its upper must be that now."""
        return Report(self, Timestamp(*pair(upper)), False, from_)

    def through(self, ts: T, *, from_: T | None = None) -> Report:
        """Says that it is complete at `ts` and below."""
        return Report(self, Timestamp(*pair(ts)), True, from_)

    def closed(self, *, from_: T | None = None) -> Report:
        """Says that it is complete for all time."""
        return Report(self, None, False, from_)


EPOCH_MS = Domain("mz_epoch_ms", Millis, 1, "TIMESTAMP(3)", "mz_system")
UNTYPED = Domain("*", Timestamp, 0, "any type", None)
