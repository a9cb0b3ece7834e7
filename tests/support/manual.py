"""The manual's pages, read as a Markdown renderer reads them."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page, *languages):
    """The language and text of each code block in one of those."""
    fences = (token for token in _tokens(page) if token.type == "fence")
    return [(fence.info, fence.content) for fence in fences if fence.info in languages]


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in targets if target]


def anchors(page):
    """As GitHub makes them."""
    tokens, seen = _tokens(page), Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in tokens[index + 1].children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1
