"""The rows that set a rate or a round trip beside a peer's."""

from connection import Connection
from driver import Load
from figures import Goal, Line, Plan, Row, Series, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from peer_etcd import etcd_client, etcd_cluster
from peers import counting_server, redis_server

PIPELINED = Load("next", 16, 64)
HOLDS = Load("acquire", 16, 64, [f"held{number}" for number in range(8)], DOMAIN)
ADVANCE = Load("advance", 4, 4)
RATE = "a second"


def create_held(cluster: Cluster) -> None:
    """The collections of HOLDS, which stay readable for longer than any run."""
    options = f"(TIME DOMAIN {DOMAIN}, UPPER now() + '2400h')"
    with Connection(cluster.leader()) as owner:
        owner.call("sql", CREATE_DOMAIN)
        owner.run_all(f"CREATE COLLECTION {name} {options}" for name in HOLDS.collections)


def beside_redis(plan: Plan, name: str, load: Load, goal: float, method: str) -> Row:
    """Redis gets the same load as plain `next` calls, and otherwise the pipelined one."""
    plain = load.op == "next" and not load.merge
    theirs = load if plain else PIPELINED

    def rate(addresses: str) -> float:
        result = load.run(plan.program, addresses, plan.seconds)
        return result["frontier_rate" if load.op == "advance" else "rate"]

    with (
        redis_server() as redis,
        counting_server(plan.program) as counter,
        tideline_cluster(plan.program) as cluster,
    ):
        if load.collections:
            create_held(cluster)
        contenders = {
            name: lambda: rate(cluster.addresses),
            "Redis": lambda: redis.rate(theirs.connections, theirs.pipeline, plan.seconds),
        }
        if plain:
            contenders["counting server"] = lambda: rate(counter)
        ours, peer, *limits = take_turns(plan.runs, RATE, contenders)
    lines = [Line(ours, peer, Goal("at least", goal)), *(Line(limit, peer) for limit in limits)]
    method += f" Redis: `INCR` {theirs.connections} × {theirs.pipeline} by redis-benchmark."
    if plain:
        method += " The counting server gets Tideline's load, and is the limit of the socket path."
    return Row(lines, method)


def pipelined(plan: Plan) -> Row:
    return beside_redis(plan, "pipelined `next`", PIPELINED, 2, f"{PIPELINED}, a request each.")


def merged(plan: Plan) -> Row:
    load = Load("next", 1, 1024, merge=True)
    return beside_redis(plan, "merged `next`", load, 5, f"{load} through libtideline.")


def unpipelined(plan: Plan) -> Row:
    load = Load("next", 64, 1)
    return beside_redis(plan, "`next`, 64 connections", load, 0.8, f"{load}.")


def holds(plan: Plan) -> Row:
    method = f"{HOLDS} over {len(HOLDS.collections)} collections, each followed by its `release`."
    return beside_redis(plan, "`acquire` and `release` pairs", HOLDS, 0.25, method)


def advance(plan: Plan) -> Row:
    method = (
        f"{ADVANCE}. Each connection has 1,000 collections of its own, and each call raises the"
        " upper of them all."
    )
    return beside_redis(plan, "frontiers advanced", ADVANCE, 0.5, method)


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


def logged(plan: Plan) -> Row:
    load = Load("count", 64, 1)
    client_cpu = Series("CPU of etcd's client", "% of one")
    with (
        etcd_client() as client,
        etcd_cluster(client) as etcd,
        tideline_cluster(plan.program) as cluster,
    ):

        def moves() -> float:
            return load.run(plan.program, cluster.addresses, plan.seconds)["rate"]

        def puts() -> float:
            rate, cpu = etcd.load(load.connections, plan.seconds)
            client_cpu.values.append(100 * cpu)
            return rate

        ours, peer = take_turns(plan.runs, RATE, {"logged `next`": moves, "etcd": puts})
    return Row(
        [Line(ours, peer, Goal("at least", 5)), Line(client_cpu)],
        f"{load}, which is `next` on a counter. etcd: three nodes at their defaults, and as many"
        " gRPC connections from a Go client to the leader, each putting 8 bytes to its own key."
        " Both sync to disk before they answer.",
    )
