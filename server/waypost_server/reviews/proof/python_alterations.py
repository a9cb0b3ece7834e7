"""Alters a value for a mutant of Python code. This file is copied beside the log, and runs there.

So it uses no syntax newer than 3.7.
"""

from __future__ import annotations

import builtins
import copy
import dataclasses
import datetime
import enum
import os
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any

_LOG = str(Path(__file__).with_name("hits"))
_MAX_DEPTH = 3
# Tests may replace these.
_open, _write, _close = os.open, os.write, os.close
_has_logged = False


def altered(value: Any, depth: int = 0) -> Any:
    """Returns another value of the same type and size, or the same one if it knows of none."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float, Decimal, Fraction):
        return value - 1 if value < 0 else value + 1
    if kind is str:
        text = "".join(map(_next_character, value))
        return value if text == value else text
    if kind is bytes:
        return bytes(byte ^ 1 for byte in value)
    if kind in (datetime.date, datetime.datetime, datetime.timedelta):
        return value + datetime.timedelta(days=1)
    if isinstance(value, PurePath) and value.name:
        return value.with_name(f"{value.name}x")
    if isinstance(value, enum.Enum):
        return next((member for member in kind if member is not value), value)
    if hasattr(kind, "__neg__") and not dataclasses.is_dataclass(kind):
        with suppress(Exception):  # an array, a quantity or a formula
            return value + 1
    return _with_altered_parts(value, depth + 1) if depth <= _MAX_DEPTH else value


def _with_altered_parts(value: Any, depth: int) -> Any:
    kind = type(value)
    if dataclasses.is_dataclass(kind) and hasattr(value, "__dict__"):
        fields = altered(vars(value), depth)
        if fields is not vars(value):
            value = copy.copy(value)
            vars(value).update(fields)
        return value
    if kind not in (list, tuple, set, frozenset, dict):
        return value
    old = list(value.values() if kind is dict else value)
    new = [altered(each, depth) for each in old]
    if all(new[at] is each for at, each in enumerate(old)):
        if len(old) < 2 or kind not in (list, tuple):
            return value
        new.reverse()
    return {key: new[at] for at, key in enumerate(value)} if kind is dict else kind(new)


def _next_character(character: str) -> str:
    wrapped = {"9": "0", "z": "a", "Z": "A"}.get(character)
    return wrapped or (chr(ord(character) + 1) if character.isalnum() else character)


def _alter(value: Any) -> Any:
    """Returns a mutant's value, and logs that it differs."""
    global _has_logged
    new = altered(value)
    if new is not value and not _has_logged:
        _has_logged, log = True, _open(_LOG, os.O_WRONLY | os.O_APPEND)
        _write(log, b"altered\t\n")
        _close(log)
    return new


if __name__ == "waypost":
    vars(builtins)["__waypost_alter__"] = _alter
