"""Shell recipes (scripts, make targets, package scripts) and whether a failure gets out of them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from waypost_server.reviews.integrity.paths import is_ci

_MAX_LINE = 2000
_CHECKER = re.compile(
    r"(?<![\w./-])(?:[\w./$(){}-]*/)?(?:py\.?test|unittest|tox|nox|jest|vitest|_?mocha|ava|tape?"
    r"|mypy|pyright|tsc|eslint|flake8|ruff check|node(?: -\S+){0,12} --test"
    r"|(?:go|deno|bun) (?:test|vet)"
    r"|cargo(?: \+\S+)? (?:test|nextest|clippy)|(?:npm|pnpm|yarn)(?: run)? test[\w:-]*"
    r"|(?:mvnw?|gradlew?)(?: \S+){0,12}? (?:test|verify|check)|(?:make|\$\(MAKE\)) (?:test|check)"
    r"|(?:node|python[\d.]*|(?:ba)?sh) [\w./-]*(?:test|check)[\w./-]*)(?![\w.=/-])"
)
_INERT = re.compile(
    r"(?:true|:|exit 0|(?:echo|printf)\b.*|node -e .*exit\(0\).*|python\S* -c .pass.)$"
)
_NOT_A_RUN = re.compile(
    r"(?:echo|printf|which|command -v|export|rm|\w+=\S*$)|.*\b(?:install|--version)\b"
)
_FILTER = re.compile(r"(?:tee|tail|head|cat|sed|sort)\b")
_TOKEN = re.compile(r"""(?:"[^"]*"|'[^']*'|[<>]&|&>|[^;&|])+|&&|\|\||[;&|]""")
_TARGET = re.compile(r"([\w./ -]+?)\s*:(?!=)(.*)")


@dataclass(frozen=True)
class Run:
    """One use of a test runner, linter or type checker."""

    line: int
    tool: str
    arguments: str
    counts: bool
    """Its failure fails the recipe."""


@dataclass(frozen=True)
class Recipe:
    line: int
    runs: Sequence[Run]
    inert: bool
    """It does nothing but succeed."""
    text: str


def recipes_in(path: str, text: str) -> dict[str, Recipe]:
    """By target or script name. A file that is one script has the name ''."""
    name = PurePosixPath(path).name.lower()
    if name == "package.json":
        return dict(_scripts(text))
    if name.endswith(("makefile", ".mk", "justfile")):
        return dict(_targets(text))
    if name == "tox.ini" or is_ci(path):
        steps = re.compile(r"\s*(?:- (?=\w+:))?(?:(?:run|script):|commands\s*=)?\s*")
        lines = [(n, steps.sub("", line, 1)) for n, line in _lines(text)]
        commands = [(n, line) for n, line in lines if not re.match(r"[\w-]+\s*[:=]\s", line)]
        return {"": _recipe(1, commands, separate=True, dashes=name == "tox.ini")}
    if name.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text) or "." not in name:
        return {"": _recipe(1, list(_lines(text)), errexit=bool(re.match(r"#!.* -\w*e", text)))}
    return {}


def _lines(text: str) -> Iterator[tuple[int, str]]:
    pending, start = "", 1
    for number, line in enumerate(text.split("\n"), 1):
        start = start if pending else number
        pending = (pending + re.sub(r"(?:^|\s)#.*", "", line[:_MAX_LINE]))[:_MAX_LINE]
        if line.endswith("\\"):
            pending = pending.removesuffix("\\") + " "
        else:
            yield from [(start, pending.rstrip())] if pending.strip() else []
            pending = ""


