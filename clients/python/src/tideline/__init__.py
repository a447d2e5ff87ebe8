"""The client of Tideline, a replicated timestamp oracle.

Client blocks and is safe for threads. AsyncClient has the same calls for asyncio. Both find a
node, keep to its cluster, and carry their session to another node when that one fails. Every
call has a deadline, `timeout`, in seconds, and every failure is an Error.

    with tideline.Client() as client:
        pg = client.domain("pg", tideline.Lsn)
        orders = pg.collection("orders")
        client.advance(orders.through(pg.parse("16/B374D848")))
        with client.acquire(orders) as hold:
            store.read(hold.ts.ticks)

Calls take the names of timelines and collections from a Domain, which gives them the type of its
timestamps. Two domains need no look-up:

    EPOCH_MS  The built-in one, whose global timeline is mz_system.
    UNTYPED   Stands for any. As a timeline it is the session's. Its timestamps are plain
              Timestamps, which mypy lets pass and which are checked only at run time.
"""

from ._async_client import AsyncClient
from ._client import Client, HoldScope, Watch, WriteScope
from ._errors import (
    BadSyntax,
    Cancelled,
    Closed,
    Compacted,
    DomainMismatch,
    DuplicateObject,
    Error,
    Fenced,
    HoldLost,
    InUse,
    InvalidArgument,
    LimitExceeded,
    OutOfRange,
    OutsideReadSet,
    PermissionDenied,
    ProtocolError,
    Timeout,
    TooFarAhead,
    Unavailable,
    UnknownObject,
    Unreachable,
    UpperMismatch,
    WentBack,
    WrongCluster,
)
from ._names import EPOCH_MS, UNTYPED, Collection, Domain, Report, Timeline
from ._results import Frontier, Read, Rows, Write
from ._scopes import AsyncHoldScope, AsyncWatch, AsyncWriteScope, Hold
from ._timestamps import Clock, Counter, Hybrid, Lsn, Micros, Millis, Nanos, Timestamp

__all__ = [
    "EPOCH_MS",
    "UNTYPED",
    "AsyncClient",
    "AsyncHoldScope",
    "AsyncWatch",
    "AsyncWriteScope",
    "BadSyntax",
    "Cancelled",
    "Client",
    "Clock",
    "Closed",
    "Collection",
    "Compacted",
    "Counter",
    "Domain",
    "DomainMismatch",
    "DuplicateObject",
    "Error",
    "Fenced",
    "Frontier",
    "Hold",
    "HoldLost",
    "HoldScope",
    "Hybrid",
    "InUse",
    "InvalidArgument",
    "LimitExceeded",
    "Lsn",
    "Micros",
    "Millis",
    "Nanos",
    "OutOfRange",
    "OutsideReadSet",
    "PermissionDenied",
    "ProtocolError",
    "Read",
    "Report",
    "Rows",
    "Timeline",
    "Timeout",
    "Timestamp",
    "TooFarAhead",
    "Unavailable",
    "UnknownObject",
    "Unreachable",
    "UpperMismatch",
    "Watch",
    "WentBack",
    "Write",
    "WriteScope",
    "WrongCluster",
]
