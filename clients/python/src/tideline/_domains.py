"""Looks time domains up, and gives the timestamps of a reply the type of theirs."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from . import _decode as decode
from ._clock import now
from ._errors import DomainMismatch, InvalidArgument, UnknownObject
from ._names import Collection, Domain, Guard, Timeline
from ._requests import Statement
from ._results import Frontier
from ._session import Session
from ._timestamps import T, Timestamp


async def look_up(session: Session, name: str, kind: type[T], timeout: float | None) -> Domain[T]:
    if not isinstance(name, str):
        raise InvalidArgument(f"the name of a time domain is a str, and {name!r} is not")
    if not (isinstance(kind, type) and issubclass(kind, Timestamp)):
        raise InvalidArgument(f"{kind!r} is no kind: give a class, such as tideline.Counter")
    pattern = re.sub(r"[\\']", "_", name)
    shown = await session.call(Statement(f"SHOW TIME DOMAINS LIKE '{pattern}'"), timeout)
    for values in shown.rows:
        row = dict(zip(shown.columns, values, strict=True))
        if row.get("name") == name:
            type_name, timeline = decode.list_of(str, [row.get("type"), row.get("timeline")])
            if not re.fullmatch(kind._TYPES, type_name):
                raise DomainMismatch(f"time domain {name!r} is {type_name}, not {kind.__name__}")
            return Domain(name, kind, decode.natural(row.get("id")), type_name, timeline)
    raise UnknownObject(f"there is no time domain {name!r}: SHOW TIME DOMAINS lists them")


def name_of(timeline: Timeline[Any]) -> str | None:
    if not isinstance(timeline, Timeline):
        raise InvalidArgument(f"{timeline!r} is no Timeline: use a Domain, or its timeline()")
    return timeline.timeline_name


def names_of(collections: Iterable[Collection[Any]]) -> list[str]:
    names = []
    for collection in collections:
        if not isinstance(collection, Collection):
            raise InvalidArgument(f"{collection!r} is no Collection: use Domain.collection()")
        names.append(collection.name)
    return names


def guard_of(*named: Collection[Any] | Timeline[Any] | None) -> Guard:
    """For a call that acts in one domain."""
    guards = sorted({it.domain._guard for it in named if it and it.domain._guard})
    if guards and guards[0][0] != guards[-1][0]:
        raise DomainMismatch(
            f"one call has names of the time domains {guards[0][0]!r} and {guards[-1][0]!r}"
        )
    return guards[0] if guards else None


class Typer:
    """Types the results of a call that named things of these domains, by that call's deadline."""

    def __init__(
        self, session: Session, domains: Iterable[Domain[Any]], timeout: float | None, began: float
    ) -> None:
        self.began = began
        self._session = session
        # UNTYPED takes any timestamp, so it comes last.
        self._domains = sorted(set(domains), key=lambda domain: not domain.id)
        self._timeout = timeout

    def unknown_id(self, frontiers: list[Frontier[Timestamp]]) -> int | None:
        ids = {ts.domain_id for f in frontiers for ts in (f.since, f.upper) if ts is not None}
        return next((id for id in ids if self._owner(id) is None), None)

    async def learn(self, domain_id: int) -> None:
        """Raises unless a restart has given this id to one of the domains."""
        for domain in self._domains:
            if domain._restarts:
                timeout = self._timeout or self._session.settings.timeout
                left = max(self.began + timeout - now(), sys.float_info.min)
                latest = await look_up(self._session, domain.name, domain.kind, left)
                domain._ids.add(latest.id)
        if self._owner(domain_id) is None:
            expected = " or ".join(map(repr, self._domains))
            raise DomainMismatch(
                f"the call gave a timestamp of domain {domain_id}, not of {expected}: take the "
                "names of timelines and collections from the domain that they are in"
            )

    async def timestamp(self, ts: Timestamp) -> Any:
        if self._owner(ts.domain_id) is None:
            await self.learn(ts.domain_id)
        return self._typed(ts)

    async def frontiers(self, frontiers: list[Frontier[Timestamp]]) -> list[Frontier[Any]]:
        while domain_id := self.unknown_id(frontiers):
            await self.learn(domain_id)
        return self.known_frontiers(frontiers)

    def known_frontiers(self, frontiers: list[Frontier[Timestamp]]) -> list[Frontier[Any]]:
        typed = self._typed
        return [Frontier(f.name, typed(f.since), typed(f.upper), f.dropped) for f in frontiers]

    def _owner(self, domain_id: int) -> Domain[Any] | None:
        return next((domain for domain in self._domains if domain._has(domain_id)), None)

    def _typed(self, ts: Timestamp | None) -> Any:
        owner = ts and self._owner(ts.domain_id)
        return owner.kind(ts.domain_id, ts.ticks) if ts and owner else None
