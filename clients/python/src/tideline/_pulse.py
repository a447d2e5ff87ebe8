"""Renews the lease, and notices a node that has frozen with its sockets open.

Silence alone proves nothing: every call waits during an election, and a ping queues behind a
`next` that waits for the clock. So silence starts checks, which probe on other connections.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from . import _decode as decode
from ._clock import now
from ._requests import Request

if TYPE_CHECKING:
    from ._session import Session

# All in seconds.
QUIET = 0.25  # before a ping, and again before the first check
PROBE_MIN = 0.6
UNEXCUSED_MAX = 3.3
LOOKOUT_EVERY = 10.0

PINGS_PER_LEASE = 4
LOOKS_PER_FULL_LOOK = 6
LARGE_STATE = 1000  # items; the leader restores such a state in slices


class Pulse:
    """Watches over one link of the session."""

    def __init__(self, session: Session, address: str, probe_took: float) -> None:
        self.leaderless = False
        self._session = session
        self._address = address
        self._probe_timeout = max(PROBE_MIN, min(3 * probe_took, UNEXCUSED_MAX))
        self._heard = self._pinged = now()
        self._ping_id = 0
        self._check: asyncio.Task[None] | None = None
        self._lookout = asyncio.create_task(self._look_out())

    def hear(self) -> None:
        self._heard = now()
        self.leaderless = False
        if self._check:
            self._check.cancel()
            self._check = None

    def stop(self) -> None:
        self.hear()
        self._lookout.cancel()

    def tick(self, ready: bool) -> None:
        session, present = self._session, now()
        awaited = not ready or self._ping_id in session.in_flight
        listening = bool(session.in_flight or session.watches)
        renewal_due = present - self._pinged >= session.lease.length / PINGS_PER_LEASE
        if ready and (renewal_due or (listening and not awaited and present - self._heard > QUIET)):
            ping = Request("ping", [], decode.nothing)
            session.send(ping)
            self._pinged = present
            if not awaited:
                self._ping_id, self._heard = ping.id, present
        elif awaited and not self._check and present - self._heard > QUIET:
            self._check = asyncio.create_task(self._check_on_node())

    async def _check_on_node(self) -> None:
        """Runs until the node is heard. It counts checks, so a pause here blames no node."""
        session, finder = self._session, self._session.finder
        unexcused = 0.0
        while unexcused < UNEXCUSED_MAX:
            others = [address for address in finder.addresses if address != self._address]
            own, *rest = await finder.survey([self._address, *others], self._probe_timeout)
            answers = own.status is not None and not finder.is_stranger(own)
            self.leaderless = answers and not finder.serves(own)
            if not finder.serves(own) and any(map(finder.serves, rest)):
                # A new leader serves a moment before its followers do.
                if not answers or unexcused > 0:
                    break
                unexcused += QUIET
            elif self.leaderless or (
                answers and any(map(self._holds_up, session.in_flight.values()))
            ):
                unexcused = 0
            else:
                unexcused += QUIET + min(max(f.took for f in (own, *rest)), self._probe_timeout)
            await asyncio.sleep(QUIET)
        session.leave("it stopped answering")

    def _holds_up(self, request: Request[Any]) -> bool:
        if request.method == "hello":
            return len(self._session.lease.state) > LARGE_STATE
        may_block = request.waiting and request.method in ("next", "sql")
        return not request.abandoned and (may_block or not request.repeatable)

    async def _look_out(self) -> None:
        """Keeps the list of members fresh, and looks for a cluster restored from this one."""
        finder = self._session.finder
        while True:
            for look in range(1, LOOKS_PER_FULL_LOOK + 1):
                await asyncio.sleep(LOOKOUT_EVERY)
                self._session.send(Request("status", [], self._note_members))
                # A member's address most likely has that member, so it is asked less often.
                spared = [self._address, *(finder.members if look < LOOKS_PER_FULL_LOOK else [])]
                await finder.survey(set(finder.given) - set(spared), UNEXCUSED_MAX)

    def _note_members(self, result: object) -> None:
        self._session.finder.learn(decode.status(result))
