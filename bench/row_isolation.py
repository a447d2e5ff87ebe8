"""Production's latency, quiet and beside a development timeline that misbehaves."""

import contextlib
from collections.abc import Iterator

from connection import Connection
from driver import Load, meanwhile, require_none_lost
from figures import Goal, Line, Plan, Row, Series
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from processes import Failed, wait_until

PRODUCTION = [
    Load("ts", 4, 1, timeline="prod"),
    Load("read", 4, 1, ["prod.orders", "prod.users"], "prod"),
    Load("next", 4, 1, timeline=DOMAIN),
]
GOALS = [3, 3, 2]
FLOOD = Load("read", 16, 1024, ["dev.live"], "dev", idle=True)
STALLED = [f"dev.stalled{number}" for number in range(100)]
PARKED = 20_000
SETUP = [
    CREATE_DOMAIN,
    *(
        f"CREATE COLLECTION {name} (TIME DOMAIN {DOMAIN}, UPPER now() + '24h')"
        for name in (*PRODUCTION[1].collections, *FLOOD.collections)
    ),
    *(f"CREATE COLLECTION {name} (TIME DOMAIN {DOMAIN}, SINCE 0, UPPER 1)" for name in STALLED),
    f"CREATE TIMELINE prod (TIME DOMAIN {DOMAIN}, COLLECTIONS (prod.*))",
    f"CREATE TIMELINE dev (TIME DOMAIN {DOMAIN}, COLLECTIONS (dev.*), MAX STALENESS '1s')",
]


def waiting(cluster: Cluster) -> int:
    sessions = cluster.call("sql", "SHOW SESSIONS")
    return sum(row[sessions["columns"].index("waiting")] for row in sessions["rows"])


@contextlib.contextmanager
def misbehaviour(plan: Plan, cluster: Cluster) -> Iterator[list[dict[str, float]]]:
    """Gives the list that will have the flood's result."""
    with Connection(cluster.leader()) as session:
        session.run_all(["SET timeline = dev", "SET statement_timeout = 0"])
        for number in range(1, PARKED + 1):
            session.send("read", [STALLED[number % len(STALLED)]], number=number)
        session.call("ping")
        with meanwhile(plan.program, cluster.addresses, FLOOD) as results:
            yield results
        require_none_lost(*results)
        if (parked := waiting(cluster)) != PARKED:
            raise Failed(f"{parked} reads were waiting, and not {PARKED}")
    wait_until(lambda: waiting(cluster) == 0, cluster.nodes, "the parked reads to end")


def measure(plan: Plan) -> Row:
    quiet = [Series("quiet", "µs") for _ in PRODUCTION]
    flooded = [Series(f"production's `{load.op}`, p99", "µs") for load in PRODUCTION]
    flood = Series("the flood's reads", "a second")
    with tideline_cluster(plan.program) as cluster:

        def probe(all_series: list[Series]) -> None:
            for load, series in zip(PRODUCTION, all_series):
                result = load.run(plan.program, cluster.addresses, plan.seconds)
                series.values.append(result["p99_us"])

        with Connection(cluster.leader()) as owner:
            owner.run_all(SETUP)
        for _ in range(plan.runs):
            probe(quiet)
            with misbehaviour(plan, cluster) as results:
                probe(flooded)
            flood.values.append(results[0]["rate"])
    lines = [Line(a, b, Goal("at most", goal)) for a, b, goal in zip(flooded, quiet, GOALS)]
    return Row(
        [*lines, Line(flood)],
        f"Production runs {PRODUCTION[0]} and then {PRODUCTION[1]} on its timeline, whose moves are"
        f" logged, and {PRODUCTION[2]} on the global one, which waits for no disk. In the same"
        f" domain, a development timeline runs {FLOOD} and has {PARKED:,} reads waiting on"
        f" {len(STALLED)} stalled collections. The flood's client shares the CPUs too, at idle"
        " priority (`SCHED_IDLE`) after its first second.",
    )
