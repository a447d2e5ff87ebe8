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
# Its name in the table, its program in scripts/build-clients, its callers, what more that program
# takes, and its goal.
CLIENTS = [
    ("Rust", "rust", CALLERS, [], 0.5),
    ("Go", "go", CALLERS, [], 0.5),
    ("Go, with `StartNext`", "go", 1, [str(CALLERS)], 0.5),
    ("Python's asyncio", "asyncio", CALLERS, [], 0.02),
]


def measure(plan: Plan) -> Row:
    with tideline_cluster(plan.program) as cluster:
        with Connection(cluster.leader()) as owner:
            owner.call("sql", CREATE_DOMAIN)

        def rate(program: str, callers: int, more: list[str]) -> float:
            command = [str(ROOT / "build/clients/rates" / program), cluster.addresses, DOMAIN]
            command += [str(callers), str(plan.seconds), *more]
            result: dict[str, float] = json.loads(output_of(command, plan.seconds + SLACK_S))
            return result["calls"] / result["seconds"]

        def library() -> float:
            return MERGED.run(plan.program, cluster.addresses, plan.seconds)["rate"]

        others = {
            name: functools.partial(rate, program, callers, more)
            for name, program, callers, more, _ in CLIENTS
        }
        peer, *ours = take_turns(plan.runs, "a second", {"libtideline": library, **others})
    return Row(
        [Line(series, peer, Goal("at least", goal)) for series, (*_, goal) in zip(ours, CLIENTS)],
        f"{CALLERS:,} tasks or goroutines share one client, and each calls `next` in a loop."
        " With `StartNext`, one goroutine keeps as many calls under way, as does libtideline's"
        " asynchronous API.",
    )
