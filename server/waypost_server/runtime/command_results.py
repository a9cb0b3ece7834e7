"""Reads how a call's tests, build, commit and push went.

The output decides, since a pipe hides the exit code and some harnesses give none. An exit code
counts only where it is certainly that of the command in question.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from waypost_protocol.tools import ToolStatus
from waypost_server.runners import result_lines
from waypost_server.runners.recognition import runner_of
from waypost_server.runtime import git_results
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.runtime.command_purposes import Purpose, Work, purpose_of
from waypost_server.shell.commands import Script, SimpleCommand
from waypost_server.shell.programs import has_flag, normalise, operands
from waypost_server.shell.script_runners import script_call

_LOG_FILE = re.compile(r"\.(?:log|out|output|txt)$|(?:^|/)logs?/")
_LOG_READERS = frozenset({"gh", "curl", "docker", "kubectl", "journalctl", "tmux"})
_CANNOT_FAIL = frozenset({"", "cd", "echo", "printf", "export", "set", "true", "sleep"})
_MAX_UNCUT_CHARS = 9000
_COMPLAINT = re.compile(r"Found [1-9]\d* errors?|✖ [1-9]\d* problems? \([1-9]|would reformat ")


class CommandResult(NamedTuple):
    work: Work
    command: SimpleCommand
    outcome: Literal["passed", "failed", "unknown"]
    line: str = ""
    """The line of output that says so. Empty where only the exit code does."""
    runner: str = ""
    """The test tool that printed the line."""
    cause: Literal["", "hook", "nothingToCommit", "earlierCommand"] = ""
    """Why a commit or a push failed. Tests that a hook ran have `hook` too."""


def read_command_results(
    script: Script, status: ToolStatus, exit_code: int | None, output: str
) -> list[CommandResult]:
    """Returns at most one result for each kind of work that the call did."""
    purposes = [(command, purpose_of(command)) for command in script.commands]
    return list(_FinishedCall(script, purposes, status, exit_code, output).results())


@dataclass(frozen=True)
class _FinishedCall:
    script: Script
    purposes: list[tuple[SimpleCommand, Purpose]]
    status: ToolStatus
    exit_code: int | None
    output: str

    def results(self) -> Iterator[CommandResult]:
        checks = [each for each in (self._build(), self._tests()) if each]
        commit = self._commit(checks)
        push = self._push([*checks, *filter(None, [commit])])
        for result in filter(None, (*checks, commit, push)):
            unseen = self.status in ("timeout", "interrupted") or self._is_detached(result.command)
            yield CommandResult(result.work, result.command, "unknown") if unseen else result

    @cached_property
    def _lines(self) -> list[str]:
        return result_lines.plain_lines(self.output)

    @cached_property
    def _check_lines(self) -> list[str]:
        """The lines that tests and builds may have printed: none, if an old log is among them."""
        written = {path for command in self.script.commands for path in command.redirects}
        for command in self.script.commands:
            files = operands(command.words[1:])
            if command.program == "tee":
                written.update(files)
            elif kind_of(command) in ("reads", "watches") and not command.piped:
                logs = {file for file in files if _LOG_FILE.search(file)} - written
                if command.program in _LOG_READERS or (logs and command.program != "echo"):
                    return []
        return self._lines

    def _commands(self, *wanted: Purpose) -> list[SimpleCommand]:
        return [command for command, purpose in self.purposes if purpose in wanted]

    def _tests(self) -> CommandResult | None:
        own = self._commands("tests", "checks")
        if not own:
            hooked = self._commands("commit", "push")
            found = result_lines.result_of_tests(self._check_lines) if hooked else None
            if not found:
                return None
            went_through = self._succeeded(hooked[0]) or git_results.new_commit(self._lines, False)
            if found.failed and went_through:
                return None
            return _stated(hooked[0], found)._replace(cause="hook")
        command = own[-1]
        found = result_lines.result_of_tests(self._check_lines, len({each.words for each in own}))
        if found:
            # A summary that shows a failure outweighs exit code 0, unless the runner gave both.
            overruled = found.failed and all(
                self._succeeded(each) and _is_runner(each) for each in own
            )
            return (
                CommandResult("tests", command, "passed") if overruled else _stated(command, found)
            )
        if not self._commands("tests"):
            return CommandResult("tests", command, "unknown")
        return self._unstated("tests", self._commands("tests")[-1])

    def _build(self) -> CommandResult | None:
        own = self._commands("build")
        if not own:
            return None
        # A test can print a compiler's words, and a test's own file can fail to compile.
        shared = self._commands("tests", "checks", "commit")
        ran_tests = shared and result_lines.result_of_tests(self._lines)
        if ran_tests and not ran_tests.text.endswith("[build failed]"):
            return CommandResult("build", own[-1], "unknown")
        return self._unstated("build", own[-1])

    def _unstated(self, work: Work, command: SimpleCommand) -> CommandResult:
        """Returns the result of a build, or of tests that printed no summary."""
        if self._succeeded(command) and (_is_runner(command) or not self._launcher_error):
            error = None if _is_runner(command) else result_lines.compiler_error(self._check_lines)
            if work == "tests" or not error:
                return CommandResult(work, command, "passed")
        alone = all(purpose == work or not _may_fail_aloud(each) for each, purpose in self.purposes)
        error = result_lines.compiler_error(self._check_lines)
        if line := error or (self._launcher_error if alone else None):
            return CommandResult(work, command, "failed", line)
        if work == "build" and (line := result_lines.build_success(self._check_lines)):
            return CommandResult(work, command, "passed", line)
        return CommandResult(work, command, "failed" if self._failed(command) else "unknown")

    @cached_property
    def _launcher_error(self) -> str | None:
        return result_lines.launcher_error(self._check_lines)

    def _commit(self, earlier: list[CommandResult]) -> CommandResult | None:
        own = self._commands("commit")
        if not own:
            return None
        command, lines = own[-1], self._lines
        verbs = {normalise(c.words)[1:2] for c in self.script.commands if c.program == "git"}
        alone = verbs <= {("add",), ("commit",), ("push",), ("status",)}
        if (line := git_results.new_commit(lines, alone)) or self._succeeded(command):
            return CommandResult("commit", command, "passed", line or "")
        failed = CommandResult("commit", command, "failed")
        if line := git_results.hook_error(lines):
            return failed._replace(line=line, cause="hook")
        # A commit that went through says so, unless it was told not to or that was cut off.
        silent = has_flag(command.words, "q", "--quiet") or self._may_be_cut(command)
        silent = silent or bool(git_results.new_commit(lines, alone=True))
        shows_status = ("status",) in verbs
        if (line := git_results.nothing_to_commit(lines)) and not (silent and shows_status):
            return failed._replace(line=line, cause="nothingToCommit")
        last = not any(map(_may_fail_aloud, self._after(command)))
        if (line := git_results.commit_error(lines)) and (last or not silent):
            return failed._replace(line=line)
        if blocker := self._blocker(command, earlier):
            return failed._replace(line=blocker.line, cause="earlierCommand")
        # A hook need not say that it is one.
        checks = self._commands("tests", "build", "checks", "unknown")
        complaint = None if checks else _complaint(lines)
        only_git = all(c.program == "git" for c in self.script.commands if _may_fail_aloud(c))
        certain = command.context == "plain" and command.joined_by != "||"
        ended = self.status != "unknown" or "background" not in lines[0] if lines else False
        if self._failed(command) or (not silent and certain and ended):
            line = complaint or (lines[-1] if lines and last else "")
            return failed._replace(line=line, cause="hook" if only_git else "")
        return CommandResult("commit", command, "unknown")

    def _push(self, earlier: list[CommandResult]) -> CommandResult | None:
        own = self._commands("push")
        if not own:
            return None
        command, lines = own[-1], self._lines
        failed = CommandResult("push", command, "failed")
        refused, line = git_results.push_result(lines) or (False, "")
        commit = next((each for each in earlier if each.work == "commit"), None)
        stopped = commit and commit.outcome == "failed" and commit.cause != "nothingToCommit"
        if (
            commit
            and stopped
            and (not line or line == commit.line or git_results.sent_nothing(line))
        ):
            return failed._replace(line=commit.line, cause="earlierCommand")
        if self._succeeded(command) or (line and not refused):
            return CommandResult("push", command, "passed", "" if refused else line)
        if refused:
            # With no word from the other side, this is all that git says of a hook's refusal.
            local = not any(
                each.startswith(("To ", "fatal:", "error: src", "hint:")) for each in lines
            )
            by_hook = line.startswith("error: failed to push") and local
            return failed._replace(line=line, cause="hook" if by_hook else "")
        if blocker := self._blocker(command, earlier):
            return failed._replace(line=blocker.line, cause="earlierCommand")
        if line := git_results.hook_error(lines) or "":
            return failed._replace(line=line, cause="hook")
        return failed if self._failed(command) else CommandResult("push", command, "unknown")

    def _blocker(
        self, command: SimpleCommand, earlier: list[CommandResult]
    ) -> CommandResult | None:
        """Returns the failure that kept a command from running, as in `pytest && git push`."""
        for result in earlier:
            following = self._after(result.command)
            if result.outcome == "failed" and result.cause != "hook" and command in following:
                chain = following[: following.index(command) + 1]
                joins = [each.joined_by for each in chain if each.context == "plain"]
                if self.status != "ok" and joins[:1] == ["&&"] and {*joins} <= {"&&", "|"}:
                    return result
        return None

    def _after(self, command: SimpleCommand) -> tuple[SimpleCommand, ...]:
        commands = self.script.commands
        return commands[next(at for at, each in enumerate(commands) if each is command) + 1 :]

    def _succeeded(self, command: SimpleCommand) -> bool:
        certain = command.status_reaches_caller and command.joined_by != "||"
        return self.status == "ok" and not self.exit_code and certain

    def _failed(self, command: SimpleCommand) -> bool:
        """Whether the call failed, and no other command can be the cause."""
        suspects = [
            each
            for each in self.script.commands
            if each.status_reaches_caller and each.program not in _CANNOT_FAIL
            if normalise(each.words)[:2] != ("git", "add")
        ]
        return bool(self.status == "error" or self.exit_code) and suspects == [command]

    def _may_be_cut(self, command: SimpleCommand) -> bool:
        """Whether a filter, a redirection or the harness may have dropped its last lines."""
        filters = []
        for each in self._after(command):
            if not each.piped:
                break
            filters.append(each.program)
        return bool(
            {*filters} - {"tail", "tee", "cat"}
            or command.redirects
            or command.program != "git"
            or not self.output
            or len(self.output) > _MAX_UNCUT_CHARS
        )

    def _is_detached(self, command: SimpleCommand) -> bool:
        return command.context == "background" or not self.script.complete


def _stated(command: SimpleCommand, found: result_lines.ResultLine) -> CommandResult:
    outcome: Literal["passed", "failed"] = "failed" if found.failed else "passed"
    return CommandResult("tests", command, outcome, found.text, found.runner)


def _complaint(lines: list[str]) -> str | None:
    """Returns a line in which a check reports a failure."""
    tests = result_lines.result_of_tests(lines)
    return (
        (tests.text if tests and tests.failed else None)
        or result_lines.launcher_error(lines)
        or result_lines.compiler_error(lines)
        or next(filter(_COMPLAINT.match, lines), None)
    )


def _is_runner(command: SimpleCommand) -> bool:
    """Whether the command is the tool itself, and no script that may lose its exit code."""
    is_script = script_call(command.words) and command.words[:2] != ("bun", "test")
    return runner_of(command.words) is not None and not is_script


def _may_fail_aloud(command: SimpleCommand) -> bool:
    return command.program not in _CANNOT_FAIL and kind_of(command) not in ("reads", "watches")
