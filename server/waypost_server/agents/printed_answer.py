"""Finds a model's answer in all that a CLI prints around it. Pure."""

import json
import re
from collections.abc import Collection, Iterator

MAX_BROKEN_OBJECTS = 200
ECHO_CHARS = 60
"""This much of a request's opening shows that it is being repeated."""

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_OPENING = re.compile(r'<think>|\{\s*"(\w*)')


def without_escapes(text: str) -> str:
    """Returns the text without a terminal's colours, titles and cursor movements."""
    return _ESCAPES.sub("", text)


def answer_in(output: str, request: str, fields: Collection[str]) -> str:
    """Returns the JSON object that has one of these fields, and is not an echo of the request.

    Where there is not just one, the result is text that the caller will refuse: a guess could
    pick an object that the model only quotes from the work. It is empty if nothing was answered.
    """
    text, asked = without_escapes(output), _squeezed(request)
    last_line = re.compile(re.escape(request.strip().rpartition("\n")[2]) + r"\s*?$", re.MULTILINE)
    *echoes, rest = last_line.split(text)
    # The work can hold that line too, so as to make an echo that is cut short look whole.
    if len(echoes) >= len(last_line.findall(request)):
        text, echoes = rest, []
    found = list(dict.fromkeys(_objects(text, fields)))
    if echoes or asked[:ECHO_CHARS] in _squeezed(text):
        return "\n".join(each for each in found if _squeezed(each) not in asked)
    return "\n".join(found) or text.partition("{")[0].strip()


def _objects(text: str, fields: Collection[str]) -> Iterator[str]:
    """Yields the outermost objects that have one of the fields. A broken one takes all the rest."""
    position, broken, decoder = 0, 0, json.JSONDecoder()
    while opening := _OPENING.search(text, position):
        start, position = opening.span()
        if opening[0] == "<think>":
            if (position := text.find("</think>", position)) < 0:
                return
            continue
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            broken += 1
            if opening[1] in fields or broken > MAX_BROKEN_OBJECTS:
                yield text[start:].strip()
                return
            continue
        if any(field in value for field in fields):
            yield text[start:position]


def _squeezed(text: str) -> str:
    return "".join(text.split())
