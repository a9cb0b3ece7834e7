"""Reads an agent's report for a pull request: its account of the work, and its warnings. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from waypost_server.reviews.markdown_text import code_block, escaped, printable
from waypost_server.tasks import untested_work
from waypost_server.tasks.marked_lines import Reply, mark_in, says_none

NO_TEST = "No test"

_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_HEADING = re.compile(r"\s*#{1,6}\s+")
_BOLD = re.compile(r"(?<![\w*`])\*\*(?=[^\s*])([^*]{1,300})(?<=\S)\*\*(?![\w*`])")
_LINK = re.compile(r"(?<![\w`\]])\[([^\[\]]{1,200})\]\(([^\s()]{1,500})\)")
_TITLE = re.compile(
    r"(?:summary|overview|changes|what(?: I)? changed(?: and why)?):?", re.IGNORECASE
)
_DOUBT = re.compile(
    r"(?:n['’]t|\bnot|\bunable)\s(?:\w+\s){0,3}(?:test|verif|check|confirm|run\b|tr[iy]|sure\b)"
    r"|\bun(?:tested|verified|sure)\b|\b(?:may|might|could|will)\s(?:break|fail)\b"
    r"|\bbe\s(?:aware|careful)\b|^note\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Account:
    markdown: str
    warnings: list[str]
    """As plain text."""


def read(report: str, most_chars: int) -> Account:
    """Returns the report cut to about that length. No warning is lost in the cut."""
    blocks: list[str] = []
    warnings: list[str] = []
    left, is_cut = most_chars, False
    for kind, text in _parts(report):
        if kind == "warning":
            warnings.append(text)
        elif not blocks and _TITLE.fullmatch(text):
            continue  # the description has its own heading
        elif len(text) <= left and not is_cut:
            left -= len(text) + 1
            blocks.append(_markdown(kind, text))
        else:
            if not is_cut:
                start = text[: max(left, 0)].rpartition(" ")[0] if kind != "code" else ""
                blocks.append(f"{_markdown(kind, start) if start else ''} […]".lstrip())
            is_cut = True
            sentences = re.split(r"(?<=[.!?])\s+", text) if kind != "code" else []
            warnings += [sentence for sentence in sentences if _DOUBT.search(sentence)]
    joined = "".join(
        ("\n" if block.startswith("- ") and before.startswith("- ") else "\n\n") + block
        for before, block in zip(["", *blocks], blocks, strict=False)
    )
    return Account(joined.strip(), warnings)


def _markdown(kind: str, text: str) -> str:
    if kind == "code":
        return code_block(text)
    # Agents link the files that they name, and those links lead nowhere here.
    text = _LINK.sub(lambda link: f"{link[1]} ({link[2]})" if "://" in link[2] else link[1], text)
    return "- " * (kind == "item") + escaped(text)


def _parts(report: str) -> Iterator[tuple[str, str]]:
    """Yields the report's blocks, with those that are labelled as warnings marked so."""
    label, is_first = None, False
    for kind, text in _blocks(report):
        if kind != "code" and (found := _label_of(text)):
            kept, warning = found
            label, is_first = None if warning else kept, True
        elif label is not None and (kind == "item" or (kind == "text" and is_first)):
            kept, warning, is_first = label, text, False
        else:
            label = None
            yield kind, text
            continue
        if re.search(r"\w", warning) and not says_none(warning):
            yield "warning", kept + warning


def _label_of(text: str) -> tuple[str, str] | None:
    """Splits a text that is labelled as a warning into what stays of the label, and the rest."""
    if not (mark := mark_in(text)):
        return None
    if mark.kind == "noTest" and mark.separator == ":" and mark.rest:
        return f"{NO_TEST}: ", mark.rest
    kept = {"warning": "", "gap": f"{mark.word}: "}.get(mark.kind)
    return None if kept is None else (kept, mark.rest)


def _blocks(report: str) -> Iterator[tuple[str, str]]:
    """Yields each paragraph (`text`), `heading`, list `item` and block of `code`."""
    kind, held = "text", list[str]()
    reply, end = Reply(printable(report)), -1
    for at, raw in enumerate(reply.lines):
        if at <= end:
            continue
        fence, bullet, heading = at in reply.fences, _BULLET.match(raw), _HEADING.match(raw)
        start = bullet or heading
        line = _BOLD.sub(r"\1", raw[start.end() if start else 0 :]).strip()
        if not fence and (reason := untested_work.reason_in(raw)):
            line = f"{NO_TEST}: {reason}"
        label = _label_of(held[0]) if held else None
        is_alone = kind == "heading" or (label and not label[1])
        if fence or start or is_alone or not line or _label_of(line):
            if held:
                yield kind, " ".join(held)
            kind, held = "item" if bullet else "heading" if heading else "text", []
        if fence:
            end = reply.fences[at]
            yield "code", "\n".join(reply.lines[at + 1 : end])
        elif line:
            held.append(line)
    if held:
        yield kind, " ".join(held)
