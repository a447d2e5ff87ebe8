"""Requests, and what each kind does when it is sent, answered or abandoned."""

from __future__ import annotations

import copy
import dataclasses
from asyncio import Future
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _decode as decode
from . import _statements as statements
from ._errors import Error, HoldLost, InvalidArgument, Unavailable, WentBack
from ._feed import Feed
from ._lease import Held
from ._names import Guard
from ._results import Frontier, Read, Rows, Write
from ._timestamps import TICKS_MAX, Timestamp, pair

if TYPE_CHECKING:
    from ._session import Session

R = TypeVar("R")

# A caller's future, its deadline, and how many timestamps it wants.
Waiter = tuple[Future[Any], float, int]

# What the callers of one request have in common: its method, its timeline and its domain.
Line = tuple[str, str | None, Guard]

FLOORS_MAX = 4096
RAISING = frozenset(("finalize", "finish", "bind", "advance", "hold"))
# Any other code says that a call took no effect, which a repeat cannot know of the first try.
TRUE_OF_A_REPEAT = {"unavailable", "timeout", "cancelled", "hold_lost", "syntax_error"}
TRUE_OF_A_REPEAT |= {"wrong_cluster", "went_back", "protocol", "closed"}


class Request(Generic[R]):
    """Options that are None are left out."""

    repeatable = True  # after an unknown outcome
    persistent = False  # it is sent until it is answered, even if nobody waits any more

    def __init__(
        self, method: str, params: list[Any], shape: Callable[[Any], R], **options: Any
    ) -> None:
        self.method = method
        self.params = params
        self.shape = shape
        self.options = {name: value for name, value in options.items() if value is not None}
        self.waiters: list[Waiter] = []
        self.id = 0  # of its latest attempt
        self.sent = 0.0
        self.in_doubt = False  # an earlier attempt may have taken effect
        self.leaves_trace = method in RAISING or "writing" in options  # even with its answer lost
        self.waiting = False  # the node has said that this attempt waits
        self.abandoned = False

    def prepare(self, session: Session) -> None:
        """Runs before each attempt. An Error ends the request instead."""

    def accept(self, session: Session, result: object) -> None:
        """Runs before the next message is read, even if nobody waits any more."""
        value = self.shape(result)
        if self.waiters and not self.waiters[0][0].done():
            self.waiters[0][0].set_result(value)
        else:
            self.undo(session)

    def refuse(self, session: Session, error: Error) -> None:
        """Takes the node's error."""
        self.fail(error)
        self.undo(session)

    def undo(self, session: Session) -> None:
        """Ends what it made for a caller that will never learn of it. It may run more than once."""

    def fail(self, error: Error) -> None:
        if self.in_doubt and self.leaves_trace and error.code not in TRUE_OF_A_REPEAT:
            error = Unavailable(
                "the call's answer was lost, so it may have taken effect; its repeat was refused: "
                f"{error}"
            )
        for future, _, _ in self.waiters:
            if not future.done():
                future.set_exception(copy.copy(error))


class Unrepeatable(Request[R]):
    repeatable = False


class Persistent(Request[None]):
    persistent = True

    def __init__(self, method: str, params: list[Any], **options: Any) -> None:
        super().__init__(method, params, decode.nothing, **options)


class Stamps(Request[tuple[int, int]]):
    """A `ts` or a `next` that several callers share. Each gets a domain's id and ticks."""

    def __init__(self, line: Line, **options: Any) -> None:
        method, timeline, options["domain"] = self.line = line
        super().__init__(method, [timeline], lambda ts: pair(decode.timestamp(ts)), **options)
        self.timeline = timeline
        self.key = method, timeline

    def prepare(self, session: Session) -> None:
        self.count = sum([count for _, _, count in self.waiters])
        self.params[1:] = [self.count] if self.method == "next" else []
        self.options.pop("merged", None)
        if self.count and len(self.waiters) > 1:
            self.options["merged"] = True
        # A transaction's first read may put the session on another timeline.
        if len(session.floors) > FLOORS_MAX or (self.timeline is None and session.in_transaction):
            session.floors = {}
        # The reply is compared only with those of its method that had arrived before it was sent.
        self.floors = session.floors
        self.floor = self.floors.get(self.key)

    def accept(self, session: Session, result: object) -> None:
        domain_id, ticks = self.shape(result)
        last = ticks + max(self.count - 1, 0)
        if last > TICKS_MAX:
            raise decode.nonsense(f"the first of {self.count} timestamps", result)
        floor = self.floor
        if floor and floor[0] == domain_id and ticks < floor[1] + (self.count > 0):
            raise WentBack(
                f"timeline {self.timeline or 'of the session'} went back from {floor[1]} to "
                f"{ticks}: stop writing, and check whether the cluster's data was lost, or the "
                "timeline was dropped and created anew"
            )
        floor = self.floors.get(self.key)
        if not floor or floor[0] != domain_id or floor[1] < last:
            self.floors[self.key] = domain_id, last
        for future, _, count in self.waiters:
            if not future.done():
                future.set_result((domain_id, ticks))
            ticks += count

    def refuse(self, session: Session, error: Error) -> None:
        """If sharing may be the cause, the callers try again in smaller requests."""
        shared = len(self.waiters)
        causes = ("too_far_ahead", "out_of_range", "limit_exceeded", "timeout")
        if shared < 2 or error.code not in causes:
            self.fail(error)
            return
        size = 1 if error.code == "timeout" else (shared + 1) // 2
        for start in range(0, shared, size):
            part = Stamps(self.line)
            part.waiters = self.waiters[slice(start, start + size)]
            part.in_doubt = self.in_doubt
            session.enqueue(part)


