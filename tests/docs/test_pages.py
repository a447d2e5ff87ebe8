"""Every block of the manual is run by some test, and what its prose names exists."""

import ast
import re

from manual import PAGES, ROOT, block_with, examples

# tests/script/CMakeLists.txt replays every `console` block.
NEED_NO_TEST = ("text", "console")


def blocks_that_tests_take():
    for path in ROOT.glob("tests/*/test_*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            match call:
                case ast.Call(
                    ast.Name("example") | ast.Attribute(attr="example"),
                    [ast.Constant(page), ast.Constant(text)],
                ):
                    yield block_with(page, text)
                case ast.Call(
                    ast.Name("examples") | ast.Attribute(attr="examples"), [ast.Constant(page)]
                ):
                    yield from examples(page)


def test_every_block_is_run():
    taken = set(blocks_that_tests_take())
    idle = [
        block.place
        for page in PAGES
        for block in examples(page)
        if block not in taken and block.language not in NEED_NO_TEST
    ]
    assert not idle, "run each with manual.example(), or fence it as `text` if it is no example"


def test_commands_in_prose_have_those_flags(terminal):
    flags = {}
    for page in PAGES:
        for command, rest in re.findall(r"`tideline ([a-z-]+)(.*?)`", (ROOT / page).read_text()):
            flags.setdefault(command, set()).update(re.findall(r"--[\w-]+", rest))
    assert "--dry-run" in flags["restore"]
    for command, named in flags.items():
        assert named <= set(re.findall(r"--[\w-]+", terminal.run(f"tideline {command} --help")))


def without_go(text):
    """A call of a generic function looks like a link."""
    return re.sub(r"^```go\n.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def test_every_link_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("clients/*/README.md")]
    links = [
        (page, *link.partition("#")[::2])
        for page in pages
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", without_go(page.read_text()))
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
