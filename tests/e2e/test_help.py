"""The shell's help, against what the parser says that it takes."""

import re
import subprocess

import pytest
from rpc import PATIENCE_S, Connection, RpcError

# The parser goes on from each of these to a choice of keywords.
BEGINNINGS = [
    "",
    "SELECT",
    "SHOW",
    "CREATE",
    "ALTER",
    "ALTER CLUSTER",
    "DROP",
    "ADVANCE",
    "EXPLAIN",
    "GRANT",
]
# Syntax errors do not offer these.
UNLISTED = ["START TRANSACTION", "END", "ABORT", "BACKUP", "EXPLAIN ANALYZE", "ALTER CLUSTER"]


def keywords_after(connection, beginning):
    with pytest.raises(RpcError) as refusal:
        connection.result(connection.send("sql", f"{beginning} ?"))
    choices = re.split(", | or ", re.search("expected (.*), found", refusal.value.message)[1])
    return [choice for choice in choices if re.fullmatch(r"[A-Z ]+|\w+_\w+", choice)]


def test_help_lists_every_statement(binary, node):
    shown = subprocess.run(
        [binary, "sql", "--connect", node.address],
        input="\\?\n",
        text=True,
        check=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=PATIENCE_S,
    ).stdout
    forms = re.findall(r"(?:^  |; +)\[?([A-Z][^;]*)(?=;)", shown, re.MULTILINE)
    wanted = [("", start) for start in UNLISTED]
    with Connection(node.address) as connection:
        for beginning in BEGINNINGS:
            keywords = keywords_after(connection, beginning)
            assert keywords, beginning
            wanted += [(beginning, keyword) for keyword in keywords]
    assert ("ALTER CLUSTER", "TRANSFER LEADER") in wanted
    # SHOW takes what SET does, and its line says only "setting".
    wanted = [("SET" if b == "SHOW" and word.islower() else b, word) for b, word in wanted]
    missing = [
        (beginning, word)
        for beginning, word in wanted
        if not any(re.match(rf"(?s){beginning and beginning + '.*'}\b{word}\b", f) for f in forms)
    ]
    assert not missing
