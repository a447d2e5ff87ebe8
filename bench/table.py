"""Measures Tideline against its goals, beside Redis, PostgreSQL and etcd, and prints a table.

It exits with 1 if a row failed: a call was refused or lost, or a timestamp was out of order. A goal
that is missed is no failure."""

import argparse
import dataclasses
import sys
import time
from collections.abc import Callable
from pathlib import Path

import processes
import report
import row_baseline
import row_clients
import row_isolation
import row_leaders
import row_memory
import row_postgres
import row_rates
import row_soak
import row_stalls
import row_strict
import row_zones
from connection import Refused
from figures import Plan, Row
from processes import Failed, positive

ROWS: dict[str, Callable[[Plan], Row]] = {
    "pipelined": row_rates.pipelined,
    "merged": row_rates.merged,
    "clients": row_clients.measure,
    "unpipelined": row_rates.unpipelined,
    "roundtrip": row_rates.round_trip,
    "zones": row_zones.latency,
    "offload": row_zones.offload,
    "holds": row_rates.holds,
    "logged": row_rates.logged,
    "tracked": row_rates.tracked,
    "advance": row_rates.advance,
    "postgres": row_postgres.measure,
    "failover": row_leaders.failover,
    "transfer": row_leaders.transfer,
    "strict": row_strict.leader_changes,
    "writers": row_strict.writers,
    "soak": row_soak.measure,
    "idle": row_memory.idle,
    "million": row_memory.million,
    "stalls": row_stalls.measure,
    "isolation": row_isolation.measure,
}
PACKAGES = {
    "redis-server": "redis-server",
    "redis-cli": "redis-tools",
    "etcd": "etcd-server",
    "go": "golang-go",
    "psql": "postgresql-client",
}


def row_names(text: str) -> list[str]:
    for name in text.split(","):
        if name not in ROWS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(ROWS)}")
    return list(dict.fromkeys(text.split(",")))


def counts(text: str) -> list[int]:
    return [positive(count) for count in text.split(",")]


def output_file(text: str) -> Path:
    """Checked now, and not after a quarter of an hour."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
    return path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--rows", type=row_names, default=list(ROWS), metavar="A,B", help=", ".join(ROWS))
    for flag, usual, meaning in [
        ("--runs", 5, "of each contender"),
        ("--seconds", 2, "in a run"),
        ("--kills", 7, "of each leader in the rows failover and strict"),
        ("--soak-seconds", 600, "the length of the row soak"),
        ("--collections", 1_000_000, "in the rows million and stalls"),
        ("--clients", 2000, "in the row offload"),
    ]:
        add(flag, type=positive, default=usual, metavar="N", help=f"{meaning} (default {usual})")
    add(
        "--postgres-clients",
        type=counts,
        default="1,2,4,16,64",
        metavar="A,B",
        help="the client counts among which to find PostgreSQL's best (default %(default)s)",
    )
    add("--json", type=output_file, metavar="FILE", help="write every run's figures here")
    add("--plot", type=output_file, metavar="FILE", help="draw each figure beside its goal, as SVG")
    add(
        "--program",
        type=lambda text: Path(text).resolve(),
        default=processes.RELEASE_PROGRAM,
        metavar="FILE",
        help="the tideline to run, with counting-server, delay-relay and redis-load beside it",
    )
    add(
        "--baseline",
        type=lambda text: Path(text).resolve(),
        metavar="FILE",
        help="another build of tideline, which one more row compares with on a leader",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    plan = Plan(**{key.name: getattr(arguments, key.name) for key in dataclasses.fields(Plan)})
    processes.require(plan.program, PACKAGES)
    processes.exit_on_signals()
    rows: dict[str, Row] = {}
    failures: dict[str, str] = {}
    chosen = {name: ROWS[name] for name in arguments.rows}
    if plan.baseline is not None:
        chosen["baseline"] = row_baseline.measure
    for name, measure in chosen.items():
        print(name, file=sys.stderr)
        started = time.monotonic()
        try:
            rows[name] = measure(plan)
            print(f"  took {time.monotonic() - started:.0f} s", file=sys.stderr)
        except (Failed, Refused, OSError) as error:
            failures[name] = str(error)
            print(f"  FAILED: {error}", file=sys.stderr)
        if arguments.json:
            arguments.json.write_text(report.as_json(plan, rows, failures))
    print(report.markdown(plan, rows, failures), flush=True)
    if arguments.plot:
        import plot  # matplotlib takes a second to load

        plot.draw(rows, arguments.plot)
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
