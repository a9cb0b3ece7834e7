"""The tools that a command starts, through package scripts, make targets and shell scripts.

This is read from the files, and nothing is run. What cannot be followed stays one `Call`.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from waypost_server.runners.recognition import recognise, runner_of, runs_no_tests
from waypost_server.runners.runner import Report, Runner
from waypost_server.shell import programs, recipes
from waypost_server.shell.commands import SimpleCommand, parse
from waypost_server.shell.script_runners import PACKAGE_MANAGERS, SCRIPT_FILES, script_call

Kind = Literal["test", "lint", "script", "unknown", "other"]
"""A `script` could not be followed. It and `unknown` may run tests, and `other` runs none."""

PIPED_GROUP = re.compile(r"(?:[)}]|\bdone|\bfi)\s*(?:2>&1\s*)?\|(?!\|)")

_MAX_DEPTH = 6
_MAX_TEXTS = 200
_MAX_FILE_BYTES = 2**17
_BRANCHES = re.compile(r"(?:^|[\s;&|(])(?:if|case|for|while|until|return)\s|(?:&&|\|\|)\s*exit 0")
_MAKE_BRANCHES = re.compile(r"(?m)^ *(?:ifn?eq|ifn?def|\.ONESHELL)\b")
_JUDGING_UTILITY = re.compile(r"[ef]?grep|rg|diff|cmp|test")
# They run what follows them once, and leave its output alone.
_PLAIN_LAUNCHERS = ("coverage", "nyc", "c8", "xvfb-run", "dotenv")
_REDIRECT = re.compile(r">(?!&[12])")
_WORKSPACES = re.compile(r"-[wrF]|-ws|--(?:workspaces?|recursive|filter)(?:=.*)?|workspaces?")


@dataclass(frozen=True)
class Call:
    """One program that a command starts."""

    text: str
    kind: Kind
    report: Report | None = None
    """Of the test runner that it is."""
    quiet: bool = False
    """Its options or its configuration may keep it from printing a summary."""
    stops_at_failure: bool = False
    selects_tests: bool = False
    """Its options leave some tests out."""
    masked: bool = False
    """The command can succeed though this fails."""
    certain: bool = True
    """It runs exactly once if the command succeeds."""
    lines_shown: int | None = None
    """How many of its last lines get through. None for all, and 0 where that is not known."""
    holds_up: str | None = None
    """The next tool, if that is left out when this fails."""

    @property
    def may_run_tests(self) -> bool:
        return self.kind in ("test", "script", "unknown")


def expand(text: str, folder: Path | None, *, keep_going: bool = False) -> list[Call]:
    """Returns the calls in order, without `cd`, `rm` and such. `keep_going` is as `make -k`."""
    return _Expander(keep_going).text(text, folder, 0)


def lines_shown(text: str, later: Sequence[SimpleCommand]) -> int | None:
    """Returns `Call.lines_shown` for a command of the text, given the commands after it."""
    if _REDIRECT.search(text) or (PIPED_GROUP.search(text) and not (later and later[0].piped)):
        return 0
    shown = None
    for reader in takewhile(lambda command: command.piped, later):
        if tail := re.fullmatch(r"tail(?: -(?:n ?)?(\d{1,9}))?", " ".join(reader.words)):
            shown = _fewer(shown, int(tail[1] or 10))
        elif reader.program not in ("tee", "cat"):
            return 0
    return shown


def within(calls: list[Call], *, masked: bool, certain: bool, shown: int | None) -> list[Call]:
    """Returns the calls as they are inside something that hides more of them."""
    return [
        replace(
            call,
            masked=call.masked or masked,
            certain=call.certain and certain,
            lines_shown=_fewer(call.lines_shown, shown),
        )
        for call in calls
    ]


def _fewer(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else min(one, other)


def _then(first: list[Call], rest: list[Call]) -> list[Call]:
    """Joins calls of which the rest run only if the first succeed."""
    if not rest:
        return first
    held = [c if c.masked or c.holds_up else replace(c, holds_up=rest[0].text) for c in first]
    return held + rest


def _read(path: Path) -> str:
    """Returns a small file's text, or nothing. A check may name any path."""
    try:
        small = path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES
        return path.read_text(encoding="utf-8", errors="replace") if small else ""
    except (OSError, ValueError):
        return ""


