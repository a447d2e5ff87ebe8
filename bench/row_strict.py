"""The rows about how long a strict read waits for a source that reports wall time."""

import contextlib
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from connection import Connection, Refused
from driver import Load, meanwhile, require_none_lost
from figures import Goal, Line, Plan, Row, take_turns
from nodes import POLL_S, Cluster, tideline_cluster
from processes import SLACK_S, Failed

SOURCE = "source"
INTERVAL_MS = 10
REST_S = 0.5  # the time between two renewals of the ceiling
WRITERS = [Load("next", 4, 1, timeline="mz_system", counts=[count]) for count in (1, 50)]
METHOD = f"A source in `mz_epoch_ms` advances to the wall clock every {INTERVAL_MS} ms."


def insist(connection: Connection, method: str, *params: Any) -> Any:
    """Repeats a call that a change of leader has failed."""
    deadline = time.monotonic() + SLACK_S
    while True:
        try:
            return connection.call(method, *params)
        except Refused as error:
            if error.code not in ("not_leader", "unavailable") or time.monotonic() > deadline:
                raise
        time.sleep(POLL_S)


def report(address: str, stopped: threading.Event) -> None:
    with Connection(address) as source:
        domain_id, _ = insist(source, "ts")
        while not stopped.wait(-time.monotonic() % (INTERVAL_MS / 1000)):
            insist(source, "advance", [[SOURCE, [domain_id, time.time_ns() // 1_000_000]]])


@contextlib.contextmanager
def reading(address: str) -> Iterator[Connection]:
    """Gives a connection to this node, on which the source reports meanwhile."""
    stopped = threading.Event()
    with ThreadPoolExecutor(1) as pool, Connection(address) as reader:
        source = pool.submit(report, address, stopped)
        try:
            yield reader
        finally:
            stopped.set()
            source.result()


def until_ready_ms(reader: Connection, first: Callable[[], object] = lambda: None) -> float:
    """The time of `first` and then a strict read. It starts anywhere between two reports."""
    time.sleep(random.uniform(0, INTERVAL_MS / 1000))
    started = time.monotonic()
    first()
    if not insist(reader, "read", [SOURCE])["ready"]:
        raise Failed("a strict read was answered before it was ready")
    return (time.monotonic() - started) * 1000


def median_read_ms(reader: Connection, seconds: float) -> float:
    end = time.monotonic() + seconds
    times = [until_ready_ms(reader)]
    while time.monotonic() < end:
        times.append(until_ready_ms(reader))
    return statistics.median(times)


@contextlib.contextmanager
def cluster_with_source(plan: Plan) -> Iterator[Cluster]:
    with tideline_cluster(plan.program) as cluster:
        cluster.call("sql", f"CREATE COLLECTION {SOURCE}")
        cluster.settle()
        yield cluster


def transfer(leader: str, operator: Connection, follower: Connection) -> None:
    """The statement only begins it, and the leader may give it up."""
    for _ in range(SLACK_S):
        with contextlib.suppress(Refused):
            operator.call("sql", "ALTER CLUSTER TRANSFER LEADER")
        repeat_at = time.monotonic() + 1
        while time.monotonic() < repeat_at:
            if follower.call("status")["leader"] not in (leader, None):
                return
            time.sleep(0.001)
    raise Failed(f"{leader} still leads after {SLACK_S} transfers")


def through_change_ms(cluster: Cluster, kills: bool) -> float:
    leader = cluster.leader()
    node = cluster.nodes[cluster.members.index(leader)]
    with reading(random.choice(cluster.followers())) as reader, Connection(leader) as operator:
        median_read_ms(reader, random.uniform(0, REST_S))
        change = node.kill if kills else lambda: transfer(leader, operator, reader)
        elapsed_ms = until_ready_ms(reader, change)
    if kills:
        node.start()
    cluster.settle()
    return elapsed_ms


def leader_changes(plan: Plan) -> Row:
    with cluster_with_source(plan) as cluster:

        def steady_ms() -> float:
            with reading(cluster.followers()[0]) as reader:
                return median_read_ms(reader, REST_S)

        contenders = {
            "a strict read after a transfer": lambda: through_change_ms(cluster, kills=False),
            "a strict read after kill -9": lambda: through_change_ms(cluster, kills=True),
            "no change": steady_ms,
        }
        planned, killed, steady = take_turns(plan.kills, "ms", contenders)
    return Row(
        [
            Line(planned, goal=Goal("at most", 50), floor=steady),
            Line(killed, goal=Goal("at most", 500), floor=steady),
        ],
        f"{METHOD} It and the reader are connected to a follower. The time runs from sending `ALTER"
        " CLUSTER TRANSFER LEADER`, or from the kill, until a strict read that the old leader"
        f" cannot have answered is ready; {plan.kills} of each. Beside it is the median read"
        " with no change of leader.",
    )


def writers(plan: Plan) -> Row:
    with cluster_with_source(plan) as cluster, reading(cluster.leader()) as reader:

        def read_ms(*loads: Load) -> float:
            with meanwhile(plan.program, cluster.addresses, *loads) as results:
                median_ms = median_read_ms(reader, plan.seconds)
            require_none_lost(*results)
            return median_ms

        contenders: dict[str, Callable[[], float]] = {"no writers": read_ms}
        for load in WRITERS:
            name = f"a strict read beside writers, `n` = {load.count_list}"
            contenders[name] = partial(read_ms, load)
        alone, *beside = take_turns(plan.runs, "ms", contenders)
    return Row(
        [Line(series, goal=Goal("at most", 50 + INTERVAL_MS), floor=alone) for series in beside],
        f"{METHOD} The writers run {WRITERS[0]} in that domain, as fast as they are answered. A"
        " run's figure is the median strict read of the source, and the goal is 50 ms more than its"
        " interval.",
    )
