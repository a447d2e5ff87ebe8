"""The examples in docs/postgres-clients.md work as they are printed."""

import re
import sys

import clients
import manual

LANGUAGES = {
    "sh": ("example.sh", lambda source, _: ["bash", "-e", source]),
    "python": ("example.py", lambda source, _: [sys.executable, source]),
    "go": ("example.go", clients.go),
    "js": ("example.js", clients.node),
    "java": ("Example.java", clients.java),
}


def test_each_example_prints_what_the_page_says(make_cluster, terminal, tmp_path):
    cluster = make_cluster(3, pg=True).start()
    for number, address in enumerate(clients.followers_first(cluster), 1):
        terminal.addresses[f"db{number}:5432"] = address
    examples = manual.examples("docs/postgres-clients.md")
    assert {example.language for example in examples} == set(LANGUAGES)
    for example in examples:
        name, launcher = LANGUAGES[example.language]
        (tmp_path / name).write_text(terminal.localize(example.text))
        output = clients.run(*launcher(tmp_path / name, tmp_path), cwd=tmp_path).stdout
        printed = re.match("It prints `(.*?)`", example.after)[1]
        assert printed in output.splitlines(), example.text