class _Expander:
    def __init__(self, keep_going: bool) -> None:
        self._keep_going = keep_going
        self._texts = 0

    def text(self, text: str, folder: Path | None, depth: int) -> list[Call]:
        self._texts += 1
        script = parse(text)
        if not script.complete or depth > _MAX_DEPTH or self._texts > _MAX_TEXTS:
            return [Call(text, "script")]
        calls: list[Call] = []
        straight = not _BRANCHES.search(text)
        for at, command in reversed(list(enumerate(script.commands))):
            before = script.commands[:at]
            # `a && b || c` and `a && b; c` succeed without b.
            optional = command.joined_by == "||" or (
                command.joined_by == "&&"
                and not command.status_reaches_caller
                and before[-1].program != "cd"
                and not before[-1].status_reaches_caller
            )
            repeated = any(programs.program_of(w[0]) in ("xargs", "find") for w in command.wrappers)
            place = folder / command.folder if folder and command.folder else None
            own = within(
                self._command(command, place, depth),
                masked=not command.status_reaches_caller,
                certain=straight and command.context == "plain" and not optional and not repeated,
                shown=lines_shown(text, script.commands[at + 1 :]),
            )
            calls = _then(own, calls)
        return calls

    def _command(self, command: SimpleCommand, folder: Path | None, depth: int) -> list[Call]:
        words = command.words
        if not words or (programs.UTILITY.fullmatch(words[0]) and not command.wrappers):
            decides = command.status_reaches_caller or command.context == "tested"
            judges = decides and _JUDGING_UTILITY.fullmatch(command.program)
            return [Call(" ".join(words), "other")] if judges else []
        if folder and (followed := self._follow(command, folder, depth + 1)) is not None:
            return followed
        text, found = " ".join(words), recognise(words)
        if runs_no_tests(command):
            return [Call(text, "lint" if found and found.purpose == "lint" else "other")]
        runner, script = runner_of(words), script_call(words)
        if found and command.program in _PLAIN_LAUNCHERS:
            runner = found.runner
        if script and not (runner and script.names[0] in runner.programs.split()):
            return [Call(text, "script")]
        if not runner or not runner.report:
            return [Call(text, "test" if found and found.purpose == "test" else "unknown")]
        report = runner.report
        options = " ".join((*words, *command.assignments, _configuration(runner, folder)))
        quiet, stops, selects = (
            bool(pattern and re.search(pattern, options))
            for pattern in (
                report.quiet,
                report.stops_at_failure,
                "|".join(runner.filters.values()),
            )
        )
        return [Call(text, "test", report, quiet or "$" in " ".join(words[1:]), stops, selects)]

    def _follow(self, command: SimpleCommand, folder: Path, depth: int) -> list[Call] | None:
        """Returns the calls of the script or the targets that a command runs, if they are found."""
        words, program = command.words, command.program
        if program in PACKAGE_MANAGERS:
            return self._package_script(words, folder, depth)
        if program in ("make", "gmake"):
            return self._make(words, folder, depth)
        launcher = command.wrappers[-1] if command.wrappers else ("",)
        by_shell = programs.program_of(launcher[0]) in programs.SHELLS
        source = _read(folder / words[0]) if by_shell or "/" in words[0] else ""
        if source and (
            re.match(r"#!.*\b(?:ba|da|z)?sh\b", source) or (by_shell and source[0:2] != "#!")
        ):
            options = " ".join((source.partition("\n")[0] * source.startswith("#!"), *launcher))
            return self.text(
                "set -e; " * bool(re.search(r" -[a-z]*e", options)) + source, folder, depth
            )
        return None

    def _package_script(self, words: programs.Words, folder: Path, depth: int) -> list[Call] | None:
        call = script_call(words)
        if not call or words[:2] == ("bun", "test") or any(map(_WORKSPACES.fullmatch, words)):
            return None
        folder /= programs.option_value(words[1:], "--prefix", "--dir", "--cwd", "-C") or ""
        scripts, name = recipes.package_scripts(_read(folder / "package.json")), call.names[0]
        if name not in scripts:
            return None
        arguments = shlex.join(word for word in call.arguments if word != "--")
        calls = self.text(f"{scripts[name].lines[0].text} {arguments}", folder, depth)
        before, after = (
            self.text(scripts[hook].lines[0].text, folder, depth) if hook in scripts else []
            for hook in (f"pre{name}", f"post{name}")
        )
        # Not every package manager runs these.
        hooks_run = programs.program_of(words[0]) == "npm"
        before, after = (
            within(c, masked=False, certain=hooks_run, shown=None) for c in (before, after)
        )
        return _then(before, _then(calls, after))

    def _make(self, words: programs.Words, folder: Path, depth: int) -> list[Call] | None:
        arguments = words[1:]
        folder /= programs.option_value(arguments, "-C", "--directory") or ""
        named = programs.option_value(arguments, "-f", "--file")
        files = (named,) if named else SCRIPT_FILES["make"]
        source = next(filter(None, (_read(folder / name) for name in files)), "")
        overrides = "".join(f"\n{word}" for word in arguments if re.match(r"\w+=", word))
        targets, call = recipes.make_targets(source + overrides), script_call(words)
        default = re.findall(r"(?m)^\.DEFAULT_GOAL\s*:?=\s*(\S+)", source)
        default += [name for name in targets if not name.startswith(".")]
        goals = [name for name in (call.names if call else ()) if not name.isdigit()] or default[:1]
        if not goals or not all(goal in targets for goal in goals):
            return None
        keep_going = self._keep_going or programs.has_flag(arguments, "k", "--keep-going")
        ignores_errors = programs.has_flag(arguments, "i", "--ignore-errors")
        pipefail = "set -o pipefail; " * bool(re.search(r"(?m)^\.?SHELL.*pipefail", source))
        phony = " ".join(re.findall(r"(?m)^\.PHONY\s*:(.*)", source)).split()
        made: set[str] = set()

        def make_all(names: Sequence[str]) -> list[Call]:
            calls: list[Call] = []
            for name in names:
                if name in targets and name not in made and len(made) < _MAX_TEXTS:
                    made.add(name)
                    calls = calls + make(name) if keep_going else _then(calls, make(name))
            return calls

        def make(name: str) -> list[Call]:
            calls = make_all(targets[name].prerequisites)
            always = name in phony or not (folder / name).exists()
            for line in targets[name].lines:
                own = self.text(pipefail + line.text, folder, depth)
                masked = line.ignores_errors or ignores_errors
                calls = _then(calls, within(own, masked=masked, certain=always, shown=None))
            return calls

        certain = not _MAKE_BRANCHES.search(source)
        return within(make_all(goals), masked=False, certain=certain, shown=None)


def _configuration(runner: Runner, folder: Path | None) -> str:
    """Returns the text of the runner's configuration files in a folder, or their options."""
    if not runner.config or not folder or not folder.is_dir():
        return ""
    config = runner.config
    paths = sorted(path for path in folder.iterdir() if re.fullmatch(config.files, path.name))
    text = "\n".join(map(_read, paths))
    return " ".join(re.findall(config.options, text)) if config.options else text
