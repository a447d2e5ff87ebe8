#!/usr/bin/env python3
"""Starts Tideline, a PostgreSQL primary and a delayed replica, and counts the stale reads of a
session that waits for Tideline and of one that does not. Leaves nothing behind."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import nodes  # noqa: E402 (found through the path above)
import postgres  # noqa: E402
import processes  # noqa: E402

BUILD_TIMEOUT_S = 300


def build(folder: Path, tideline_build: Path) -> Path:
    """Installs the library in the folder, and builds this example against it."""
    prefix, programs = folder / "prefix", folder / "programs"
    for arguments in (
        ["--install", tideline_build, "--prefix", prefix, "--component", "library"],
        ["-GNinja", "-S", Path(__file__).parent, "-B", programs, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", programs],
    ):
        processes.output_of(["cmake", *map(str, arguments)], BUILD_TIMEOUT_S)
    return programs


def stale_reads(session: list[str], values: range) -> int:
    """Writes each value, and reads it back at once."""
    script = "".join(f"UPDATE latest SET n = {n}\nSELECT n FROM latest\n" for n in values)
    done = subprocess.run(session, input=script, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit("the session failed")
    reads = done.stdout.splitlines()[1::2]
    return sum(read != str(n) for n, read in zip(values, reads, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=processes.positive, default=10, help="default 10")
    parser.add_argument("--delay-ms", type=processes.positive, default=200, help="default 200")
    parser.add_argument(
        "--program", type=Path, default=processes.RELEASE_PROGRAM, help="tideline, in its build"
    )
    flags = parser.parse_args()
    processes.require(flags.program, {"cmake": "cmake", "pg_config": "libpq-dev"})
    processes.exit_on_signals()

    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        folder = Path(enter(tempfile.TemporaryDirectory(prefix="tideline-replica-")))
        programs = build(folder, flags.program.parent)
        cluster = enter(nodes.tideline_cluster(flags.program.resolve()))
        os.environ["TIDELINE_CONNECT"] = cluster.addresses
        primary = enter(postgres.primary())
        primary.query("CREATE TABLE latest AS SELECT 0 AS n")
        replica = enter(postgres.replica(primary, recovery_min_apply_delay=str(flags.delay_ms)))
        report = [str(programs / "replica_report"), replica.conninfo]
        enter(processes.running(report, folder / "report.log"))

        print(f"The replica is {flags.delay_ms} ms behind, and nobody else writes.", flush=True)
        session = [str(programs / "replica_session"), primary.conninfo, replica.conninfo]
        stale = stale_reads([*session, "--no-wait"], range(1, flags.rounds + 1))
        print(f"Without Tideline: {stale} of {flags.rounds} reads were stale.", flush=True)
        stale = stale_reads(session, range(flags.rounds + 1, 2 * flags.rounds + 1))
        print(f"With Tideline: {stale} of {flags.rounds} reads were stale.")
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
