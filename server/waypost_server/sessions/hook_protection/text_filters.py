"""Works out what the usual short `jq`, `sed` and inline programs make of a text. Pure.

Each returns None for a program that it does not follow.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from waypost_server.sessions.hook_protection.forecast import MAX_CHARS, Text

_KEY = re.compile(r'\.(\w+)|\.?\["([^"]*)"\]|\."([^"]*)"|\[(-?\d{1,9})\]')
_PATH = rf"(?:{_KEY.pattern.replace('(', '(?:')})+"
_ASSIGNMENT = re.compile(rf"(\.|{_PATH})\s*(=|\|=|\+=?)(.+)", re.DOTALL)
_DELETION = re.compile(rf"del\(\s*({_PATH}(?:\s*,\s*{_PATH})*)\s*\)")
_STRING = r'"(?:[^"\\]|\\.)*+"'
_STAGE = re.compile(rf'(?:{_STRING}|\|=|[^|"])++')
_BARE_KEY = re.compile(rf"({_STRING})|\b([A-Za-z_]\w*+)(?=\s*:)")

_SED_COMMAND = re.compile(
    r"[\s;]*+(?:s([/|#,@])(?P<old>[\w \"':.-]++)\1(?P<new>[\w \"':.,-]*+)\1(?P<every>g?)"
    r"|/(?:\.\*)?(?P<deleted>[\w \"':-]++)(?:\.\*)?/d)[\s;]*+"
)

_SETS_TRUE = re.compile(r"""\b(disableAllHooks|allowManagedHooksOnly)['"\]]*\s*[:=]\s*[Tt]rue""")
_DROPS_HOOKS = re.compile(
    r"""(?:\.pop\(['"]hooks['"][^)\n]{0,9}\)|\bdel(?:ete)? \w+(?:\[['"]hooks['"]\]|\.hooks))"""
    r"\s*(?:;|\n|\Z)"
)


def jq(program: str, text: str) -> Text:
    """Follows a pipe of assignments and deletions."""
    if not text:
        return ""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        holder = [json.loads(text)]
        for stage in map(str.strip, _STAGE.findall(program)):
            if deletion := _DELETION.fullmatch(stage):
                for path in deletion[1].split(","):
                    parent, key = _locate(holder, path)
                    parent[key] = None
                    del parent[key]
            elif assignment := _ASSIGNMENT.fullmatch(stage):
                _assign(holder, *assignment.groups())
            elif stage.startswith(". *") and (switch := _SETS_TRUE.search(stage)):
                holder[0][switch[1]] = True
            elif stage != ".":
                return None
        return json.dumps(holder[0])
    return None


def sed(program: str, text: str) -> Text:
    """Follows substitutions of plain words, and deletions of the lines that have them."""
    lines, at = text.split("\n"), 0
    while at < len(program):
        command = _SED_COMMAND.match(program, at)
        if not command or len(command[0]) * sum(map(len, lines)) > 16 * MAX_CHARS:
            return None
        if command["deleted"]:
            lines = [line for line in lines if command["deleted"] not in line]
        else:
            count = -1 if command["every"] else 1
            lines = [line.replace(command["old"], command["new"], count) for line in lines]
        at = command.end()
    return "\n".join(lines)


def inline_program(code: str, text: str) -> Text:
    """Follows only the plainest ways in which Python or JavaScript turn hooks off."""
    if found := _SETS_TRUE.search(code):
        return jq(f".{found[1]} = true", text or "{}")
    return jq("del(.hooks)", text) if _DROPS_HOOKS.search(code) else None


def _assign(holder: list[Any], path: str, operator: str, literal: str) -> None:
    value = json.loads(_BARE_KEY.sub(lambda found: found[1] or f'"{found[2]}"', literal))
    parent, key = _locate(holder, path)
    old = parent.get(key) if isinstance(parent, dict) else parent[key]
    if operator == "+" and path != ".":
        raise ValueError("It gives a part of the document.")
    if operator in ("=", "|=") or old is None:
        parent[key] = value
    else:
        parent[key] = old | value if isinstance(old, dict) else old + value


def _locate(holder: list[Any], path: str) -> tuple[Any, str | int]:
    """Returns the container and the key of a path, and adds the objects that are missing."""
    keys: Sequence[str | int] = [
        0,
        *(int(each[3]) if each[3] else "".join(each) for each in _KEY.findall(path)),
    ]
    parent: Any = holder
    for key in keys[:-1]:
        parent = parent.setdefault(key, {}) if isinstance(key, str) else parent[key]
    return parent, keys[-1]
