"""The code blocks of the README and docs/, so that a test runs what the page says.

tests/docs/test_pages.py finds the calls of `example` and `examples` in the tests' source, so
their arguments must be literals."""

import dataclasses
import functools
import pathlib

from markdown_it import MarkdownIt

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


@dataclasses.dataclass(frozen=True)
class Block:
    place: str
    language: str  # empty if it is indented, or its fence names none
    text: str
    after: str  # the rest of the page


@functools.cache
def examples(page):
    """Every block of the page."""
    source = (ROOT / page).read_text()
    lines = source.split("\n")
    return [
        Block(
            f"{page}:{token.map[0] + 1}",
            token.info,
            token.content,
            "\n".join(lines[token.map[1] :]).lstrip(),
        )
        for token in MarkdownIt().parse(source)
        if token.type in ("fence", "code_block")
    ]


def block_with(page, text):
    found = [block for block in examples(page) if text in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} contain {text!r}"
    return found[0]


def example(page, text):
    """The one block of the page that contains the text."""
    return block_with(page, text).text