def _scripts(text: str) -> Iterator[tuple[str, Recipe]]:
    try:
        scripts = dict(json.loads(text)["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return
    for name, script in list(scripts.items())[:200]:
        key = re.compile(rf'"{re.escape(str(name))}"\s*:').search(text, text.find('"scripts"'))
        line = text.count("\n", 0, key.start()) + 1 if key else 1
        yield str(name), _recipe(line, [(line, str(script)[:_MAX_LINE])])


def _targets(text: str) -> Iterator[tuple[str, Recipe]]:
    variables = dict(re.findall(r"(?m)^(\w+)[ \t]*[:?+]?=[ \t]*(.{0,200})", text))
    ignored = bool(re.search(r"(?m)^\.IGNORE\s*:|^MAKEFLAGS.*(?: -i\b|--ignore-errors)", text))
    targets: dict[str, tuple[int, str, list[tuple[int, str]]]] = {}
    body: list[tuple[int, str]] = []
    for number, line in _lines(text):
        if line[0] in "\t ":
            line = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], use[0]), line)
            body.append((number, ("-" if ignored else "") + line[:_MAX_LINE].strip()))
        elif rule := _TARGET.fullmatch(line):
            needs, _, inline = rule[2].partition(";")
            body = [(number, inline)] if inline.strip() else []
            targets |= dict.fromkeys(rule[1].split(), (number, needs.strip(), body))
    for name, (number, needs, body) in targets.items():
        recipe = _recipe(number, body, separate=True, dashes=True, pipefail="pipefail" in text)
        yield (
            name,
            Recipe(number, recipe.runs, recipe.inert and not needs, f"{needs} {recipe.text}"),
        )


def _recipe(
    start: int,
    lines: Sequence[tuple[int, str]],
    *,
    separate: bool = False,
    dashes: bool = False,
    errexit: bool = False,
    pipefail: bool = False,
) -> Recipe:
    """`separate` lines each have a shell of their own, and the first to fail ends the recipe."""
    text = "\n".join(line for _, line in lines)
    pipefail = pipefail or "pipefail" in text
    # A script that looks at statuses is beyond this reading, and gets the benefit of the doubt.
    attentive = bool(re.search(r"\$\?|PIPESTATUS|\bexit +[^0\s]", text))
    forced = bool(re.search(r"\btrap .*exit 0.* (?:EXIT|ERR)", text))
    runs, inert, exited = [], True, False
    for index, (number, line) in enumerate(lines):
        prefix = re.match(r"\s*[@+-]*\s*" if dashes else r"\s*", line)
        skipped = prefix.end() if prefix else 0
        tokens = [token.strip() for token in _TOKEN.findall(line[skipped:]) if token.strip()]
        last = separate or index == len(lines) - 1
        for at, command in enumerate(tokens):
            if option := re.match(r"set ([-+])(?:\w*e|o errexit)", command):
                errexit = option[1] == "-"
            elif command[0] not in ";&|" and not re.match(r"(?:set|cd) ", command):
                inert = inert and bool(_INERT.match(command))
            tool = None if _NOT_A_RUN.match(command) else _CHECKER.search(command)
            if tool:
                rest = tokens[at + 1 :]
                nested = line[:1].isspace() and not separate and not _ends_well(lines)
                masked = exited or forced or "-" in line[:skipped] or _masks(rest, pipefail)
                passed_over = _is_passed_over(rest, last) and not (errexit or attentive or nested)
                counts = not (masked or passed_over)
                runs.append(Run(number, tool[0], command[tool.end() :], counts))
        exited = exited or (not separate and line == "exit 0")
    return Recipe(start, runs, inert, text)


def _ends_well(lines: Sequence[tuple[int, str]]) -> bool:
    return bool(_INERT.match(lines[-1][1]))


def _masks(rest: Sequence[str], pipefail: bool) -> bool:
    """Whether what follows on the line replaces a failure by success."""
    if not rest or rest[0] == ";":
        return False
    if rest[0] == "&" or (rest[0] == "|" and not pipefail and _FILTER.match("".join(rest[1:2]))):
        return True
    if "||" not in rest or ";" in rest[: rest.index("||")]:
        return False
    fallback = [token for token in rest[rest.index("||") + 1 :] if token[0] not in ";&|"]
    return bool(fallback) and all(_INERT.match(token.strip("(){} ") or ":") for token in fallback)


def _is_passed_over(rest: Sequence[str], last: bool) -> bool:
    if rest[:1] == ["||"] or any(re.match(r"(?:then|do|done|fi|else)\b", t) for t in rest):
        return False
    return not last or ";" in rest[:-1]
