#!/usr/bin/env python3
"""Compares the cost of read, acquire and BEGIN beside a large population and a hundredth of it.

Each population has three nodes of its own, and runs take turns, so that a change in the machine's
load falls on both. A cost is given twice: as elapsed time, and as the leader's processor time,
which includes its background work but neither the client's nor the other cluster's.
"""

import argparse
import contextlib
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import processes
from connection import Connection, Refused
from driver import Load
from nodes import await_leader, tideline_cluster
from population import DOMAIN_TIMELINE, MEASURED, Population
from processes import positive

CONNECTIONS = 8
PIPELINE = 256
RATIO_GOAL = 1.5
MEMORY_GOAL_MIB = 200
OPS = ["read", "acquire", "begin"]
TIMELINES = {"strict": "mz_system", "timeline": DOMAIN_TIMELINE}


@dataclass
class Site:
    """A cluster with its population."""

    nodes: dict[str, processes.Server]
    leader: str
    sessions: list[Connection]


@dataclass
class Cost:
    """Of one call."""

    elapsed_us: float
    cpu_us: float


@contextlib.contextmanager
def populated(program: Path, population: Population) -> Iterator[Site]:
    print(f"creating {population}", file=sys.stderr)
    with tideline_cluster(program) as cluster:
        nodes = dict(zip(cluster.members, cluster.nodes))
        leader = cluster.leader()
        with population.living_on(leader) as sessions:
            yield Site(nodes, leader, sessions)


def measure(program: Path, site: Site, op: str, timeline: str, seconds: int) -> Cost:
    load = Load(op, CONNECTIONS, PIPELINE, MEASURED, timeline)
    leader = site.nodes[site.leader]
    before_s = leader.cpu_s()
    result = load.run(program, site.leader, seconds)
    cpu_s = leader.cpu_s() - before_s
    # A change of leader would have ended these sessions, and so half of the holds.
    for session in site.sessions:
        session.call("ping")
    return Cost(1e6 / result["rate"], 1e6 * cpu_s / result["calls"])


def idle_percent(site: Site, seconds: int) -> float:
    leader = site.nodes[site.leader]
    before_s = leader.cpu_s()
    time.sleep(seconds)
    return 100 * (leader.cpu_s() - before_s) / seconds


def fail_over(site: Site) -> float:
    """Kills the leader, and returns the seconds until another answers."""
    started = time.monotonic()
    site.nodes.pop(site.leader).process.kill()
    site.leader = await_leader(list(site.nodes))
    return time.monotonic() - started


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f}-{max(values):.2f})"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_table(title: str, cases: dict[str, list[tuple[float, float]]]) -> None:
    print(f"\n{title:<24}{'small':>22}{'large':>22}{'ratio':>20}  goal {RATIO_GOAL}")
    for name, pairs in cases.items():
        smalls, larges = [small for small, _ in pairs], [large for _, large in pairs]
        ratios = [large / small for small, large in pairs]
        print(
            f"{name:<24}{spread(smalls):>22}{spread(larges):>22}{spread(ratios):>20}"
            f"  {verdict(statistics.median(ratios) <= RATIO_GOAL)}"
        )


def compare_calls(program: Path, small: Site, large: Site, runs: int, seconds: int) -> None:
    elapsed: dict[str, list[tuple[float, float]]] = {}
    cpu: dict[str, list[tuple[float, float]]] = {}
    for number in range(1, runs + 1):
        print(f"run {number} of {runs}", file=sys.stderr)
        for isolation, timeline in TIMELINES.items():
            for op in OPS:
                a, b = (measure(program, site, op, timeline, seconds) for site in (small, large))
                elapsed.setdefault(f"{op}, {isolation}", []).append((a.elapsed_us, b.elapsed_us))
                cpu.setdefault(f"{op}, {isolation}", []).append((a.cpu_us, b.cpu_us))
    print(f"{CONNECTIONS} connections x {PIPELINE} pipelined, {len(MEASURED)} collections a call")
    print(f"median (lowest-highest) of {runs} runs; each ratio is of two adjacent runs")
    print_table("elapsed us a call", elapsed)
    print_table("leader's CPU us a call", cpu)


def compare_nodes(small: Site, large: Site, seconds: int) -> None:
    def row(name: str, values: list[float], remark: str = "") -> None:
        print(f"{name:<24}{values[0]:>22.1f}{values[1]:>22.1f}{remark}")

    def peaks_mib() -> list[float]:
        return [site.nodes[site.leader].resident_mib(peak=True) for site in (small, large)]

    print(f"\n{'':<24}{'small':>22}{'large':>22}")
    peaks = peaks_mib()
    met = peaks[1] < MEMORY_GOAL_MIB
    row("leader's peak MiB", peaks, f"  goal {MEMORY_GOAL_MIB}: {verdict(met)}")
    row("idle leader's CPU %", [idle_percent(site, seconds) for site in (small, large)])
    row("one failover, ms", [1000 * fail_over(site) for site in (small, large)])
    row("next leader's peak MiB", peaks_mib())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=positive, default=5, help="of each (default: 5)")
    parser.add_argument("--seconds", type=positive, default=2, help="per run (default: 2)")
    parser.add_argument(
        "--collections",
        type=positive,
        default=100_000,
        help="in the large population, with as many holds and a tenth as many timelines"
        " (default: 100000)",
    )
    parser.add_argument(
        "--free-percent",
        type=int,
        default=1,
        help="of the collections, which no hold keeps from following the clock (default: 1)",
    )
    parser.add_argument(
        "--program", type=Path, default=processes.RELEASE_PROGRAM, help="the tideline to run"
    )
    arguments = parser.parse_args()
    if arguments.collections < 1000:
        parser.error("--collections must be at least 1000, so that a hundredth has a timeline")
    if not 0 <= arguments.free_percent <= 100:
        parser.error("--free-percent must be from 0 to 100")
    return arguments


def main() -> None:
    processes.exit_on_signals()
    arguments = parse_arguments()
    program = arguments.program.resolve()
    processes.require(program, {})
    few = Population(arguments.collections // 100, arguments.free_percent)
    many = Population(arguments.collections, arguments.free_percent)
    try:
        with populated(program, few) as small, populated(program, many) as large:
            print(f"small: {few}\nlarge: {many}")
            compare_calls(program, small, large, arguments.runs, arguments.seconds)
            compare_nodes(small, large, arguments.seconds)
    except (Refused, OSError) as error:
        sys.exit(f"the population is not whole ({error}); if the leader changed, run it again")


if __name__ == "__main__":
    main()
