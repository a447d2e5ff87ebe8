#!/usr/bin/env python3
"""Compares next_ts() on three Tideline nodes with an oracle in one row of a durable PostgreSQL.

The same pgbench drives both, with a prepared statement and no pipelining. Runs take turns, so that
a change in the machine's load falls on both.
"""

import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

import postgres
import processes

TIDELINE_CLIENTS = 64
SLACK_S = 60
CLOCK_NS = "(date_part('epoch', clock_timestamp()) * 1e9)::bigint"
POSTGRES_SETUP = "CREATE TABLE oracle (w bigint NOT NULL); INSERT INTO oracle VALUES (0)"
POSTGRES_CALL = f"UPDATE oracle SET w = greatest(w + 1, {CLOCK_NS}) RETURNING w"
TIDELINE_SETUP = "CREATE TIME DOMAIN bench_ns (TYPE TIMESTAMP(9))"
TIDELINE_CALL = "SELECT next_ts()"


@dataclass
class Load:
    name: str
    conninfo: str
    statement: str
    clients: int
    rates: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.rates)


def pgbench(load: Load, folder: Path, seconds: int) -> float:
    """Calls per second. Exits if a client was aborted, a call failed, or none was answered."""
    script = folder / "script.sql"
    postgres.write_secret(script, load.statement)
    flags = ["--no-vacuum", "--protocol=prepared", f"--file={script}", f"--time={seconds}"]
    command = postgres.unprivileged("pgbench", *flags, f"--client={load.clients}", load.conninfo)
    output = processes.output_of(command, seconds + SLACK_S)
    rate = re.search(r"^tps = ([\d.]+)", output, re.MULTILINE)
    if "number of failed transactions: 0 " not in output or not rate or float(rate[1]) == 0:
        sys.exit(f"{load.name}: pgbench did not report a run without failures:\n{output}")
    return float(rate[1])


def leader_conninfo(cluster: processes.Cluster) -> str:
    hosts = ",".join(processes.HOST for _ in cluster.pg_ports)
    ports = ",".join(str(port) for port in cluster.pg_ports)
    return (
        f"host={hosts} port={ports} sslmode=disable target_session_attrs=primary"
        " user=bench dbname=tideline options='-c timeline=bench_ns'"
    )


def report(theirs: list[Load], ours: Load) -> None:
    print(f"pgbench, prepared statements, {len(ours.rates)} runs each, no failed transaction")
    print(f"{'calls per second':<28}{'clients':>8}{'median':>12}{'lowest':>12}{'highest':>12}")
    for load in [*theirs, ours]:
        print(
            f"{load.name:<28}{load.clients:>8}"
            f"{load.median:>12,.0f}{min(load.rates):>12,.0f}{max(load.rates):>12,.0f}"
        )
    best = max(theirs, key=lambda load: load.median)
    ratios = [rate / peer for rate, peer in zip(ours.rates, best.rates)]
    print(
        f"Tideline / PostgreSQL's best: {ours.median / best.median:.2f}"
        f" (run by run, {min(ratios):.2f} to {max(ratios):.2f})"
    )


def main() -> None:
    parser = processes.comparison_parser(__doc__)
    parser.add_argument(
        "--postgres-clients",
        type=processes.positive,
        nargs="+",
        default=[1, 2, 4, 16, 64],
        metavar="N",
        help="the client counts at which to try PostgreSQL (default: 1 2 4 16 64)",
    )
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    processes.require(program, {})

    with (
        postgres.primary() as server,
        processes.tideline_cluster(program, pg=True) as cluster,
        postgres.private_folder() as folder,
    ):
        server.query(POSTGRES_SETUP)
        setup = [str(program), "sql", "--connect", cluster.addresses, "-c", TIDELINE_SETUP]
        processes.output_of(setup, SLACK_S)
        theirs = [
            Load("PostgreSQL, one row", server.conninfo, POSTGRES_CALL, clients)
            for clients in arguments.postgres_clients
        ]
        ours = Load("Tideline, 3 nodes", leader_conninfo(cluster), TIDELINE_CALL, TIDELINE_CLIENTS)
        loads = [*theirs, ours]
        for number in range(1, arguments.runs + 1):
            for load in theirs:
                # So that no run pays for the dead versions of the row that an earlier one left.
                server.query("VACUUM FULL oracle")
                load.rates.append(pgbench(load, folder, arguments.seconds))
            ours.rates.append(pgbench(ours, folder, arguments.seconds))
            rates = ", ".join(f"{load.rates[-1]:,.0f}" for load in loads)
            print(f"run {number} of {arguments.runs}: {rates}", file=sys.stderr)
    report(theirs, ours)


if __name__ == "__main__":
    main()
