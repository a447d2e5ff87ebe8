"""PostgreSQL's own programs: psql and pgbench."""

import re
import signal

import clients
import pexpect
import pytest

PSQL = ("psql", "--quiet", "--no-align", "--tuples-only")


def test_a_psql_session(pg_cluster):
    # psql puts a variable into the text: it has no parameters before version 16.
    reads = [f"\\set t {ts}\nSELECT ts() FROM orders AS OF :t;" for ts in range(10, 17)]
    script = [
        "SET timeline = team;",
        "\\set ON_ERROR_ROLLBACK on",  # savepoints
        "BEGIN;",
        "SELECT ts() FROM orders;",
        "SELECT finalize(26, 'steps') \\gset",
        "SELECT ts() FROM orders;",
        "COMMIT;",
        "SELECT ts() FROM orders;",
        *reads,
        "SELECT ts() FROM orders AS OF 7;",
        "\\echo :LAST_ERROR_SQLSTATE",
        "SELECT 1 \\; SELECT 2;",
        "SELECT ts() FORM orders;",
        "CREATE TIMELINE IF NOT EXISTS team;",
    ]
    done = clients.run(*PSQL, clients.url_of(pg_cluster), input="\n".join(script))
    rows = [f"{ts}|steps|{ts}|t" for ts in (25, 25, 26, *range(10, 17))]
    assert done.stdout.splitlines() == [*rows, "72000", "1", "2"]
    assert done.stderr.count("ERROR:") == 2
    assert "LINE 1: SELECT ts() FORM orders;\n" + " " * 20 + "^" in done.stderr
    assert re.search("NOTICE: .*already exists", done.stderr)


def test_psql_is_pointed_from_the_catalog_to_show(pg_cluster):
    url = clients.url_of(pg_cluster)
    for command in ("\\d", "\\d orders", "\\dt", "\\l", "\\du", "\\dn", "\\df"):
        done = clients.run(*PSQL, url, "--command", command, status=1)
        assert "SHOW COLLECTIONS" in done.stderr, command


def test_psql_streams_a_subscription_until_interrupted(pg_cluster):
    with pexpect.spawn(
        "psql", [clients.url_of(pg_cluster)], env=clients.ENVIRONMENT, timeout=clients.DEADLINE_S
    ) as psql:
        psql.sendline("SUBSCRIBE TO orders;")
        psql.expect("orders\tsteps\t10\t31\t")
        with pg_cluster.connect() as connection:
            connection.sql("ADVANCE COLLECTION orders TO 40")
        psql.expect("orders\tsteps\t10\t40\t")
        psql.kill(signal.SIGINT)
        psql.expect("ERROR: .*cancelled")
        psql.sendline("SELECT ts('team');")
        psql.expect(r"25 \| steps")


# An expression that divides by zero fails the run.
PGBENCH_SCRIPT = r"""
SET timeline = team;
BEGIN;
SELECT ts() FROM orders \gset
\set checked 1 / CASE WHEN :ts = 25 THEN 1 ELSE 0 END
COMMIT;
\set t random(:lowest, :lowest + 2)
SELECT ts() FROM orders AS OF :t \gset
\set checked 1 / CASE WHEN :ts = :t THEN 1 ELSE 0 END
"""
PGBENCH_PIPELINE = r"""
\startpipeline
SELECT next_ts(1, 'mz_system');
SELECT ts() FROM orders AS OF :lowest;
\endpipeline
"""


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_pgbench(pg_cluster, mode):
    script = PGBENCH_SCRIPT + (PGBENCH_PIPELINE if mode != "simple" else "")
    pgbench = ["pgbench", "--no-vacuum", "--protocol", mode, "--client=4", "--file=-"]
    pgbench.append(clients.url_of(pg_cluster))

    def passes():
        done = clients.run(*pgbench, "--transactions=10", "--define=lowest=10", input=script)
        assert "actually processed: 40/40" in done.stdout

    passes()
    refused = clients.run(*pgbench, "--define=lowest=1", input=script, status=2)
    assert "is compacted past" in refused.stderr
    pg_cluster.leader().kill()
    passes()
