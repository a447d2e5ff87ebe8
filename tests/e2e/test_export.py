"""Real ClickHouse reads back what `tideline sql --format rowbinary` writes."""

import json
import pathlib
import subprocess
import sys

import pexpect
import pytest
from chronicle import BRISK, await_rows, named
from compaction import define, refused
from web import AWKWARD, quoted

ROOT = pathlib.Path(__file__).resolve().parents[2]
SETTINGS = "output_format_json_quote_64bit_integers = 0, session_timezone = 'UTC'"

pytestmark = pytest.mark.xdist_group("clickhouse")


@pytest.fixture(scope="module")
def clickhouse():
    """Runs queries in a process of its own, since ClickHouse starts threads and takes signals."""
    assert (ROOT / "build/chdb").exists(), "chdb is missing: run scripts/test"
    program = "import chdb, json, sys\nfor line in sys.stdin:\n"
    program += " print(json.dumps(json.loads(chdb.query(line, 'JSON').bytes())), flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT / "build/chdb", **pipes) as run:

        def query(path, columns="*"):
            source = f"file('{path}', RowBinaryWithNamesAndTypes)"
            print(f"SELECT {columns} FROM {source} SETTINGS {SETTINGS}", file=run.stdin, flush=True)
            result = json.loads(run.stdout.readline())
            return {column["name"]: column["type"] for column in result["meta"]}, result["data"]

        yield query


@pytest.fixture
def node(make_cluster):
    return make_cluster(1, BRISK).start().nodes[0]


@pytest.fixture
def command(binary, node):
    return [str(binary), "sql", "--connect", node.address, "--format", "rowbinary", "-c"]


@pytest.fixture
def export(command, tmp_path):
    def run(statement):
        path = tmp_path / f"export{len(list(tmp_path.iterdir()))}.bin"
        with path.open("wb") as file:
            subprocess.run([*command, statement], stdout=file, check=True, timeout=60)
        return path

    return run


def test_the_three_tables(node, export, clickhouse):
    with named(node, AWKWARD) as client:
        define(client)
        client.sql(
            f"CREATE COLLECTION {quoted(AWKWARD)} (TIME DOMAIN d)",
            f"CREATE HOLD open ON (a, {quoted(AWKWARD)}) NOWAIT",
            "CREATE HOLD gone ON (a) (TTL '1h') NOWAIT",
            "DROP HOLD gone",
            "CLOSE COLLECTION witness",
        )
        with refused("timeout"):
            client.call("read", ["a"], {"timeout_ms": 150})
        await_rows(client, "waits", "outcome = 'timeout'")
        at = await_rows(client, "frontiers", "upper IS NULL")[0]["at"]
        await_rows(client, "frontiers", f"at > '{at}'")
        for statement in (
            f"SELECT * FROM history.frontiers WHERE at <= '{at}'",
            "SELECT * FROM history.waits",
            "SELECT count(*) FROM history.waits",
            "SELECT holder.role, holder.application FROM history.holds",
            "SELECT * FROM history.holds",
        ):
            types, found = clickhouse(export(statement))
            assert found == client.sql(statement) != []
    assert [" ".join(types[name].split()) for name in ("collections", "holder")] == [
        "Array(String)",
        "Tuple(role Nullable(String), application Nullable(String), address Nullable(String))",
    ]
    assert types["expires_at"] == "DateTime64(3, 'UTC')"
    assert types["released_at"] == "Nullable(DateTime64(3, 'UTC'))"
    assert clickhouse(export("SELECT * FROM history.holds WHERE name = 'none'")) == (types, [])


@pytest.mark.parametrize("precision", [3, 6, 9])
def test_timestamps_keep_every_tick(node, export, clickhouse, precision):
    second = 10**precision
    # Before 1970; the last tick before it; and 01:30 twice, as New York's clocks go back.
    ticks = [-14182940 * second + 123, -1, 1730611800 * second + 1, 1730615400 * second + 1]
    unit = {3: "Milli", 6: "Micro", 9: "Nano"}[precision]
    kinds = {
        f"TIMESTAMP({precision})": f"DateTime64({precision})",
        f"TIMESTAMP({precision}) WITH TIME ZONE": f"DateTime64({precision}, 'UTC')",
        **{
            f"DateTime64({precision}{zone})": f"DateTime64({precision}{zone})"
            for zone in ("", ", 'America/New_York'", ", 'Asia/Kolkata'")
        },
    }
    with node.connect() as client:
        for number, (ours, theirs) in enumerate(kinds.items()):
            client.sql(f"CREATE TIME DOMAIN d{number} (TYPE {ours})")
            for i, tick in enumerate(ticks):
                options = f"SINCE {tick}, UPPER {tick + 1}, RETAIN HISTORY FOREVER"
                client.sql(f"CREATE COLLECTION c{number}_{i} (TIME DOMAIN d{number}, {options})")
            client.sql(f"CLOSE COLLECTION c{number}_0")
            path = export(f"SHOW COLLECTIONS LIKE 'c{number}%'")
            counted = [f"toUnixTimestamp64{unit}({end}_time)" for end in ("since", "upper")]
            types, found = clickhouse(path, ", ".join(["since_time", "closed", *counted]))
            assert types["since_time"] == f"Nullable({theirs})"
            wanted = [[False, tick, tick + 1] for tick in ticks]
            wanted[0] = [True, ticks[0], None]
            assert [list(row.values())[1:] for row in found] == wanted
        mixed = "SHOW COLLECTIONS"
        types, found = clickhouse(export(mixed))
        assert (types["since_time"], found) == ("Nullable(String)", client.sql(mixed))


def test_a_terminal_and_a_second_table_are_refused(command):
    said, status = pexpect.run(" ".join([*command, "'SELECT ts()'"]), withexitstatus=True)
    assert status == 2 and b"not for a terminal; send it to a file or a pipe" in said
    done = subprocess.run([*command, "SELECT ts(); SHOW HOLDS"], capture_output=True, timeout=60)
    assert done.returncode == 1 and b"holds one table" in done.stderr
