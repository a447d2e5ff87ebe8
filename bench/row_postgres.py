"""next_ts() beside an oracle in one row of a durable PostgreSQL, both driven by pgbench."""

import re
from pathlib import Path

import postgres
from figures import Line, Plan, Row, take_turns
from nodes import CREATE_DOMAIN, DOMAIN, Cluster, tideline_cluster
from processes import HOST, SLACK_S, Failed, output_of

# pgbench's time runs while it connects, which on a busy machine can take all of a short run.
CONNECT_S = 16
TIDELINE_CLIENTS = 64
TIDELINE_CALL = "SELECT next_ts()"
CLOCK_NS = "(date_part('epoch', clock_timestamp()) * 1e9)::bigint"
POSTGRES_SETUP = "CREATE TABLE oracle (w bigint NOT NULL); INSERT INTO oracle VALUES (0)"
POSTGRES_CALL = f"UPDATE oracle SET w = greatest(w + 1, {CLOCK_NS}) RETURNING w"


def pgbench(folder: Path, conninfo: str, statement: str, clients: int, seconds: int) -> float:
    """Calls per second. Fails if a client was aborted, a call failed, or none was answered."""
    script = folder / "script.sql"
    postgres.write_secret(script, statement)
    flags = ["--no-vacuum", "--protocol=prepared", f"--file={script}", f"--time={seconds}"]
    command = postgres.unprivileged("pgbench", *flags, f"--client={clients}", conninfo)
    output = output_of(command, seconds + SLACK_S)
    if "transactions actually processed: 0\n" in output and seconds < CONNECT_S:
        return pgbench(folder, conninfo, statement, clients, 2 * seconds)
    rate = re.search(r"^tps = ([\d.]+)", output, re.MULTILINE)
    if "number of failed transactions: 0 " not in output or not rate or float(rate[1]) == 0:
        raise Failed(f"pgbench did not report a run of {statement} without failures:\n{output}")
    return float(rate[1])


def leader_conninfo(cluster: Cluster) -> str:
    hosts = ",".join(HOST for _ in cluster.pg_ports)
    ports = ",".join(str(port) for port in cluster.pg_ports)
    return (
        f"host={hosts} port={ports} sslmode=disable target_session_attrs=primary"
        f" user=bench dbname=tideline options='-c timeline={DOMAIN}'"
    )


def measure(plan: Plan) -> Row:
    with (
        postgres.primary() as server,
        tideline_cluster(plan.program, pg=True) as cluster,
        postgres.private_folder() as folder,
    ):
        server.query(POSTGRES_SETUP)
        cluster.call("sql", CREATE_DOMAIN)

        def updates(clients: int) -> float:
            # So that no run pays for the dead versions of the row that an earlier one left.
            server.query("VACUUM FULL oracle")
            return pgbench(folder, server.conninfo, POSTGRES_CALL, clients, plan.seconds)

        def calls() -> float:
            conninfo = leader_conninfo(cluster)
            return pgbench(folder, conninfo, TIDELINE_CALL, TIDELINE_CLIENTS, plan.seconds)

        trials = {clients: updates(clients) for clients in plan.postgres_clients}
        best = max(trials, key=lambda clients: trials[clients])
        contenders = {f"`{TIDELINE_CALL}`": calls, "PostgreSQL": lambda: updates(best)}
        ours, peer = take_turns(plan.runs, "a second", contenders)
    return Row(
        [Line(ours, peer)],
        f"pgbench drives both with a prepared statement, and Tideline from {TIDELINE_CLIENTS}"
        f" clients. One PostgreSQL at its defaults runs `{POSTGRES_CALL}` from {best}, its best in"
        f" a trial of {', '.join(map(str, trials))}.",
        {"trials": trials},
    )
