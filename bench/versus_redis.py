#!/usr/bin/env python3
"""Compares `next` on three Tideline nodes with INCR on one Redis that persists nothing.

Every call is one request on the wire. Runs take turns, so that a change in the machine's load
falls on both.
"""

import csv
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import processes

CONNECTIONS = 16
PIPELINE = 64
CALIBRATION_CALLS = 500_000
IDLE_S = 2
SLACK_S = 60
REDIS_PACKAGES = {
    "redis-server": "redis-server",
    "redis-benchmark": "redis-tools",
    "redis-cli": "redis-tools",
}


@dataclass
class Run:
    rate: float
    p50_ms: float
    p99_ms: float


def run_redis(port: int, calls: int, seconds: int) -> Run:
    command = ["redis-benchmark", "-h", processes.HOST, "-p", str(port), "-t", "incr", "--csv"]
    command += ["-c", str(CONNECTIONS), "-P", str(PIPELINE), "-n", str(calls)]
    (row,) = csv.DictReader(processes.output_of(command, 10 * seconds + SLACK_S).splitlines())
    return Run(float(row["rps"]), float(row["p50_latency_ms"]), float(row["p99_latency_ms"]))


def run_tideline(program: Path, addresses: str, seconds: int) -> Run:
    command = [str(program), "bench", "--connect", addresses, "--op", "next", "--format", "json"]
    command += ["--connections", str(CONNECTIONS), "--pipeline", str(PIPELINE)]
    command += ["--seconds", str(seconds)]
    result = json.loads(processes.output_of(command, seconds + SLACK_S))
    return Run(result["rate"], result["p50_us"] / 1000, result["p99_us"] / 1000)


def median_rate(runs: list[Run]) -> float:
    return statistics.median(run.rate for run in runs)


def summary(name: str, runs: list[Run]) -> str:
    rates = [run.rate for run in runs]
    p50_ms = statistics.median(run.p50_ms for run in runs)
    p99_ms = statistics.median(run.p99_ms for run in runs)
    return (
        f"{name:<24}{median_rate(runs):>12,.0f}{min(rates):>12,.0f}{max(rates):>12,.0f}"
        f"{p50_ms:>9.2f}{p99_ms:>9.2f}"
    )


def report(redis: list[Run], tideline: list[Run], idle_mib: float) -> None:
    ratios = [ours.rate / theirs.rate for ours, theirs in zip(tideline, redis)]
    print(f"{CONNECTIONS} connections x {PIPELINE} pipelined, {len(redis)} runs each")
    print(
        f"{'calls per second':<24}{'median':>12}{'lowest':>12}{'highest':>12}"
        f"{'p50 ms':>9}{'p99 ms':>9}"
    )
    print(summary("Redis INCR", redis))
    print(summary("Tideline next, 3 nodes", tideline))
    print(
        f"Tideline / Redis: {median_rate(tideline) / median_rate(redis):.2f}"
        f" (run by run, {min(ratios):.2f} to {max(ratios):.2f})"
    )
    print(f"Resident memory of the largest idle node: {idle_mib:.1f} MiB")


def main() -> None:
    arguments = processes.comparison_parser(__doc__).parse_args()
    program, seconds = arguments.program.resolve(), arguments.seconds
    processes.require(program, REDIS_PACKAGES)

    with processes.redis_server() as port, processes.tideline_cluster(program) as cluster:
        time.sleep(IDLE_S)
        idle_mib = max(node.resident_mib() for node in cluster.nodes)
        # redis-benchmark runs for a number of calls, and not for a time.
        calls = int(run_redis(port, CALIBRATION_CALLS, seconds).rate * seconds)
        run_tideline(program, cluster.addresses, 1)
        redis, tideline = [], []
        for number in range(1, arguments.runs + 1):
            redis.append(run_redis(port, calls, seconds))
            tideline.append(run_tideline(program, cluster.addresses, seconds))
            print(
                f"run {number} of {arguments.runs}: Redis {redis[-1].rate:,.0f},"
                f" Tideline {tideline[-1].rate:,.0f}",
                file=sys.stderr,
            )
    report(redis, tideline, idle_mib)


if __name__ == "__main__":
    main()
