"""The examples for someone who uses a cluster."""

import re
import shlex
import sys

from cluster import eventually
from manual import ROOT, example


def test_the_readme(terminal):
    statements = shlex.quote(example("README.md", "CREATE HOLD"))
    output = terminal.run(f"tideline dev --nodes 3 -c {statements}")
    assert re.search(r"orders +\| named +\| backup", output)
    assert re.search(r"^ backup +\|", output, re.M)


def test_the_python_client(node, terminal):
    program = example("docs/protocol.md", "import").replace("6880", node.address.split(":")[1])
    output = terminal.run(f"{sys.executable} -c {shlex.quote(program)}")
    assert re.fullmatch(r"None 1 \d{13}\n", output)


def test_a_script_with_a_mistake(terminal):
    output = terminal.run(example("docs/shell.md", "tideline dev"), status=1)
    assert output == example("docs/shell.md", "ERROR")


def test_psql_finds_the_leader(make_cluster, terminal):
    cluster = make_cluster(pg=True).start()
    for number, node in enumerate([*cluster.followers(), cluster.leader()], 1):
        terminal.addresses[f"db{number}:5432"] = node.pg_address
    terminal.environment["PSQLRC"] = "/dev/null"
    output = terminal.run(example("docs/postgres.md", "psql"))
    assert re.search(rf"{cluster.leader().address} +\| leader", output)


def test_the_export_to_clickhouse(node, terminal):
    with node.connect() as client:
        client.call("hello", {"application": "backup"})
        client.sql("CREATE COLLECTION a", *(f"CREATE HOLD {h} ON (a) AT EARLIEST" for h in "gh"))
        eventually(lambda: len(client.sql("SELECT name FROM history.holds")) == 2)
    terminal.environment["TIDELINE_CONNECT"] = node.address
    assert terminal.run(example("docs/history.md", "clickhouse")) == "backup\t2\n"


def test_the_columns_of_each_show(node):
    page = (ROOT / "docs/statements.md").read_text()
    shows = re.findall(r"^\| `(SHOW [A-Z ]+)` \| `(.*?)`", page, re.M)
    assert shows
    with node.connect() as client:
        for statement, columns in shows:
            assert client.call("sql", statement)["columns"] == columns.split(", ")
