"""The tutorial, typed block by block into one shell."""

import itertools
import re
import subprocess

from cluster import eventually
from manual import example, examples

# The shell prints no prompt into a pipe, so this statement's answer shows where a block's ends.
LAST_STATEMENT = "SHOW statement_timeout;\n"
LAST_ANSWER = re.compile(r"^ statement_timeout\n.*\(1 row\)\n\n\Z", re.M | re.S)

# These statements change nothing, and their answers follow `since`, which moves in the background.
FOLLOWS_SINCE = re.compile(r"SHOW COLLECTIONS|EXPLAIN COMPACTION|SELECT ts\(\) FROM \w+ AS OF")


def answer(shell, statements):
    shell.stdin.write(statements + LAST_STATEMENT)
    shell.stdin.flush()
    output = ""
    while not LAST_ANSWER.search(output):
        line = shell.stdout.readline()
        assert line, f"the shell ended after: {output}"
        output += line
    return comparable(LAST_ANSWER.sub("", output))


def comparable(output):
    """Without the dates, and the line under an error that says where in the pipe it was."""
    output = re.sub(r"^stdin:\d+: .*\n", "", output, flags=re.M)
    return re.sub(r"\d{4}-\d\d-\d\d [\d:.]{12}", "DATE", output).strip("\n")


def check(shell, block, following):
    if following is None or following.language != "output":
        output = answer(shell, block.text)
        assert not re.search("ERROR|WARNING|NOTICE", output), block.place
        noted = re.findall(r"-- (\d+)$", block.text, re.M)
        assert re.findall(r"^ +(\d+) \|", output, re.M) == noted, block.place
        return
    expected = comparable(following.text)
    if FOLLOWS_SINCE.match(block.text):
        eventually(lambda: answer(shell, block.text) == expected, following.place)
    assert answer(shell, block.text) == expected, following.place


def test_the_statements_answer_as_shown(binary):
    blocks = examples("docs/tutorial.md")
    assert [block.language for block in blocks[:2]] == ["sh", "sql"]
    assert {block.language for block in blocks[1:]} == {"sql", "output"}
    with subprocess.Popen(
        [binary, "dev", "--continue-on-error"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as shell:
        for block, following in itertools.zip_longest(blocks, blocks[1:]):
            if block.language == "sql":
                check(shell, block, following)


def test_it_starts_with_the_command_that_test_checkout_runs():
    assert example("docs/tutorial.md", "scripts/run") == example("README.md", "scripts/run")
