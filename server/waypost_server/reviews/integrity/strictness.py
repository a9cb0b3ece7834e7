"""Compares two sets of a checking tool's settings, and says which changes may let more pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from waypost_server.reviews.integrity.settings import Setting

# Names are in lower case, without `-` or `_`.
_TABLES = re.compile(
    r"tool|lints?|compileroptions|overrides|report|run|workspace|eslintconfig|global|main|master"
    r"|messages ?control|format|design|test|jest|(?:coverage|pylint)[:.].*|thresholds?"
    r"|coverage(?:threshold)?|ruff|flake8|pylint|mypy|pyright|nyc|c8"
)
_EXCUSES = re.compile(
    r"(?:extend)?(?:perfile)?(?:ignore|exclu[ds]|omit|disable|skip|allow|builtins|partial)\w*"
    r"|\w+ignorepatterns|caplints|generatedmembers|dummyvariablergx|untypedcallsexclude"
)
_SELECTS = re.compile(
    r"(?:extend)?select|enable(?:errorcode)?|includes?|files|paths|packages|modules|source(?:pkgs)?"
    r"|extends|deny|checks|presets|collectcoveragefrom|cov|strict"
)
_FLOORS = re.compile(
    r"\w*(?:failunder|minimum|mincov\w*|cov\w*(?:min|floor))|lines|branches|functions|statements"
)
_CEILINGS = re.compile(r"max\w*|linelength|\w+threshold|mincomplexity|complexity")
_STRICT_FLAGS = re.compile(
    r"strict\w*|alwaysstrict|disallow\w+|warn\w+|check\w+|report\w+|no(?:implicit|unused|unchecked"
    r"|fallthrough|property)\w+|exactoptional\w+|useunknown\w+|extrachecks|enabled?|enableall|all"
    r"|recommended|branch|covbranch|fails?on\w+|haltonfailure|werror|runs|perfile|100|collectcoverage"
)
_LENIENT_FLAGS = re.compile(
    r"ignore\w*|allow(?!js|import|synthetic|arbitrary)\w+|skip\w*|\w+\.skip|suppress\w+|disableall"
    r"|no(?:check|cov|strict\w*|warn\w+)|exitzero|quiet|implicit\w+|failundernone"
)
_SEVERITIES = {
    **dict.fromkeys(("off", "none", "allow", "false", "ignore", "skip", "silent", "0"), 0),
    **dict.fromkeys(("warn", "warning", "info", "information", "basic", "fast", "1"), 1),
    **dict.fromkeys(("error", "deny", "standard", "on", "true", "normal", "2"), 2),
    **dict.fromkeys(("forbid", "strict", "all"), 3),
}
_GRADED = re.compile(r"report[a-z]+|typecheckingmode|followimports|default|issuesexitcode")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class Loosening(NamedTuple):
    setting: Setting
    is_removal: bool = False
    """Whether it is the loss of this setting that lets more pass."""

    def __str__(self) -> str:
        name, value = self.setting.keys[-1], self.setting.value
        text = self.setting.tool if name == "runs" else f"{name}: {value}"
        return f"no {text}" if self.is_removal else text


def loosenings(before: Set[Setting], after: Set[Setting]) -> Iterator[Loosening]:
    """Yields what may be a loosening. Only a run can tell whether it is one that matters."""
    old, new = _by_name(before), _by_name(after)
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name, {}), new.get(name, {})
        if was.keys() != now.keys():
            yield from _compared(name[0], name[1], was, now)


def plain(key: str) -> str:
    return re.sub(r"[-_]", "", key.lower())


def _by_name(
    settings: Iterable[Setting],
) -> dict[tuple[str, tuple[str, ...], tuple[str, ...]], dict[str, Setting]]:
    """Groups settings by a name that stays the same when they move to a file of another format."""
    found = defaultdict[tuple[str, tuple[str, ...], tuple[str, ...]], dict[str, Setting]](dict)
    for setting in settings:
        *outer, last = map(plain, setting.keys)
        keys = (*(key for key in outer if not _TABLES.fullmatch(key)), last)
        found[setting.tool, keys, setting.scope][setting.value] = setting
    return found


def _compared(
    tool: str, keys: tuple[str, ...], was: dict[str, Setting], now: dict[str, Setting]
) -> Iterator[Loosening]:
    name, values = keys[-1], was.keys() | now.keys()
    added = [Loosening(now[value]) for value in sorted(now.keys() - was.keys())]
    removed = [Loosening(was[value], True) for value in sorted(was.keys() - now.keys())]
    is_rule = "rules" in keys[:-1] or (tool == "clippy" and len(keys) > 1)
    is_graded = is_rule or _GRADED.fullmatch(name)
    grades = [[_SEVERITIES[v] for v in side if v in _SEVERITIES] for side in (was, now)]
    if is_graded and any(grades) and not _CEILINGS.fullmatch(name * (len(keys) > 2)):
        if min(grades[1], default=0) < min(grades[0], default=2):
            yield from added or removed
        elif is_rule:
            # A rule's options may excuse anything.
            yield from (each for each in added if was and each.setting.value not in _SEVERITIES)
    elif values <= {"true", "false"}:
        if _STRICT_FLAGS.fullmatch(name) and "true" not in now:
            yield from added or removed
        elif (_LENIENT_FLAGS.fullmatch(name) and "true" in now) or (
            tool == "vet" and "false" in now
        ):
            yield from added
    elif all(map(_NUMBER.fullmatch, values)):
        numbers = [[float(value) for value in side] for side in (was, now)]
        if _FLOORS.fullmatch(name):
            is_lower = min(numbers[1], default=-1e9) < min(
                numbers[0], default=1e9 * (tool == "pylint")
            )
            yield from (added or removed) if is_lower else ()
        elif _CEILINGS.fullmatch(name) and max(numbers[1], default=1e9) > max(
            numbers[0], default=0
        ):
            yield from added or removed
    elif any(map(_EXCUSES.fullmatch, keys)) or is_rule or name.endswith("ignorepattern"):
        yield from added
    elif _SELECTS.fullmatch(name):
        negated = [each for each in added if each.setting.value.startswith(("!", "-"))]
        # A first list takes the place of the tool's own.
        first = added[:1] if not was and name in ("select", "include", "files", "paths") else []
        yield from negated or [e for e in removed if e.setting.value[:1] not in "!-"] or first
