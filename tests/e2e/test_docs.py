"""The examples in the README and the protocol's page work as they are printed."""

import pathlib
import re
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL).group(1)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def test_the_readme(binary):
    output = run(binary, "dev", "--nodes", "3", "-c", example("README.md", "sql"))
    assert re.search(r"orders +\| named +\| backup", output)


def test_the_python_client(node):
    program = example("docs/protocol.md", "python").replace("6880", node.address.split(":")[1])
    assert re.fullmatch(r"None 1 \d{13}\n", run(sys.executable, "-c", program))


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (page, *link.partition("#")[::2])
        for page in pages
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text())
    ]
    assert len(links) > 30
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name}: {path}"
        if not anchor:
            continue
        headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in anchors, f"{page.name}: {path}#{anchor}"
