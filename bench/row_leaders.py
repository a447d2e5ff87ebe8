"""The rows about a change of leader: after kill -9, and planned."""

import random
import re
import time
from collections.abc import Callable

from driver import Load, Result, meanwhile
from figures import Goal, Line, Plan, Row, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from peer_etcd import Etcd, etcd_client, etcd_cluster
from processes import Failed, output_of

HEARTBEATS_PER_TIMEOUT = 6  # as in raft/adapter/io.c
REST_S = 0.3
TRANSFERS = 4


def outage_s(cluster: Cluster | Etcd, write: Callable[[list[str]], int]) -> float:
    """Kills the leader, times a write to the others, and brings the node back."""
    before = write(cluster.members)
    leader = cluster.leader()
    node = cluster.nodes[cluster.members.index(leader)]
    time.sleep(random.uniform(0, REST_S))  # to fall anywhere between two heartbeats
    started = time.monotonic()
    node.kill()
    after = write([member for member in cluster.members if member != leader])
    elapsed = time.monotonic() - started
    if after <= before:
        raise Failed(f"order violated: {after} followed {before} across a failover")
    node.start()
    cluster.settle()
    return elapsed


def election_timeout_ms(cluster: Cluster) -> int:
    settings = output_of([*cluster.nodes[0].command, "--check"])
    return int(re.findall(r"^election-timeout-ms = (\d+)", settings, re.MULTILINE)[0])


def failover(plan: Plan) -> Row:
    def next_ts(members: list[str]) -> int:
        command = [str(plan.program), "sql", "--connect", ",".join(members), "--format", "csv"]
        rows = output_of([*command, "-c", f"SELECT next_ts(1, '{DOMAIN}')"]).splitlines()
        return int(rows[1].split(",")[0])

    with etcd_client() as client, tideline_cluster(plan.program) as cluster:
        cluster.call("sql", CREATE_DOMAIN)
        cluster.settle()
        timeout_ms = election_timeout_ms(cluster)
        heartbeat_ms = timeout_ms // HEARTBEATS_PER_TIMEOUT
        flags = f"--election-timeout={timeout_ms}", f"--heartbeat-interval={heartbeat_ms}"
        with etcd_cluster(client) as stock, etcd_cluster(client, *flags) as tuned:
            contenders = {
                "kill -9 to the next timestamp": lambda: outage_s(cluster, next_ts),
                "etcd at its defaults": lambda: outage_s(stock, stock.put),
                "etcd at our timeouts": lambda: outage_s(tuned, tuned.put),
            }
            ours, *peers = take_turns(plan.kills, "s", contenders)
    return Row(
        [Line(ours, goal=Goal("at most", 0.5)), *map(Line, peers)],
        f"{plan.kills} kills each. The time runs from the kill until a new client of the other two"
        " nodes has written and exited: `tideline sql` with libtideline's own retries, or a Go"
        " client that starts a gRPC put every 5 ms without waiting for the earlier ones. Our"
        f" timeouts are `{' '.join(flags)}`.",
    )


def longest_wait_ms(result: Result) -> float:
    """The gap covers a call that was still waiting at the end."""
    return max(result["max_us"] / 1000, result["longest_gap_ms"])


def transfer(plan: Plan) -> Row:
    load = Load("next", 4, 64, merge=True)
    with tideline_cluster(plan.program) as cluster:

        def wait_ms(transfers: int) -> float:
            with meanwhile(plan.program, cluster.leader(), load) as results:
                for turn in range(TRANSFERS):
                    if turn < transfers:
                        before = cluster.leader()
                        output_of([str(plan.program), "transfer-leader", "--connect", before])
                        if cluster.leader() == before:
                            raise Failed(f"{before} still leads after a transfer")
                    time.sleep(plan.seconds / 2 / TRANSFERS)
            return longest_wait_ms(results[0])

        contenders = {
            "longest wait through transfers": lambda: wait_ms(TRANSFERS),
            "longest wait without any": lambda: wait_ms(0),
        }
        moving, still = take_turns(plan.runs, "ms", contenders)
    return Row(
        [Line(moving, goal=Goal("at most", 20, every_run=True)), Line(still)],
        f"{load} through libtideline, while `tideline transfer-leader` runs {TRANSFERS} times a"
        " run. The same load without transfers shows what the machine itself adds.",
    )
