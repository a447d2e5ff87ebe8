"""This build beside another, for clients on the leader."""

import functools
from pathlib import Path

from driver import Load
from figures import Line, Plan, Row, take_turns
from nodes import Cluster, tideline_cluster
from row_rates import ADVANCE, HOLDS, PIPELINED, RATE, create_held

LOADS = [PIPELINED, Load("next", 64, 1), Load("next", 1, 1), Load("count", 64, 1), HOLDS, ADVANCE]


def measure(plan: Plan) -> Row:
    baseline = plan.baseline
    assert baseline is not None

    def rate(program: Path, load: Load, cluster: Cluster) -> float:
        return load.run(program, cluster.leader(), plan.seconds)["rate"]

    lines = []
    with tideline_cluster(plan.program) as ours, tideline_cluster(baseline) as theirs:
        create_held(ours)
        create_held(theirs)
        for load in LOADS:
            contenders = {
                str(load): functools.partial(rate, baseline, load, ours),
                "baseline": functools.partial(rate, baseline, load, theirs),
            }
            this, other = take_turns(plan.runs, RATE, {**contenders})
            lines.append(Line(this, other))
    return Row(lines, "The baseline's `tideline bench` drives the leaders of both builds.")
