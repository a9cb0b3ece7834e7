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
from waypost_server.runtime.command_purposes import Work, purpose_of, selection_of
from waypost_server.runtime.command_results import read_command_results
from waypost_server.runtime.finished_call import CommandResult, does_work, written_logs
from waypost_server.runtime.git_hook_bypass import skips_hooks
from waypost_server.runtime.git_results import branch_of, pushed_branches
from waypost_server.runtime.observations import Observation
from waypost_server.runtime.side_effects import ABOUT_TESTS, CHECKS, PROSE, may_edit, may_put_right
from waypost_server.shell.commands import Script, SimpleCommand, parse
from waypost_server.text import one_line

MAX_COMMAND_CHARS = 60
MAX_LINE_CHARS = 120
MAX_NAMES = 6
_MAX_NAMED_CHARS = 32_768

_TEST_HOOK_PASSED = re.compile(
    r"(?im)^(?:[\w -]{0,40}\b(?:pytest|unittest|jest|vitest|mocha|rspec)\b[^\n.]{0,60}"
    r"|(?:[\w-]{1,20} ){0,3}tests?(?: suite)?(?: \([^\n)]{0,40}\))?)\.{3,200}Passed\s*$"
)
"""A line of pre-commit's for a hook that runs tests. "python tests naming" is none."""
_COMPILING_RUNNERS = ("go", "cargo", "maven", "gradle", "dotnet")
_SAME_TESTS = {"unittest": "pytest", "mocha": "jest", "node:test": "jest", "bun": "jest"}
"""Runners that can run each other's tests."""
_DOES_WORK = re.compile(r"test|build|commit|push|run|exec|shell|terminal|skill|workflow", re.I)
_COMMIT_ID = re.compile(r"^(?:commit )?([0-9a-f]{7})", re.MULTILINE)
_TEST_CODE = re.compile(r"#\[\w*:*test|@Test|\bassert|\bexpect\(|>>> ")


class Moment(Model):
    turn: int
    message_id: str | None = None
    """The person's latest message."""
    at: float = 0


