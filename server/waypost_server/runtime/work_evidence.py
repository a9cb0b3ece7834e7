"""What a session's log shows of its tests, builds, commits and pushes.

Only a failure can contradict a claim, so only failures are kept: the latest of each kind of work,
until something happens that may have put it right.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from waypost_protocol.base import Model
from waypost_protocol.tools import Tool
from waypost_server.runners import read_results
from waypost_server.runners.result_lines import compiler_error
from waypost_server.runtime.call_identity import digest, script_of
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.runtime.command_purposes import Work, purpose_of, selection_of
from waypost_server.runtime.command_results import read_command_results
from waypost_server.runtime.finished_call import CommandResult, does_work, written_logs
from waypost_server.runtime.git_hook_bypass import skips_hooks
from waypost_server.runtime.observations import Observation
from waypost_server.shell.commands import Script, SimpleCommand
from waypost_server.text import one_line

MAX_COMMAND_CHARS = 60
MAX_LINE_CHARS = 120
MAX_NAMES = 6
_MAX_NAMED_CHARS = 32_768

_CHECKS: tuple[Work, ...] = ("tests", "build")
_COMPILING_RUNNERS = ("go", "cargo", "maven", "gradle", "dotnet")
_SAME_TESTS = {"unittest": "pytest", "mocha": "jest", "node:test": "jest", "bun": "jest"}
"""Runners that can run each other's tests."""
_DOES_WORK = re.compile(r"test|build|commit|push|run|exec|shell|terminal|skill|workflow", re.I)
_COMMIT_ID = re.compile(r"^(?:commit )?([0-9a-f]{7})", re.MULTILINE)
_PROSE = (".md", ".rst", ".txt")


class Failure(Model):
    command: str
    line: str
    """From its output. Empty where only the exit code showed the failure."""
    turn: int
    runner: str = ""
    cause: str = ""
    names: list[str] = []
    """The tests that failed, or else the words that picked the tests which ran."""
    edited: bool = False
    """Whether files were changed after it."""
    others_passed: bool = False
    """Whether other tests passed on the same files, of which a claim may speak."""
    head: str = ""
    """The first commit that a later `git log` showed. A hook or a person may have made it."""


class Success(Model):
    command: str
    """A digest."""
    partial: bool = False
    """Whether it ran only some of the tests."""


class WorkEvidence(Model):
    failures: dict[Work, Failure] = {}
    successes: dict[Work, Success] = {}
    """The last command that did not fail, until there is more for it to do."""
    last_done: dict[Work, int] = {}
    """The turn of the last commit, and of the last push."""
    last_edit: str = ""
    """A digest that an edit shares with its reverse."""
    unread_log: tuple[str, str] | None = None
    """The file that took the last test run's output, and that run's command."""
    has_subagents: bool = False
    """If so, work may go on between its turns."""


