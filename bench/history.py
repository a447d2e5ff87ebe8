#!/usr/bin/python3
"""Measures the history's trim index and pushdown, and what a scan does to the latency of `ts`.

One hold in 10,000 has the far-future `expires_at`. The counts do not depend on the machine. For
the latency, quiet runs take turns with runs during which the leader scans without a pause.
"""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import processes
from connection import Connection
from driver import Load
from nodes import Cluster, tideline_cluster
from processes import positive

MINUTE_MS = 60_000
PATIENCE_S = 600
LOADS = [Load("ts", 1, 1), Load("ts", 16, 64)]
BACKUPS = "FROM history.holds WHERE holder.application = 'backup'"
SELECTIONS = ["holder.application", "holder.application, holder.role", "holder", "*"]
SCAN = f"SELECT * {BACKUPS} ORDER BY name LIMIT 10"


class Counts(NamedTuple):
    packs: int
    scanned: int
    matched: int
    leaves: int
    bytes: int


class Turn(NamedTuple):
    quiet_us: float
    scanning_us: float
    scans: float


def ask(store: Path, folder: Path, query: str) -> dict[str, Counts]:
    lines = processes.output_of([str(store), "ask", str(folder), query], PATIENCE_S).splitlines()
    ways = {name: Counts(*map(int, counts)) for name, *counts in map(str.split, lines)}
    if len({counts.matched for counts in ways.values()}) != 1:
        sys.exit(f"{query} depends on the optimisations: {ways}")
    return ways


def report_trim(store: Path, folder: Path, end_ms: int) -> None:
    span = f"expires_at BETWEEN {end_ms - MINUTE_MS} AND {end_ms}"
    ways = ask(store, folder, f"SELECT count(*) FROM history.holds WHERE {span}")
    print(f"\n{'expires_at in the last minute':<34}{'packs':>12}{'scanned':>12}{'matched':>12}")
    for name, counts in ("trim index", ways["both"]), ("min-max alone", ways["no_trim"]):
        print(f"{name:<34}{counts.packs:>12,}{counts.scanned:>12,}{counts.matched:>12,}")
    print(f"Fewer rows scanned: {1 - ways['both'].scanned / ways['no_trim'].scanned:.1%}")


def report_pushdown(store: Path, folder: Path) -> None:
    print(f"\n{'SELECT':<34}{'leaves':>12}{'bytes read':>12}{'without pushdown':>18}")
    for selection in SELECTIONS:
        ways = ask(store, folder, f"SELECT {selection} {BACKUPS}")
        both, without = ways["both"], ways["no_pushdown"]
        print(f"{selection:<34}{both.leaves:>12}{both.bytes:>12,}{without.bytes:>18,}")


def scan_until(connection: Connection, stop: threading.Event) -> int:
    scans = 0
    while not stop.is_set():
        if not connection.call("sql", SCAN)["rows"]:
            sys.exit("the leader's history has none of the rows")
        scans += 1
    return scans


def take_turns(program: Path, cluster: Cluster, load: Load, seconds: int) -> Turn:
    quiet = load.run(program, cluster.addresses, seconds)
    stop = threading.Event()
    with Connection(cluster.leader()) as connection, ThreadPoolExecutor(1) as pool:
        scans = pool.submit(scan_until, connection, stop)
        try:
            scanning = load.run(program, cluster.addresses, seconds)
        finally:
            stop.set()
        return Turn(quiet["p99_us"], scanning["p99_us"], scans.result())


def report_latency(program: Path, folder: Path, runs: int, seconds: int) -> None:
    print(f"\n{'p99 in us, median of the runs':<34}{'quiet':>12}{'scanning':>12}{'scans':>8}")
    with tideline_cluster(program, history=folder) as cluster:
        for address in cluster.members:
            with Connection(address) as connection:  # it waits for the node to check its file
                connection.call("sql", "SELECT count(*) FROM history.holds")
        for load in LOADS:
            turns = [take_turns(program, cluster, load, seconds) for _ in range(runs)]
            median = Turn(*(statistics.median(map(float, each)) for each in zip(*turns)))
            ratios = [turn.scanning_us / turn.quiet_us for turn in turns]
            print(
                f"{str(load):<34}{median.quiet_us:>12,.0f}{median.scanning_us:>12,.0f}"
                f"{median.scans:>8.0f}  ratio {median.scanning_us / median.quiet_us:.2f}"
                f" (run by run, {min(ratios):.2f} to {max(ratios):.2f})"
            )


def main() -> None:
    processes.exit_on_signals()
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in ("--rows", 10_000_000), ("--runs", 5), ("--seconds", 5):
        parser.add_argument(flag, type=positive, default=default, help=f"default: {default}")
    parser.add_argument("--counts-only", action="store_true", help="start no cluster")
    parser.add_argument(
        "--program",
        type=Path,
        default=processes.RELEASE_PROGRAM,
        help="the tideline to run, with history-store beside it",
    )
    arguments = parser.parse_args()
    if arguments.rows < 10_000:
        parser.error("--rows must be at least 10,000, to cover the range that is asked for")
    program = arguments.program.resolve()
    store = program.with_name("history-store")
    for path in program, store:
        processes.require(path, {})

    with tempfile.TemporaryDirectory(prefix="tideline-bench-") as name:
        folder, end_ms = Path(name), time.time_ns() // 1_000_000
        fill = [str(store), "fill", name, str(arguments.rows), str(end_ms)]
        processes.output_of(fill, PATIENCE_S)
        size = (folder / "history.mdb").stat().st_size
        print(f"{arguments.rows:,} holds in {size / 2**20:,.0f} MiB")
        report_trim(store, folder, end_ms)
        report_pushdown(store, folder)
        if not arguments.counts_only:
            report_latency(program, folder, arguments.runs, arguments.seconds)


if __name__ == "__main__":
    main()
