"""The examples in docs/postgres-clients.md work as they are printed."""

import re
import sys

import clients

PAGE = clients.HERE.parents[1] / "docs/postgres-clients.md"
LANGUAGES = {
    "sh": ("example.sh", lambda source, _: ["bash", "-e", source]),
    "python": ("example.py", lambda source, _: [sys.executable, source]),
    "go": ("example.go", clients.go),
    "js": ("example.js", clients.node),
    "java": ("Example.java", clients.java),
}


def test_each_example_prints_what_the_page_says(make_cluster, tmp_path):
    cluster = make_cluster(3, pg=True).start()
    page = PAGE.read_text()
    for number, address in enumerate(clients.standbys_first(cluster), 1):
        page = page.replace(f"db{number}:5432", address)
    examples = re.findall(r"```(\w+)\n(.*?)```\n\nIt prints `(.*?)`", page, re.DOTALL)
    assert len(examples) * 2 == page.count("```")
    assert {language for language, _, _ in examples} == set(LANGUAGES)
    for language, program, printed in examples:
        name, launcher = LANGUAGES[language]
        (tmp_path / name).write_text(program)
        output = clients.run(*launcher(tmp_path / name, tmp_path), cwd=tmp_path).stdout
        assert printed in output.splitlines(), program