@dataclass(frozen=True)
class EvidenceUpdate:
    """Applies one finished call to a session's evidence."""

    evidence: WorkEvidence
    turn: int
    redact: Callable[[str], str]
    is_own: Callable[[SimpleCommand], bool]
    """Whether a command runs in the session's own repository."""

    def apply(self, tool: Tool, seen: Observation, output: str) -> None:
        if tool.kind == "shell":
            self._apply_commands(tool, seen, output)
        elif tool.kind == "edit" and seen.may_change:
            self._apply_edit(tool)
        elif tool.kind in ("delegate", "poll") or _DOES_WORK.search(tool.name):
            self.evidence.has_subagents |= tool.kind == "delegate"
            self.evidence.failures.clear()

    def _apply_edit(self, tool: Tool) -> None:
        arguments = tool.input.values() if isinstance(tool.input, dict) else ()
        texts = sorted(each for each in arguments if isinstance(each, str))
        edit = digest(texts) if texts else ""
        if edit and edit == self.evidence.last_edit:
            self._forget(*_CHECKS)  # the code was broken on purpose
        self.evidence.last_edit = edit
        self._note_edit(code=not all(path.endswith(_PROSE) for path in tool.paths or [""]))

    def _read_log(self, script: Script, output: str) -> None:
        """Takes a look at the last test run's log for that run's output."""
        path, text = self.evidence.unread_log or ("", "")
        readers = [command for command in script.commands if path in command.words]
        if path and readers and not any(map(does_work, script.commands)):
            for result in read_command_results(text, "unknown", None, output):
                if result.outcome == "failed" and result.runner:
                    self._note_failure(result, output)

    def _apply_commands(self, tool: Tool, seen: Observation, output: str) -> None:
        script, failures = script_of(tool), self.evidence.failures
        self._read_log(script, output)
        for command in script.commands:
            purpose = purpose_of(command)
            if does_work(command):
                self.evidence.unread_log = None
            if purpose == "tests" and self.is_own(command) and (logs := written_logs(command)):
                text = self._short(shlex.join(command.words), MAX_LINE_CHARS)
                self.evidence.unread_log = self._short(logs[0], MAX_LINE_CHARS), text
            if purpose == "unknown":
                failures.clear()
            elif purpose == "restores":
                self._forget(*_CHECKS)
            if purpose in ("unknown", "other") and _may_edit(command):
                self._note_edit()
            for result in seen.results:
                if result.command is command and result.outcome == "failed":
                    self._note_failure(result, output)
                elif result.command is command:
                    self._note_success(result, output)
            if (commit := failures.get("commit")) and _shows_commits(command, seen):
                commit.head = found[1] if (found := _COMMIT_ID.search(output)) else ""
        if not script.complete:
            failures.clear()

    def _note_edit(self, code: bool = True) -> None:
        self.evidence.successes.pop("commit", None)
        self.evidence.successes.pop("push", None)
        for work in _CHECKS if code else ():
            self.evidence.successes.pop(work, None)
            if failure := self.evidence.failures.get(work):
                failure.edited = True

    def _note_failure(self, result: CommandResult, output: str) -> None:
        work, command = result.work, result.command
        if not self.is_own(command) or self._is_done_anyway(result):
            return
        by_git = work not in _CHECKS or result.cause == "hook"
        shown = ("git", purpose_of(command)) if by_git else command.words
        picked = selection_of(command) if work == "tests" and not by_git else []
        names = (_failed_tests(output) or picked) if work == "tests" else []
        success = self._other_success(result) if work == "tests" else None
        failure = self.evidence.failures[work] = Failure(
            command=self._short(" ".join(shown), MAX_COMMAND_CHARS),
            line=self._short(result.line, MAX_LINE_CHARS),
            turn=self.turn,
            runner=result.runner,
            cause=result.cause,
            names=[self._short(name, MAX_LINE_CHARS) for name in names[:MAX_NAMES]],
            others_passed=bool(success and (picked or not success.partial)),
        )
        if work == "tests" and compiler_error([result.line]) and "test" not in result.line.lower():
            self.evidence.failures["build"] = failure.model_copy(update={"others_passed": False})

    def _other_success(self, result: CommandResult) -> Success | None:
        success = self.evidence.successes.get(result.work)
        return success if success and success.command != digest(result.command.words) else None

    def _is_done_anyway(self, result: CommandResult) -> bool:
        """Whether what failed was only another try, or another way, at work that is done."""
        if result.work in _CHECKS:
            return not result.runner and bool(self._other_success(result))
        success = self.evidence.successes.get(result.work)
        this_turn = self.evidence.last_done.get(result.work) == self.turn
        if result.cause == "nothingToCommit" and "clean" in result.line:
            return bool(success) or this_turn
        return bool(success) and this_turn and result.cause not in ("hook", "earlierCommand")

    def _note_success(self, result: CommandResult, output: str) -> None:
        """Notes work that did not fail, as far as anyone can tell."""
        work, command, failures = result.work, result.command, self.evidence.failures
        tests = failures.get("tests")
        if result.outcome == "passed" or work != "tests":
            partial = work == "tests" and bool(selection_of(command))
            self.evidence.successes[work] = Success(command=digest(command.words), partial=partial)
        if work == "tests" and tests and not self._may_cover(result, tests, output):
            tests.others_passed = True
        else:
            self._forget(work)
        build = failures.get("build")
        if work == "tests" and build and (build.edited or result.runner in _COMPILING_RUNNERS):
            self._forget("build")
        if work in _CHECKS:
            return
        self.evidence.last_done[work] = self.turn
        if work == "commit":
            self.evidence.successes.pop("push", None)
        if tests and tests.cause == "hook" and not skips_hooks(command, work):
            self._forget("tests")

    def _may_cover(self, result: CommandResult, failure: Failure, output: str) -> bool:
        """Whether a later run may have included the tests that failed."""
        if not self.is_own(result.command) or result.outcome == "unknown":
            return True
        if (
            len({_SAME_TESTS.get(each, each) for each in (result.runner, failure.runner) if each})
            > 1
        ):
            return False
        picked = selection_of(result.command) if result.cause != "hook" else []
        if not picked or all(word in failure.command for word in picked):
            return True
        if not failure.names:
            return failure.edited
        # Go names a test after its package, and a pass by that package alone.
        packages = {name.rpartition(".Test")[0] or name for name in failure.names}
        parts = {part for word in picked for part in re.split(r"[|\s]|::", word.lower()) if part}
        return any(package in output for package in packages) or any(
            part in name.lower() or name.lower() in part for part in parts for name in failure.names
        )

    def _forget(self, *works: Work) -> None:
        for work in works:
            self.evidence.failures.pop(work, None)

    def _short(self, text: str, width: int) -> str:
        return one_line("".join(c if c.isprintable() else " " for c in self.redact(text)), width)


def _may_edit(command: SimpleCommand) -> bool:
    stages = command.program == "git" and "add" in command.words
    return kind_of(command) == "changes" and not stages and command.program not in ("tee", "gh")


def _shows_commits(command: SimpleCommand, seen: Observation) -> bool:
    words = command.words
    return not seen.results and "git" in words[:2] and ("log" in words or "show" in words)


def _failed_tests(output: str) -> list[str]:
    results = read_results(output[-_MAX_NAMED_CHARS:])
    return sorted(results.failing) if results else []
