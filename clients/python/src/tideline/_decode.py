"""Checks the shape of what a node sends. Timestamps come out untyped."""

import reprlib
from typing import Any, NamedTuple, TypeVar

from ._errors import BY_CODE, Error, ProtocolError
from ._results import Frontier, Read, Rows, Write
from ._timestamps import TICKS_MAX, Timestamp

V = TypeVar("V")


class Status(NamedTuple):
    serves: bool
    leads: bool
    cluster: str | None
    ancestors: list[str]
    members: list[str]


def nonsense(what: str, value: object) -> ProtocolError:
    return ProtocolError(f"the node sent {reprlib.repr(value)} where {what} belongs")


def exactly(kind: type[V], value: object) -> V:
    if type(value) is not kind:
        raise nonsense(f"a value of type {kind.__name__}", value)
    return value


def list_of(kind: type[V], value: object) -> list[V]:
    return [exactly(kind, item) for item in exactly(list, value)]


def nothing(value: object) -> None:
    pass


def natural(value: object) -> int:
    if (number := exactly(int, value)) < 0:
        raise nonsense("an unsigned integer", value)
    return number


def timestamp(value: object) -> Timestamp:
    match list_of(int, value):
        case [domain_id, ticks] if 0 < domain_id < 2**32 and ticks <= TICKS_MAX:
            return Timestamp(domain_id, ticks)
    raise nonsense("a timestamp", value)


def optional_timestamp(value: object) -> Timestamp | None:
    return None if value is None else timestamp(value)


def read(value: object) -> Read[Timestamp]:
    fields = exactly(dict, value)
    return Read(timestamp(fields.get("ts")), exactly(bool, fields.get("ready")))


def write(value: object) -> Write[Timestamp]:
    fields = exactly(dict, value)
    if fields.get("state") not in ("open", "finished", "lost"):
        raise nonsense("a write", value)
    return Write(timestamp(fields.get("ts")), fields["state"])


def frontiers(value: object) -> list[Frontier[Timestamp]]:
    return [
        Frontier(
            exactly(str, fields.get("name")),
            optional_timestamp(fields.get("since", ())),
            optional_timestamp(fields.get("upper", ())),
            exactly(bool, fields.get("dropped", False)),
        )
        for fields in list_of(dict, value)
    ]


def rows(value: object) -> Rows:
    fields = exactly(dict, value)
    result = Rows(
        exactly(str, fields.get("tag")),
        list_of(str, fields.get("columns")),
        list_of(str, fields.get("types")),
        list_of(list, fields.get("rows")),
        list_of(str, fields.get("notices")),
    )
    if any(len(row) != len(result.columns) for row in result.rows):
        raise nonsense("a value for each column", result.rows)
    return result


def status(value: object) -> Status:
    fields = exactly(dict, value)
    cluster = fields.get("cluster")
    return Status(
        exactly(bool, fields.get("serves")),
        fields.get("role") == "leader",
        None if cluster is None else exactly(str, cluster),
        list_of(str, fields.get("ancestors", [])),
        list_of(str, fields.get("members", [])),
    )


def seen(value: object) -> tuple[int, int]:
    match value:
        case [index, epoch]:
            return natural(index), natural(epoch)
    raise nonsense("a place in the log", value)


def error(value: object) -> Error:
    try:
        fields = exactly(dict, value)
        code = exactly(str, fields.get("code"))
        details: dict[str, Any] = exactly(dict, fields.get("details", {}))
        failure = BY_CODE.get(code, Error)(exactly(str, fields.get("message")))
        failure.code = code
        if "collection" in details:
            failure.collection = exactly(str, details["collection"])
        if "position" in details:
            failure.position = natural(details["position"])
        failure.earliest = optional_timestamp(details.get("earliest"))
        failure.upper = optional_timestamp(details.get("upper"))
    except ProtocolError as malformed:
        return malformed
    return failure
