"""The client's copy of its session, which a resume hands to the next node."""

import math
from dataclasses import dataclass
from typing import Any

from . import _decode as decode
from ._clock import now


@dataclass(eq=False)
class Held:
    """A hold of the session."""

    number: int
    lost: bool = False
    releasing: bool = False  # a release has been sent
    trusted_at_release: bool = False


class Lease:
    def __init__(self, length: float) -> None:
        self.length = length
        self.session_id = 0
        self.seen = (0, 0)
        self.holds: dict[int, Held] = {}
        self.state: dict[int, bytes] = {}
        self.staged: dict[int, bytes | None] = {}
        self._trusted_until = -math.inf
        self._attempt = 0
        self._abandon_holds = False

    def trusted_for(self, hold: Held) -> float:
        return 0.0 if hold.lost or hold.releasing else max(0.0, self._trusted_until - now())

    def renew(self, sent: float) -> None:
        self._trusted_until = max(self._trusted_until, sent + self.length)

    def distrust(self) -> None:
        self._trusted_until = -math.inf

    def stage(self, changes: object) -> None:
        """A change counts only with the message behind it. If that is lost, the call is repeated
        on the state from before, and so takes effect once."""
        for key, value in decode.exactly(dict, changes).items():
            item = None if value is None else decode.exactly(bytes, value)
            self.staged[decode.natural(key)] = item
            if item == b"" and key in self.holds:
                self.holds[key].lost = True

    def commit(self) -> None:
        for key, item in self.staged.items():
            if item is None:
                self.state.pop(key, None)
            else:
                self.state[key] = item
        self.staged.clear()

    def add(self, number: int) -> Held:
        self.holds[number] = Held(number, lost=self.state.get(number) == b"")
        return self.holds[number]

    def has(self, hold: Held) -> bool:
        return self.holds.get(hold.number) is hold

    def remove(self, hold: Held) -> None:
        if self.has(hold):
            del self.holds[hold.number]
            self.state.pop(hold.number, None)

    def resume(self) -> dict[str, Any] | None:
        """The field of the next `hello`."""
        if not self.session_id:
            return None
        self._attempt += 1
        return {
            "session": self.session_id,
            "attempt": self._attempt,
            "state": self.state,
            "abandon_holds": self._abandon_holds,
        }

    def begin(self, session_id: int, sent: float) -> None:
        self.session_id = session_id
        self._abandon_holds = False
        self._trusted_until = sent + self.length

    def concede(self) -> bool:
        """Gives up holds after a resume was `hold_lost`. False if there are none left to give."""
        if self._abandon_holds or not self.session_id:
            return False
        # A release whose reply was lost may have let `since` pass, and must cost no other hold.
        releasing = [hold for hold in self.holds.values() if hold.releasing]
        for hold in releasing:
            self.remove(hold)
        if not releasing:
            self.lose_holds()
        return True

    def lose_holds(self) -> None:
        self._abandon_holds = True
        for hold in self.holds.values():
            hold.lost = True
