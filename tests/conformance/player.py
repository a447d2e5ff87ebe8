"""Plays the steps of a case, which docs/conformance.md describes."""

import itertools
import re
import signal
import string
import time

import msgpack

from cluster import eventually
from puppet_process import PuppetProcess

EXPECTATIONS = ("ok", "error", "keep")


class Player:
    def __init__(self, stage, command, variables):
        self.stage, self.command, self.variables = stage, command, variables
        self.values = stage.values
        self.puppets = {}
        self.orders = {}  # by the name after `as`: its puppet, and its ids
        self.domains = {}

    def play(self, step):
        """The first key of a step says what it does."""
        (verb, subject), *rest = step.items()
        getattr(self, f"step_{verb}")(subject, **dict(rest))

    def finish(self):
        for puppet in self.puppets.values():
            puppet.finish()

    def domain_id(self, name):
        if name not in self.domains:
            self.domains.update((r["name"], r["id"]) for r in self.stage.sql("SHOW TIME DOMAINS"))
        return self.domains[name]

    def fill(self, value):
        """Puts in the values of `$name`, and the timestamps that `domain@ticks` stands for."""
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if not isinstance(value, str):
            return value
        if found := re.fullmatch(r"(\w+)@(-?\d+)", value):
            return [self.domain_id(found[1]), int(found[2])]
        if found := re.fullmatch(r"\$(\w+)", value):
            return self.values[found[1]]
        return string.Template(value).substitute(self.values)

    def step_call(self, call, client="a", environment=None, times=1, pending=False, **fields):
        if call == "open":
            variables = {**self.variables, "TIDELINE_CONNECT": self.values["addresses"]}
            variables.update(self.fill(environment or {}))
            self.puppets[client] = PuppetProcess(self.command, variables)
            self.stage.stack.callback(self.puppets[client].kill)
        name = fields.pop("as", None)
        expected = {key: fields.pop(key) for key in EXPECTATIONS if key in fields}
        ids = self.puppets[client].send([{"call": call, **self.fill(fields)}] * times)
        self.orders[name] = self.puppets[client], ids
        self.values[name] = ids[0]
        if not pending:
            self.step_answer(name, **expected)

    def step_answer(self, name, keep=None, **expected):
        puppet, ids = self.orders[name]
        lines = [self.next_line(puppet, id_, "ok", "error") for id_ in ids]
        wanted = self.fill(expected)
        error = wanted.get("error")
        if error and not (isinstance(error, dict) and "code" in error):
            wanted["error"] = {"code": error}
        for line in lines:
            assert ("ok" in line or "error" in wanted) and matches(line, wanted), (line, wanted)
            assert "ok" in line or line["error"]["message"]
        if keep is not None:
            results = [line["ok"] for line in lines]
            self.values[keep] = results if len(results) > 1 else results[0]

    def next_line(self, puppet, id_, *kinds, where=lambda line: True):
        """Passes over a watch's updates and heartbeats that are not wanted."""
        while True:
            line = puppet.take(id_)
            if any(kind in line for kind in kinds) and where(line):
                return line
            assert "update" in line or "heartbeat" in line, line

    def step_unanswered(self, name):
        puppet, ids = self.orders[name]
        assert puppet.lines[ids[0]].empty(), puppet.take(ids[0])

    def step_update(self, name, has):
        puppet, ids = self.orders[name]
        wanted = self.fill(has)
        self.next_line(
            puppet, ids[0], "update", where=lambda x: any(matches(f, wanted) for f in x["update"])
        )

    def step_heartbeat(self, name):
        puppet, ids = self.orders[name]
        self.next_line(puppet, ids[0], "heartbeat")

    def step_disjoint(self, counts):
        """The ranges that begin at the timestamps kept under each name, and are that long."""
        ranges = sorted((t, t + n) for name, n in counts.items() for _, t in self.values[name])
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(ranges)), ranges

    def step_requests(self, method, at_most):
        assert 0 < self.stage.wire.sent.count(msgpack.packb(method)) <= at_most

    def step_sql(self, statements):
        self.stage.sql(*self.fill([statements] if isinstance(statements, str) else statements))

    def step_until(self, statement, rows, where=None, keep=None):
        wanted, where, found = self.fill(rows), self.fill(where or {}), []

        def shown():
            found[:] = [row for row in self.stage.sql(statement) if matches(row, where)]
            return matches(found, wanted)

        try:
            eventually(shown)
        except AssertionError:
            raise AssertionError(f"{statement} gives {found}, not {wanted}") from None
        if keep is not None:
            self.values[keep] = next(iter(found[0].values()))

    def step_wire(self, action):
        getattr(self.stage.wire, action)()

    def step_stage(self, action, **arguments):
        getattr(self.stage, action)(**arguments)

    def step_freeze(self, client):
        self.puppets[client].process.send_signal(signal.SIGSTOP)

    def step_thaw(self, client):
        self.puppets[client].process.send_signal(signal.SIGCONT)

    def step_sleep(self, seconds):
        time.sleep(seconds)


def matches(got, wanted):
    """A map need only have the keys that are wanted."""
    match wanted:
        case {"one_of": options}:
            return any(matches(got, option) for option in options)
        case {"above": [domain, ticks]}:
            return got[0] == domain and got[1] > ticks
        case {"above": number}:
            return got > number
        case {"has": words}:
            return words in got
        case dict():
            return isinstance(got, dict) and all(matches(got.get(k), v) for k, v in wanted.items())
        case list():
            alike = isinstance(got, list) and len(got) == len(wanted)
            return alike and all(map(matches, got, wanted))
    return type(got) is type(wanted) and got == wanted