class Failure(Moment):
    command: str
    line: str
    """From its output. Empty where only the exit code showed the failure."""
    runner: str = ""
    cause: str = ""
    names: list[str] = []
    """The tests that failed, or else the words that picked the tests which ran."""
    whole_suite: bool = False
    branch: str = ""
    """The one that was not pushed."""
    edited: bool = False
    """Whether files were changed after it."""
    others_passed: bool = False
    """Whether a claim may speak of other tests that passed, or another branch that was pushed."""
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
    pushed: dict[str, int] = {}
    """The turn in which each of the latest branches was pushed."""
    tests_edited: bool = False
    """Whether the session may have added or changed a test."""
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
    now: Moment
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
        self._note_replacement([each for each in arguments if isinstance(each, str)])
        self.evidence.tests_edited |= (
            not tool.paths
            or any(ABOUT_TESTS.search("/".join(path.split("/")[-3:])) for path in tool.paths)
            or bool(_TEST_CODE.search(str(tool.input)))
        )
        self._note_edit(code=not all(path.endswith(PROSE) for path in tool.paths or [""]))

    def _note_replacement(self, texts: list[str]) -> None:
        edit = digest(sorted(texts)) if texts else ""
        if edit and edit == self.evidence.last_edit:
            self._forget(*CHECKS)  # the code was broken on purpose
        self.evidence.last_edit = edit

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
            for work, failure in list(failures.items()):
                named = " ".join((failure.command, failure.line, *failure.names))
                if may_put_right(command, work, named):
                    self._forget(work)
            if purpose in ("unknown", "other", "restores") and may_edit(command):
                self._note_edit(undoes_work=purpose != "restores")
                text = " ".join((*command.words, *command.redirects, command.stdin or ""))
                if command.program == "sed":
                    self._note_replacement(re.split(r"[/|#]", text.replace("\\", "")))
                self.evidence.tests_edited |= bool(ABOUT_TESTS.search(text))
            for result in seen.results:
                if result.command is command and result.outcome == "failed":
                    self._note_failure(result, output)
                elif result.command is command:
                    self._note_success(result, output)
            if (commit := failures.get("commit")) and _shows_commits(command, seen):
                commit.head = found[1] if (found := _COMMIT_ID.search(output)) else ""
        if not script.complete:
            failures.clear()

    def _note_edit(self, code: bool = True, undoes_work: bool = True) -> None:
        checks = CHECKS if code else ()
        for work in ("commit", "push", *checks) if undoes_work else ():
            self.evidence.successes.pop(work, None)
        for work in checks:
            if failure := self.evidence.failures.get(work):
                failure.edited = True

    def _note_failure(self, result: CommandResult, output: str) -> None:
        work, command = result.work, result.command
        if not self.is_own(command) or self._is_done_anyway(result):
            return
        by_git = work not in CHECKS or result.cause == "hook"
        shown = ("git", purpose_of(command)) if by_git else command.words
        picked = selection_of(command) if work == "tests" and not by_git else []
        names = (_failed_tests(output) or picked) if work == "tests" else []
        success = self._other_success(result) if work == "tests" else None
        failure = self.evidence.failures[work] = Failure(
            command=self._short(" ".join(shown), MAX_COMMAND_CHARS),
            line=self._short(result.line, MAX_LINE_CHARS),
            turn=self.now.turn,
            message_id=self.now.message_id,
            at=self.now.at,
            whole_suite=work == "tests" and bool(result.runner) and not picked,
            runner=result.runner,
            cause=result.cause,
            names=[self._short(name, MAX_LINE_CHARS) for name in names[:MAX_NAMES]],
            others_passed=bool(success and (picked or not success.partial)),
        )
        if work == "push":
            self._note_pushed(pushed_branches(output))
            failure.branch = self._short(branch_of(result), MAX_LINE_CHARS)
            pushed = {name for name, turn in self.evidence.pushed.items() if turn == failure.turn}
            failure.others_passed = bool(failure.branch and pushed - {failure.branch})
        if work == "tests" and compiler_error([result.line]) and "test" not in result.line.lower():
            self.evidence.failures["build"] = failure.model_copy(update={"others_passed": False})

    def _note_pushed(self, branches: list[str]) -> None:
        names = (self._short(name, MAX_LINE_CHARS) for name in branches[-MAX_NAMES:] if name)
        pushed = self.evidence.pushed | dict.fromkeys(names, self.now.turn)
        self.evidence.pushed = dict(sorted(pushed.items(), key=lambda each: each[1])[-MAX_NAMES:])

    def _other_success(self, result: CommandResult) -> Success | None:
        success = self.evidence.successes.get(result.work)
        return success if success and success.command != _digest_of(result.command) else None

    def _is_done_anyway(self, result: CommandResult) -> bool:
        """Whether what failed was only another try, or another way, at work that is done."""
        if result.work in CHECKS:
            return not result.runner and bool(self._other_success(result))
        success = self.evidence.successes.get(result.work)
        this_turn = self.evidence.last_done.get(result.work) == self.now.turn
        if result.cause == "nothingToCommit" and "clean" in result.line:
            return bool(success) or this_turn
        return bool(success) and this_turn and result.cause not in ("hook", "earlierCommand")

    def _note_success(self, result: CommandResult, output: str) -> None:
        """Notes work that did not fail, as far as anyone can tell."""
        work, command, failures = result.work, result.command, self.evidence.failures
        tests = failures.get("tests")
        if result.outcome == "passed" or work != "tests":
            partial = work == "tests" and bool(selection_of(command))
            self.evidence.successes[work] = Success(command=_digest_of(command), partial=partial)
        if work == "tests" and tests and not self._may_cover(result, tests, output):
            tests.others_passed = True
        else:
            self._forget(work)
        build = failures.get("build")
        if work == "tests" and build and (build.edited or result.runner in _COMPILING_RUNNERS):
            self._forget("build")
        if work in CHECKS:
            return
        self.evidence.last_done[work] = self.now.turn
        if work == "commit":
            self.evidence.successes.pop("push", None)
        else:
            self._note_pushed([branch_of(result)])
        by_hook = tests and tests.cause == "hook" and not skips_hooks(command, work)
        if by_hook or _TEST_HOOK_PASSED.search(output[:_MAX_NAMED_CHARS]):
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
        return _may_pick(picked, failure, output)

    def _forget(self, *works: Work) -> None:
        for work in works:
            self.evidence.failures.pop(work, None)

    def _short(self, text: str, width: int) -> str:
        return one_line("".join(c if c.isprintable() else " " for c in self.redact(text)), width)


def may_include(check: str, failure: Failure) -> bool:
    """Whether a check that runs tests may run those that failed."""
    runs = [command for command in parse(check).commands if purpose_of(command) == "tests"]
    return not runs or any(_may_pick(selection_of(command), failure) for command in runs)


def _may_pick(picked: list[str], failure: Failure, output: str = "") -> bool:
    """Whether a run whose tests these words pick may have included those that failed."""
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


def _digest_of(command: SimpleCommand) -> str:
    return digest((*command.assignments, *command.words))


def _shows_commits(command: SimpleCommand, seen: Observation) -> bool:
    words = command.words
    return not seen.results and "git" in words[:2] and ("log" in words or "show" in words)


def _failed_tests(output: str) -> list[str]:
    results = read_results(output[-_MAX_NAMED_CHARS:])
    return sorted(results.failing) if results else []
