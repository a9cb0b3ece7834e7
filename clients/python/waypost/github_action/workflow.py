"""Writes to the job's log, annotations, outputs and summary. No text is read there as a command."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from waypost.cli.terminal import without_control_characters

MAX_ANNOTATION_LENGTH = 4000


def annotate(
    level: Literal["error", "warning", "notice"], message: str, **properties: str | int | None
) -> None:
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    head = f"{level} {listed}".rstrip()
    print(f"::{head}::{_escaped(message[:MAX_ANNOTATION_LENGTH])}", flush=True)


@contextmanager
def commands_off() -> Iterator[None]:
    """Has the runner take whatever is printed meanwhile as text."""
    word = secrets.token_hex()
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{word}::", flush=True)


def log(text: str) -> None:
    with commands_off():
        print(without_control_characters(text))


def set_output(name: str, line: str) -> None:
    _append("GITHUB_OUTPUT", f"{name}={line}\n")


def add_to_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", f"{markdown.rstrip()}\n\n")


def fenced(text: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}text\n{text}\n{fence}"


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)


def _escaped(text: str) -> str:
    return without_control_characters(text).replace("%", "%25").replace("\n", "%0A")
