"""Clients that take timestamps without pause, and the check of what they were given."""

import collections
import itertools
import threading
import time

from cluster import eventually
from rpc import Connection, RpcError

PIPELINE = 8

# A `ts` has first == last, and may equal the timestamp before it.
Call = collections.namedtuple("Call", "sent answered writes first last")


def check_order(calls):
    """Fails if a write timestamp was issued twice, or any timestamp went back in real time."""
    writes = sorted((call.first, call.last) for call in calls if call.writes)
    for earlier, later in zip(writes, writes[1:]):
        assert earlier[1] < later[0], f"issued twice: {earlier} and {later}"
    finished = collections.deque(sorted(calls, key=lambda call: call.answered))
    highest = -1
    for call in sorted(calls):
        while finished and finished[0].answered < call.sent:
            highest = max(highest, finished.popleft().last)
        assert call.first >= highest + call.writes, f"went back: {call} after {highest}"


class Load:
    """Two clients for each timeline, which try one node after another."""

    def __init__(self, addresses, timelines):
        self.addresses = addresses
        self.calls = {timeline: [] for timeline in timelines}
        self.surprises = []
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.run, args=(name,)) for name in timelines * 2]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def take(self, connection, timeline):
        sent = time.monotonic_ns()
        counts = [i % 3 for i in range(PIPELINE)]
        requests = [
            connection.send("next", timeline, n) if n else connection.send("ts", timeline)
            for n in counts
        ]
        for n, request in zip(counts, requests):
            first = connection.result(request)[1]
            call = Call(sent, time.monotonic_ns(), n > 0, first, first + max(n - 1, 0))
            self.calls[timeline].append(call)

    def run(self, timeline):
        for address in itertools.cycle(self.addresses):
            try:
                with Connection(address, timeout=0.5) as connection:
                    while not self.stopping.is_set():
                        self.take(connection, timeline)
            except RpcError as error:
                if error.code not in ("not_leader", "unavailable"):
                    self.surprises.append(error)
            except OSError:
                pass
            if self.stopping.wait(0.005):
                return

    def await_progress(self):
        """Returns once every timeline has answered calls that were sent after this one began."""
        start = time.monotonic_ns()
        for name, calls in self.calls.items():
            eventually(lambda: len(calls) > 50 and calls[-50].sent > start, f"progress on {name}")

    def check(self):
        assert self.surprises == []
        for calls in self.calls.values():
            check_order(calls)
