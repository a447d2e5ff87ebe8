"""The row that sets each language's client beside libtideline."""

import functools
import json

from connection import Connection
from driver import Load
from figures import Goal, Line, Plan, Row, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, tideline_cluster
from processes import ROOT, SLACK_S, output_of

CALLERS = 1024
MERGED = Load("next", 1, CALLERS, merge=True)
# Its name in the table, its program in scripts/build-clients, and its goal.
CLIENTS = [("Rust", "rust", 0.5), ("Go", "go", 0.5), ("Python's asyncio", "asyncio", 0.02)]


def measure(plan: Plan) -> Row:
    with tideline_cluster(plan.program) as cluster:
        with Connection(cluster.leader()) as owner:
            owner.call("sql", CREATE_DOMAIN)

        def rate(program: str) -> float:
            command = [str(ROOT / "build/clients/rates" / program), cluster.addresses, DOMAIN]
            command += [str(CALLERS), str(plan.seconds)]
            result: dict[str, float] = json.loads(output_of(command, plan.seconds + SLACK_S))
            return result["calls"] / result["seconds"]

        def library() -> float:
            return MERGED.run(plan.program, cluster.addresses, plan.seconds)["rate"]

        others = {name: functools.partial(rate, program) for name, program, _ in CLIENTS}
        peer, *ours = take_turns(plan.runs, "a second", {"libtideline": library, **others})
    return Row(
        [Line(series, peer, Goal("at least", goal)) for series, (*_, goal) in zip(ours, CLIENTS)],
        f"{CALLERS:,} tasks or goroutines share one client, and each calls `next` in a loop."
        f" libtideline: {MERGED} through its asynchronous API.",
    )
