"""The rows of nodes that are in different zones."""

from driver import Load
from figures import Goal, Line, Plan, Row, take_turns
from nodes import far_away, tideline_cluster
from peers import counting_server

DELAY_US = 1000


def latency(plan: Plan) -> Row:
    load = Load("next", 1, 1)

    def median_ms(address: str) -> float:
        return load.run(plan.program, address, plan.seconds)["p50_us"] / 1000

    with (
        counting_server(plan.program) as counter,
        far_away(plan.program, [counter], DELAY_US) as (far_counter,),
        tideline_cluster(plan.program, delay_us=DELAY_US) as cluster,
        far_away(plan.program, [cluster.leader()], DELAY_US) as (far_leader,),
        tideline_cluster(plan.program, delay_us=DELAY_US, flags=["--leader-lease"]) as leasing,
        tideline_cluster(plan.program, 1) as single,
    ):
        contenders = {
            "a client beside a follower": lambda: median_ms(cluster.followers()[0]),
            "the same, calling the leader": lambda: median_ms(far_leader),
            "a client beside the leader": lambda: median_ms(cluster.leader()),
            "a round trip between zones": lambda: median_ms(far_counter),
            "beside the leader, with `--leader-lease`": lambda: median_ms(leasing.leader()),
            "one node": lambda: median_ms(single.addresses),
        }
        forwarded, direct, beside, trip, leased, alone = take_turns(plan.runs, "ms", contenders)
    return Row(
        [
            Line(forwarded, trip, Goal("at most", 1.15)),
            Line(direct, trip),
            Line(beside, trip),
            Line(leased, alone, Goal("at most", 1.2)),
        ],
        f"{load}; a run's figure is its median call. A relay puts the nodes {DELAY_US / 1000:g} ms"
        " apart each way. The round trip is to the counting server, through such a relay."
        " `--leader-lease` is on every node of a second such cluster, and beside it is a cluster of"
        " one node, with no relay.",
    )


def offload(plan: Plan) -> Row:
    load = Load("next", plan.clients, 1)
    with tideline_cluster(plan.program, delay_us=DELAY_US) as cluster:

        def leader_us(addresses: list[str]) -> float:
            leader = cluster.nodes[cluster.members.index(cluster.leader())]
            before_s = leader.cpu_s()
            calls = load.run(plan.program, ",".join(addresses), plan.seconds)["calls"]
            return (leader.cpu_s() - before_s) * 1e6 / calls

        contenders = {
            "leader's CPU, clients on followers": lambda: leader_us(cluster.followers()),
            "on the leader": lambda: leader_us([cluster.leader()]),
        }
        forwarded, own = take_turns(plan.runs, "µs a timestamp", contenders)
    return Row(
        [Line(forwarded, own, Goal("at most", 0.2))],
        f"{load}, with the nodes as far apart as in the row zones. The CPU is that of the leader's"
        " whole process, from before the clients connect until they have gone.",
    )
