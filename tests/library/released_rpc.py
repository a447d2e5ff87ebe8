"""A client that does what docs/protocol.md of the last release said, and nothing newer."""

import itertools
import time

from rpc import PATIENCE_S, Connection, RpcError


class Follower:
    """Follows `not_leader`, and with a lease resumes its session. Its calls must be safe to
    repeat."""

    def __init__(self, address, lease_ms=None):
        self.addresses = itertools.cycle([address])
        self.lease_ms = lease_ms
        self.connection = None
        self.hint = None
        self.session = None
        self.attempt = 0
        self.state = {}
        self.notifications = []

    def close(self):
        if self.connection is not None:
            self.state = self.connection.state
            self.connection.close()
            self.connection = None

    def greeting(self):
        options = {"version": 1}
        if self.lease_ms is not None:
            options["lease_ms"] = self.lease_ms
            if self.session is not None:
                self.attempt += 1
                resume = {"session": self.session, "attempt": self.attempt, "state": self.state}
                options["resume"] = resume
        return options

    def connect(self):
        address, self.hint = self.hint or next(self.addresses), None
        self.connection = Connection(address)
        self.connection.state = dict(self.state)
        self.connection.notifications = self.notifications
        hello = self.connection.call("hello", self.greeting())
        self.session = hello["session"]
        self.addresses = itertools.cycle(hello["members"])

    def call(self, method, *params):
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            try:
                if self.connection is None:
                    self.connect()
                return self.connection.call(method, *params)
            except RpcError as error:
                if error.code not in ("not_leader", "unavailable"):
                    raise
                self.hint = error.details.get("leader")
            except OSError:
                pass
            self.close()
            time.sleep(0.05)
        raise AssertionError(f"no leader answered {method}")

    def watched_upper(self):
        self.call("ping")
        updates = [params for method, params in self.notifications if method == "frontiers"]
        return updates[-1][0]["upper"][1] if updates else None
