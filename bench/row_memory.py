"""The rows about a node's size: idle, and with a large catalog."""

import time

from driver import Load, meanwhile, require_none_lost
from figures import Goal, Line, Plan, Row, Series, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from population import collection
from processes import Failed, wait_until

PROBE = Load("ts", 1, 1, timeline=DOMAIN)
# It is the log's weight that brings a snapshot about.
WRITER = Load("advance", 1, 1)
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


def through_snapshots(plan: Plan, cluster: Cluster) -> float:
    """The longest pause while every node took a snapshot."""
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
    return max(result["longest_gap_ms"] for result in results)


def through_catch_up(plan: Plan, cluster: Cluster) -> float:
    """The longest pause while a follower that had been down fetched the leader's snapshot."""
    leader = cluster.members.index(cluster.leader())
    laggard = cluster.nodes[leader - 1]
    laggard.kill()
    with meanwhile(plan.program, cluster.addresses, PROBE, WRITER) as results:
        for _ in range(2):
            last = cluster.call("status")["snapshot_index"]
            wait_until(
                lambda: bool(cluster.call("status")["snapshot_index"] > last),
                [cluster.nodes[leader]],
                "a snapshot on the leader",
                SNAPSHOT_TIMEOUT_S,
            )
        laggard.start()
        cluster.settle()
    return max(result["longest_gap_ms"] for result in results)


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
            lines.append(Line(series, goal=Goal("at most", 400, every_run=True) if peak else None))
    return lines


def million(plan: Plan) -> Row:
    count = plan.collections
    with tideline_cluster(plan.program) as cluster:
        cluster.call("sql", CREATE_DOMAIN)
        cluster.settle()
        empty_mib = [node.resident_mib() for node in cluster.nodes]
        first_term = cluster.term()
        cluster.populate(
            f"CREATE COLLECTION IF NOT EXISTS {collection(number)} (TIME DOMAIN {DOMAIN})"
            for number in range(count)
        )
        cluster.settle()
        full_term = cluster.term()
        taking = {"longest pause": lambda: through_snapshots(plan, cluster)}
        (pauses,) = take_turns(plan.runs, "ms", taking)
        lines = memory_lines(cluster, empty_mib, count)
        sending = {"the same, with a follower's catch-up": lambda: through_catch_up(plan, cluster)}
        (catch_ups,) = take_turns(min(plan.runs, RESTARTS_MAX), "ms", sending)
        last_term = cluster.term()
        restarting = {"restart": lambda: restart_s(cluster, count)}
        (restarts,) = take_turns(min(plan.runs, RESTARTS_MAX), "s", restarting)
        restart_terms = cluster.term() - last_term
    lines.append(Line(Series("elections", "", [last_term - first_term]), goal=Goal("at most", 0)))
    lines += [Line(gaps, goal=Goal("at most", 50, every_run=True)) for gaps in (pauses, catch_ups)]
    lines.append(Line(restarts, goal=Goal("at most", 5)))
    return Row(
        lines,
        f"{count:,} collections. A run lasts until `snapshot_index` has moved on every node under"
        f" {WRITER}, and its pause is the longest gap between the replies to that or to {PROBE}."
        " For a catch-up, a follower is down for two snapshots and then comes back. Elections"
        f" include the {full_term - first_term} while the collections were created. Memory is what"
        " is resident after those runs, mapped files included, less that of the empty node. A"
        " restart runs from starting all nodes, after kill -9, to the first timestamp;"
        f" {len(restarts.values)} of them raised the term by {restart_terms}.",
    )
