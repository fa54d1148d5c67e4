"""The manual's pages and examples, so that tests run what users copy."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def example(page, heading):
    """The first block of code under a heading."""
    text = (DOCS / page).read_text().partition(f"# {heading}\n")[2]
    return re.search(r"```[\w-]*\n(.*?)```", text, re.DOTALL)[1]


def tokens(page):
    """Blocks and what is inside them, in order, read as GitHub reads them."""
    for token in MarkdownIt().enable("table").parse(page.read_text()):
        yield token
        yield from token.children or ()


def blocks(page, *languages):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info in languages]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]
