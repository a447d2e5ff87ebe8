"""Timestamps, with a class for each type of time domain."""

import re
import reprlib
from typing import ClassVar, Self, TypeVar

from ._errors import DomainMismatch, InvalidArgument, OutOfRange

TICKS_MAX = 2**63 - 1


class Timestamp:
    """A point in one time domain.

    Comparing timestamps of two domains raises DomainMismatch, even with ==, and so does doing
    that across a restart of an LSN domain. For mypy to tell two domains of one type apart, give
    each a subclass: `class Billing(Lsn): ...`.
    """

    __slots__ = ("_domain_id", "_ticks")
    _TYPES: ClassVar[str] = ".*"  # matches the `type` column of SHOW TIME DOMAINS

    def __init__(self, domain_id: int, ticks: int) -> None:
        self._domain_id = domain_id
        self._ticks = ticks

    @property
    def domain_id(self) -> int:
        """The id that its domain had when it was made."""
        return self._domain_id

    @property
    def ticks(self) -> int:
        """The bare number, for a store to keep."""
        return self._ticks

    @property
    def token(self) -> str:
        """Text that keeps the domain, for a message or a cookie. Domain.parse() reads it."""
        return f"t{self._domain_id:08x}{self._ticks % 2**64:016x}"

    @staticmethod
    def from_token(token: str) -> "Timestamp":
        """Reads a token of any domain."""
        if not re.fullmatch("t(?!0{8})[0-9a-f]{24}", checked_text(token)):
            raise InvalidArgument(f"{token[:40]!r} is not a token: t and 24 hexadecimal digits")
        return Timestamp(int(token[1:9], 16), int.from_bytes(bytes.fromhex(token[9:]), signed=True))

    def ticks_after(self, earlier: Self) -> int:
        """The number of ticks from `earlier` to this one."""
        return self._ticks - self._ticks_of(earlier)

    def _ticks_of(self, other: "Timestamp") -> int:
        if not isinstance(other, Timestamp):
            raise TypeError(f"{self!r} cannot be compared with {other!r}, which has no time domain")
        if other._domain_id != self._domain_id:
            raise DomainMismatch(
                f"{self!r} cannot be compared with {other!r}: they are of two time domains, or "
                "from either side of a restart"
            )
        return other._ticks

    def __eq__(self, other: Self) -> bool:  # type: ignore[override]
        if not isinstance(other, Timestamp | int | float):
            return NotImplemented
        return self._ticks == self._ticks_of(other)

    def __ne__(self, other: Self) -> bool:  # type: ignore[override]
        return not self == other

    def __lt__(self, other: Self) -> bool:
        return self._ticks < self._ticks_of(other)

    def __le__(self, other: Self) -> bool:
        return self._ticks <= self._ticks_of(other)

    def __gt__(self, other: Self) -> bool:
        return self._ticks > self._ticks_of(other)

    def __ge__(self, other: Self) -> bool:
        return self._ticks >= self._ticks_of(other)

    def __hash__(self) -> int:
        return hash((self._domain_id, self._ticks))

    def __add__(self, ticks: int) -> Self:
        return type(self)(self._domain_id, checked_ticks(self._ticks + ticks))

    def __sub__(self, ticks: int) -> Self:
        if isinstance(ticks, Timestamp):
            raise TypeError("only ticks are subtracted: for a distance, use a.ticks_after(b)")
        return type(self)(self._domain_id, checked_ticks(self._ticks - ticks))

    def __str__(self) -> str:
        return str(self._ticks)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self} of domain {self._domain_id}>"


class Counter(Timestamp):
    """A timestamp of a COUNTER domain."""

    __slots__ = ()
    _TYPES = "COUNTER"


class Lsn(Timestamp):
    """A position in PostgreSQL's WAL. It prints as PostgreSQL does: 16/B374D848."""

    __slots__ = ()
    _TYPES = "PG_LSN"

    def __str__(self) -> str:
        return f"{self._ticks >> 32:X}/{self._ticks & 0xFFFFFFFF:X}"


class Hybrid(Timestamp):
    """Milliseconds since 1970, shifted left by 18 bits, plus a counter."""

    __slots__ = ()
    _TYPES = "HYBRID"


class Clock(Timestamp):
    """Time since 1970 UTC, at whatever precision the domain has."""

    __slots__ = ()
    _TYPES = r"(TIMESTAMP|DateTime64)\(.*"


class Millis(Clock):
    """Milliseconds since 1970 UTC."""

    __slots__ = ()
    _TYPES = r"(TIMESTAMP|DateTime64)\(3.*"


class Micros(Clock):
    """Microseconds since 1970 UTC."""

    __slots__ = ()
    _TYPES = r"(TIMESTAMP|DateTime64)\(6.*"


class Nanos(Clock):
    """Nanoseconds since 1970 UTC."""

    __slots__ = ()
    _TYPES = r"(TIMESTAMP|DateTime64)\(9.*"


T = TypeVar("T", bound=Timestamp)


def checked_ticks(ticks: int) -> int:
    if type(ticks) is not int:
        raise InvalidArgument(f"ticks are an integer, and {ticks!r} is not")
    if not -TICKS_MAX - 1 <= ticks <= TICKS_MAX:
        raise OutOfRange(f"{ticks} ticks do not fit in 64 bits")
    return ticks


def checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise InvalidArgument(f"a token is a str, and {reprlib.repr(text)} is not")
    return text


def pair(ts: Timestamp) -> tuple[int, int]:
    """The timestamp as a request has it."""
    if not isinstance(ts, Timestamp):
        maker = "parse" if isinstance(ts, str) else "at"
        raise InvalidArgument(f"{ts!r} is no Timestamp: make one with Domain.{maker}()")
    return ts.domain_id, ts.ticks


def optional_pair(ts: Timestamp | None) -> tuple[int, int] | None:
    return None if ts is None else pair(ts)
