"""The rows about a node's size: idle, and with a large catalog."""

import sys
import time

from connection import Connection, Refused
from driver import Load, Result, meanwhile, require_none_lost
from figures import Goal, Line, Plan, Row, Series, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from population import collection
from processes import Failed, wait_until

PROBE = Load("ts", 1, 1, timeline=DOMAIN)
# Each of its calls is an entry in the log, and it is entries that bring a snapshot about.
WRITER = Load("count", 1, 1)
CHUNK = 10_000
RETRIES = 20
RESTARTS_MAX = 3
SNAPSHOT_TIMEOUT_S = 300
MIB = 1 << 20


def idle(plan: Plan) -> Row:
    with tideline_cluster(plan.program) as cluster:
        time.sleep(plan.seconds)
        sizes = [node.resident_mib() for node in cluster.nodes]
    return Row(
        [Line(Series("an idle node's memory", "MiB", sizes))],
        "Resident, in a new cluster. The spread is over the nodes.",
    )


def populate(cluster: Cluster, count: int) -> None:
    """Goes on through changes of leader, which the row counts against its goal."""
    done = retries = 0
    while done < count:
        try:
            with Connection(cluster.leader()) as owner:
                owner.run_all(
                    f"CREATE COLLECTION IF NOT EXISTS {collection(number)} (TIME DOMAIN {DOMAIN})"
                    for number in range(done, min(done + CHUNK, count))
                )
            done += CHUNK
        except Refused as error:
            retries += 1
            if error.code not in ("not_leader", "unavailable") or retries > RETRIES:
                raise
            print(f"  the leader changed after {done:,} collections", file=sys.stderr)


def through_snapshots(plan: Plan, cluster: Cluster) -> Result:
    """What the probe saw while every node took a snapshot."""
    term = cluster.term()
    with meanwhile(plan.program, cluster.addresses, PROBE, WRITER) as results:
        before = cluster.statuses("snapshot_index")
        wait_until(
            lambda: all(new > old for new, old in zip(cluster.statuses("snapshot_index"), before)),
            cluster.nodes,
            "a snapshot on every node",
            SNAPSHOT_TIMEOUT_S,
        )
    if cluster.term() == term:
        require_none_lost(*results)
    return results[0]


def restart_s(cluster: Cluster, count: int) -> float:
    _, before = cluster.call("next", DOMAIN, 1)
    for node in cluster.nodes:
        node.kill()
    started = time.monotonic()
    for node in cluster.nodes:
        node.start()
    _, after = cluster.call("next", DOMAIN, 1)
    elapsed = time.monotonic() - started
    if after <= before:
        raise Failed(f"order violated: {after} followed {before} across a restart")
    cluster.call("frontiers", [collection(0), collection(count - 1)])
    cluster.settle()
    return elapsed


def memory_lines(cluster: Cluster, empty_mib: list[float], count: int) -> list[Line]:
    leader = cluster.members.index(cluster.leader())
    followers = [index for index in range(len(cluster.nodes)) if index != leader]
    lines = []
    for role, indexes in ("leader", [leader]), ("follower", followers):
        for peak in False, True:
            grown = [cluster.nodes[n].resident_mib(peak) - empty_mib[n] for n in indexes]
            name = f"{role}'s {'peak ' if peak else ''}memory"
            series = Series(name, "bytes each", [mib * MIB / count for mib in grown])
            lines.append(Line(series, goal=None if peak else Goal("at most", 500, every_run=True)))
    return lines


def million(plan: Plan) -> Row:
    count = plan.collections
    with tideline_cluster(plan.program) as cluster:
        cluster.call("sql", CREATE_DOMAIN)
        cluster.settle()
        empty_mib = [node.resident_mib() for node in cluster.nodes]
        first_term = cluster.term()
        populate(cluster, count)
        cluster.settle()
        full_term = cluster.term()
        probing = {"longest pause": lambda: through_snapshots(plan, cluster)["longest_gap_ms"]}
        (pauses,) = take_turns(plan.runs, "ms", probing)
        last_term = cluster.term()
        lines = memory_lines(cluster, empty_mib, count)
        restarting = {"restart": lambda: restart_s(cluster, count)}
        (restarts,) = take_turns(min(plan.runs, RESTARTS_MAX), "s", restarting)
        restart_terms = cluster.term() - last_term
    lines.append(Line(Series("elections", "", [last_term - first_term]), goal=Goal("at most", 0)))
    lines.append(Line(pauses, goal=Goal("at most", 50, every_run=True)))
    lines.append(Line(restarts, goal=Goal("at most", 5)))
    return Row(
        lines,
        f"{count:,} collections. A run lasts until `snapshot_index` has moved on every node under"
        f" {WRITER}, and its pause is the longest gap between the replies to {PROBE}. Elections"
        f" include the {full_term - first_term} while the collections were created. Memory is what"
        " is resident after those runs, mapped files included, less that of the empty node. A"
        " restart runs from starting all nodes, after kill -9, to the first timestamp;"
        f" {len(restarts.values)} of them raised the term by {restart_terms}.",
    )
