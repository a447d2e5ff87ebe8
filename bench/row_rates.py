"""The rows that set a rate or a round trip beside a peer's."""

import dataclasses
from collections.abc import Callable
from functools import partial

from connection import Connection
from driver import Load
from figures import Goal, Line, Plan, Row, Series, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from peer_etcd import etcd_client, etcd_cluster
from peers import counting_server, redis_server

PIPELINED = Load("next", 16, 64)
UNEQUAL = dataclasses.replace(PIPELINED, counts=(1, 2, 3))
HOLDS = Load("acquire", 16, 64, [f"held{number}" for number in range(8)], DOMAIN)
ADVANCE = Load("advance", 4, 4)
RATE = "a second"


def create_held(cluster: Cluster) -> None:
    """The collections of HOLDS, which stay readable for longer than any run."""
    options = f"(TIME DOMAIN {DOMAIN}, UPPER now() + '2400h')"
    with Connection(cluster.leader()) as owner:
        owner.call("sql", CREATE_DOMAIN)
        owner.run_all(f"CREATE COLLECTION {name} {options}" for name in HOLDS.collections)


def is_plain(load: Load) -> bool:
    return load.op == "next" and not load.merge


def beside_redis(plan: Plan, method: str, *figures: tuple[str, Load, float]) -> Row:
    """A figure is a name, a load and a goal. Redis gets the same load as plain `next` calls, and
    otherwise the pipelined one. The counting server gets the first, if that is plain."""
    first = figures[0][1]

    def rate(load: Load, addresses: str) -> float:
        result = load.run(plan.program, addresses, plan.seconds)
        return result["frontier_rate" if load.op == "advance" else "rate"]

    lines = []
    with (
        redis_server(plan.program) as redis,
        counting_server(plan.program) as counter,
        tideline_cluster(plan.program) as cluster,
    ):
        if first.collections:
            create_held(cluster)
        for name, load, goal in figures:
            theirs = load if is_plain(load) else PIPELINED
            contenders: dict[str, Callable[[], float]] = {
                name: partial(rate, load, cluster.addresses),
                "Redis": partial(redis.rate, theirs, plan.seconds),
            }
            if load is first and is_plain(load):
                contenders["counting server"] = partial(rate, load, counter)
            ours, peer, *limits = take_turns(plan.runs, RATE, contenders)
            lines += [Line(ours, peer, Goal("at least", goal)), *(Line(x, peer) for x in limits)]
    if is_plain(first):
        method += " The counting server gets Tideline's equal requests, and is the limit of the"
        method += " socket path."
    else:
        method += f" Redis: `INCR` {PIPELINED.connections} × {PIPELINED.pipeline}."
    return Row(lines, method)


def pipelined(plan: Plan) -> Row:
    return beside_redis(
        plan,
        f"{PIPELINED}, a request each, and as many of `INCR`. Unequal requests have `n` = 1, 2, 3"
        " in turn, and Redis then gets `INCRBY n`.",
        ("pipelined `next`, equal requests", PIPELINED, 2.5),
        ("pipelined `next`, unequal requests", UNEQUAL, 2),
    )


def merged(plan: Plan) -> Row:
    load = Load("next", 1, 1024, merge=True)
    return beside_redis(plan, f"{load} through libtideline.", ("merged `next`", load, 5))


def unpipelined(plan: Plan) -> Row:
    load = Load("next", 64, 1)
    method = f"{load}, and as many of `INCR`."
    return beside_redis(plan, method, ("`next`, 64 connections", load, 0.8))


def holds(plan: Plan) -> Row:
    method = f"{HOLDS} over {len(HOLDS.collections)} collections, each followed by its `release`."
    return beside_redis(plan, method, ("`acquire` and `release` pairs", HOLDS, 0.25))


def advance(plan: Plan) -> Row:
    method = (
        f"{ADVANCE}. Each connection has 1,000 collections of its own, and each call raises the"
        " upper of them all."
    )
    return beside_redis(plan, method, ("frontiers advanced", ADVANCE, 0.5))


def round_trip(plan: Plan) -> Row:
    load = Load("next", 1, 1)

    def median_us(addresses: str) -> float:
        return load.run(plan.program, addresses, plan.seconds)["p50_us"]

    with (
        counting_server(plan.program) as counter,
        tideline_cluster(plan.program, 1) as single,
        tideline_cluster(plan.program) as cluster,
    ):
        contenders = {
            "one node": lambda: median_us(single.addresses),
            "three nodes": lambda: median_us(cluster.addresses),
            "counting server": lambda: median_us(counter),
        }
        one, three, bare = take_turns(plan.runs, "µs", contenders)
    lines = [Line(one, bare, Goal("at most", 1.2)), Line(three, bare, Goal("at most", 3))]
    return Row(lines, f"{load}; a run's figure is its median call.")


def beside_etcd(plan: Plan, name: str, load: Load, goal: float, method: str) -> Row:
    client_cpu = Series("CPU of etcd's client", "% of one")
    with (
        etcd_client() as client,
        etcd_cluster(client) as etcd,
        tideline_cluster(plan.program) as cluster,
    ):

        def calls() -> float:
            return load.run(plan.program, cluster.addresses, plan.seconds)["rate"]

        def puts() -> float:
            rate, cpu = etcd.load(load.connections, plan.seconds)
            client_cpu.values.append(100 * cpu)
            return rate

        ours, peer = take_turns(plan.runs, RATE, {name: calls, "etcd": puts})
    return Row([Line(ours, peer, Goal("at least", goal)), Line(client_cpu)], method)


def logged(plan: Plan) -> Row:
    load = Load("count", 64, 1)
    method = (
        f"{load}, which is `next` on a counter. etcd: three nodes at their defaults, and as many"
        " gRPC connections from a Go client to the leader, each putting 8 bytes to its own key."
        " Both sync to disk before they answer."
    )
    return beside_etcd(plan, "logged `next`", load, 5, method)


def tracked(plan: Plan) -> Row:
    load = Load("write", 64, 1)
    method = (
        f"{load}, all on one collection. A call opens a write, waits for its timestamp, finishes it"
        " and waits again, so it is two commits where a put is one. etcd is as in the row logged."
    )
    return beside_etcd(plan, "writes opened and finished", load, 3, method)