class Acquire(Request[tuple[Read[Timestamp], Held]]):
    """If its reply is lost, the resume takes the hold away."""

    def __init__(self, collections: list[str], **options: Any) -> None:
        super().__init__("acquire", [collections], self._shape, **options)
        self.hold: Held | None = None

    def accept(self, session: Session, result: object) -> None:
        self.hold = session.lease.add(decode.natural(decode.exactly(dict, result).get("hold")))
        super().accept(session, result)

    def _shape(self, result: object) -> tuple[Read[Timestamp], Held]:
        assert self.hold
        return decode.read(result), self.hold

    def undo(self, session: Session) -> None:
        if self.hold:
            session.enqueue(Release(self.hold))
            self.hold = None


class Release(Persistent):
    """If its reply is lost, the hold is resumed, so that the next node can say whether it stood."""

    def __init__(self, hold: Held) -> None:
        super().__init__("release", [hold.number])
        self.hold = hold

    def prepare(self, session: Session) -> None:
        hold = self.hold
        if session.lease.has(hold):
            hold.trusted_at_release |= session.lease.trusted_for(hold) > 0
            hold.releasing = True
        elif hold.trusted_at_release:
            raise Unavailable(
                "the hold is released, but the answer was lost with the connection: repeat the "
                "read if one of its collections may have been dropped"
            )
        else:
            raise HoldLost("the hold was lost, or in doubt, when it was released: repeat the read")

    def accept(self, session: Session, result: object) -> None:
        session.lease.remove(self.hold)
        super().accept(session, result)

    def refuse(self, session: Session, error: Error) -> None:
        session.lease.remove(self.hold)
        self.fail(error)


class OpenWrite(Request[Write[Timestamp]]):
    """It has a token of the session's, so a repeat opens no second write and undo() finds it."""

    def __init__(self, params: list[Any], **options: Any) -> None:
        super().__init__("next", params, lambda ts: Write(decode.timestamp(ts), "open"), **options)

    def prepare(self, session: Session) -> None:
        self.options.setdefault("token", (session.lease.session_id, next(session.tokens)))

    def undo(self, session: Session) -> None:
        if token := self.options.pop("token", None):
            epoch = self.options.get("epoch")
            session.enqueue(Persistent("finish", [None], token=token, epoch=epoch))


class Statement(Request[Rows]):
    def __init__(self, text: str) -> None:
        words = self.words = statements.outline(text)
        if words.startswith("SUBSCRIBE "):
            raise InvalidArgument("a SUBSCRIBE never ends, so sql() cannot run it: use watch()")
        self.is_query = statements.is_query(words)
        self.repeatable = statements.is_repeatable(words)
        self.parts: list[Rows] = []
        # Unless it streams, the leader gathers a long answer and counts it towards a budget.
        super().__init__("sql", [text], self._shape, stream=self.is_query or None)
        self.leaves_trace = statements.leaves_trace(words)

    def prepare(self, session: Session) -> None:
        self.parts = []
        session.in_transaction = statements.in_transaction_after(self.words, session.in_transaction)
        if not self.is_query:
            session.floors = {}  # a timeline's name may come to mean another

    def _shape(self, result: object) -> Rows:
        parts = [*self.parts, decode.rows(result)]
        return dataclasses.replace(
            parts[-1],
            rows=[row for part in parts for row in part.rows],
            notices=[notice for part in parts for notice in part.notices],
        )


class Subscribe(Request[list[Frontier[Timestamp]]]):
    def __init__(self, collections: list[str], **options: Any) -> None:
        super().__init__("watch", [collections], decode.frontiers, **options)
        self.feed = Feed(collections)

    def renewed(self) -> Subscribe:
        return Subscribe(self.params[0], **self.options)

    def accept(self, session: Session, result: object) -> None:
        session.watches[self.id] = self
        self.feed.start(self.shape(result))
        super().accept(session, [])

    def undo(self, session: Session) -> None:
        if session.watches.pop(self.id, None):
            session.enqueue(Persistent("cancel", [self.id]))
