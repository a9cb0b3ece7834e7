"""Follows a command through package scripts and make targets, to the programs that it runs."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from waypost_server.config.check_discovery.folders import Folder
from waypost_server.shell import commands, programs, recipes
from waypost_server.shell.programs import Words
from waypost_server.shell.script_runners import PACKAGE_MANAGERS, SCRIPT_FILES, script_call

UNFIT_OPTIONS = re.compile(
    r" --(?:fix(?:-only)?|write|apply(?:-unsafe)?|unsafe|watch(?:All)?|updateSnapshot)"
    r"(?:=true)?(?!\S)"
)
_UNFIT_COMMANDS = re.compile(
    r"(?:tsc|mocha|vitest|ava|rollup|webpack|prettier|gofmt|gofumpt|goimports)(?: .*)? -w(?: .*)?"
    r"|(?:jest|vitest)(?: .*)? (?:-u|--update|--ui)(?: .*)?|(?:vitest|cargo) (?:watch|dev)\b.*"
    r"|(?:black|isort|oxfmt|ruff format|cargo fmt|go mod tidy)(?!.* --?(?:check|diff))(?: .*)?"
    r"|(?:nodemon|watchexec|ptw|go fmt|pre-commit run|playwright test|cypress)(?: .*)?"
)
_IN_MEMBERS = re.compile(
    r"(?:turbo|lerna) .*|pnpm.* (?:-r|--recursive|recursive|-F|--filter)\b.*"
    r"|(?:npm|yarn|bun).* (?:--?ws|-w|(?:--)?workspaces?|--filter)\b.*"
)


class Call(NamedTuple):
    """One run of a program."""

    folder: Folder
    words: Words
    """Without launchers such as `uv run`, and without the program's own folder."""

    def runs(self, tool: str) -> bool:
        return self.words[: len(tool.split())] == tuple(tool.split())


def calls(folder: Folder, text: str) -> list[Call]:
    """Returns all that shell text runs in the end, as far as the project's scripts show."""
    return list(_follow(folder, text, (), set()))


def is_fit(folder: Folder, text: str) -> bool:
    """Whether a command can be a check: it rewrites nothing, ends, and needs no browser."""
    lines = [" ".join(call.words) for call in calls(folder, text)]
    return not any(UNFIT_OPTIONS.search(line) or _UNFIT_COMMANDS.fullmatch(line) for line in lines)


def package_scripts(folder: Folder) -> dict[str, recipes.Recipe]:
    return recipes.package_scripts(folder.read("package.json"))


def make_targets(folder: Folder) -> dict[str, recipes.Recipe]:
    return recipes.make_targets(folder.read(*SCRIPT_FILES["make"]))


def _follow(folder: Folder, text: str, extra: Words, seen: set[object]) -> Iterator[Call]:
    for command in commands.parse(text).commands:
        if not command.words or command.program == "cd":
            continue
        here, words = (
            folder.at(command.folder or "."),
            (command.program, *command.words[1:], *extra),
        )
        if command.program == "concurrently":
            for word in programs.operands(words[1:]):
                yield from _follow(here, re.sub(r"^(npm|pnpm|yarn):", r"\1 run ", word), (), seen)
        elif not (call := script_call(words)):
            yield Call(here, words)
        elif scripts := list(_scripts_called(here, words, call.names)):
            passed = tuple(UNFIT_OPTIONS.findall(" ".join(words)))
            for place, script in scripts:
                if (key := (place, script, frozenset(passed))) not in seen:
                    seen.add(key)
                    yield from _follow(place, script, tuple(map(str.strip, passed)), seen)
        elif command.program in PACKAGE_MANAGERS:  # `yarn eslint` needs no script
            yield Call(here, (*call.names, *call.arguments))
        else:
            yield Call(here, words)


def _scripts_called(folder: Folder, words: Words, names: Words) -> Iterator[tuple[Folder, str]]:
    """Yields the shell text of the scripts or targets that a command names, and where each runs."""
    moved = programs.option_value(words, "-C", "--directory", "--dir", "--cwd", "--prefix")
    folder = folder.at(moved or ".")
    if words[0] == "make":
        targets = make_targets(folder)
        for recipe in (targets[name] for name in names if name in targets):
            yield from ((folder, f"make {name}") for name in recipe.prerequisites)
            yield from ((folder, line.text) for line in recipe.lines)
        return
    places = [folder]
    if _IN_MEMBERS.fullmatch(" ".join(words)):
        places = [place for place in folder.packages(r"package\.json") if place != folder]
    for place in places:
        # Yarn 2 and later run no `pre` and `post` scripts.
        modern_yarn = any(each.has(".yarnrc.yml") for each in place.upwards())
        hooks = ("",) if modern_yarn else ("pre", "", "post")
        for name, recipe in package_scripts(place).items():
            if any(_is_named(name, hook + glob) for glob in names for hook in hooks):
                yield place, recipe.lines[0].text


def _is_named(script: str, glob: str) -> bool:
    """Whether a name or a glob selects a script. As in npm-run-all, `*` stops at a colon."""
    return fnmatchcase(script, glob) and ("**" in glob or script.count(":") == glob.count(":"))
