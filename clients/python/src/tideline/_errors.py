"""An exception for each code."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._timestamps import Timestamp


class Error(Exception):
    """Any failure of a call. A code that this client does not know is a plain Error.

    After Unavailable, Timeout, Cancelled, Closed, ProtocolError, WrongCluster or WentBack, the
    call may or may not have taken effect. After any other error it has not.
    """

    code: str = "error"
    collection: str | None = None
    earliest: Timestamp | None = None
    upper: Timestamp | None = None
    position: int | None = None


class Unavailable(Error):
    """There was no leader in time, or the outcome of a call that cannot be repeated is unknown."""

    code = "unavailable"


class Unreachable(Error):
    """No node answered by the deadline."""

    code = "unreachable"


class Timeout(Error):
    """There was a leader, and the call waited too long."""

    code = "timeout"


class Cancelled(Error):
    """The server ended the wait. A cancelled task gets asyncio.CancelledError instead."""

    code = "cancelled"


class Closed(Error):
    """The client was closed, or belongs to the process that this one was forked from."""

    code = "closed"


class ProtocolError(Error):
    """The reply made no sense."""

    code = "protocol"


class BadSyntax(Error):
    """The statement cannot be read. `position` is the place, in bytes from 1."""

    code = "syntax_error"


class InvalidArgument(Error):
    """An argument or a setting is wrong."""

    code = "invalid_argument"


class UnknownObject(Error):
    """The name is missing, or has come to mean a new object."""

    code = "unknown_object"


class DuplicateObject(Error):
    """The name is taken."""

    code = "duplicate_object"


class InUse(Error):
    """The object is still needed, or its time domain is being restarted."""

    code = "in_use"


class DomainMismatch(Error):
    """Two time domains met, or two histories of one that was restarted."""

    code = "domain_mismatch"


class Compacted(Error):
    """The timestamp is below the since of `collection`. `earliest` is the lowest valid one."""

    code = "compacted"


class TooFarAhead(Error):
    """The timestamp is implausibly high."""

    code = "too_far_ahead"


class OutOfRange(Error):
    """The timestamp does not fit in 64 bits."""

    code = "out_of_range"


class OutsideReadSet(Error):
    """The transaction does not hold that collection."""

    code = "outside_read_set"


class HoldLost(Error):
    """The hold or the write was ended early. Discard what was read under it."""

    code = "hold_lost"


class LimitExceeded(Error):
    """The call passes a limit or a budget."""

    code = "limit_exceeded"


class PermissionDenied(Error):
    """The login is missing or wrong, the role lacks a privilege, or the port needs TLS."""

    code = "permission_denied"


class WrongCluster(Error):
    """Only nodes of other clusters answer."""

    code = "wrong_cluster"


class WentBack(Error):
    """The log or a timeline is behind what this client has seen. Stop writing."""

    code = "went_back"


class Fenced(Error):
    """Another has claimed what the call would change. Stop, and do not claim it back."""

    code = "fenced"


class UpperMismatch(Error):
    """The upper of `collection` is not the one expected, but `upper`: None if it is closed."""

    code = "upper_mismatch"


BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
