"""Reads from git's output whether a commit or a push went through."""

import re
from collections.abc import Sequence

from waypost_server.runners import result_lines
from waypost_server.runtime.command_purposes import Work
from waypost_server.runtime.finished_call import Cause, CommandResult, FinishedCall, does_work
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import has_flag, normalise, operands

_COMMIT_HEADER = re.compile(r"\[[^\]]{1,200} [0-9a-f]{7,40}\] ")
_COMMITTED = re.compile(
    rf"{_COMMIT_HEADER.pattern}|\d+ files? changed\b|(?:create|delete) mode \d|mode change \d"
    r"|(?:rename|rewrite) .*%\)$"
)
_NOTHING_TO_COMMIT = re.compile(r"nothing (?:added )?to commit|no changes added to commit")
_COMMIT_ERROR = re.compile(
    r"fatal: |error: (?:gpg failed|pathspec|Committing is not)|Aborting commit"
    r"|Another git process seems|remove the file manually to continue"
    r"|The following paths are ignored"
)
_HOOK_ERROR = re.compile(
    r"""husky\ -\ .*(?:failed|exited) | .{1,80}\.{3}Failed$ | -\ hook\ id:
      | (?i:.{0,40}\b(?:pre-commit|commit-msg|pre-push)\b.{0,30}\b
            (?:failed|rejected|declined|blocked|aborted)\b
          | (?:\W{0,4}|error:\ )commit\ (?:was\ )?(?:aborted|blocked|rejected))
      | ✖\ .*(?:\[FAILED\]|found\ [1-9]\d*\ problems|failed) | 🥊\ (?!lefthook)""",
    re.VERBOSE,
)
# A fetch prints the same, but onto a remote's name.
_PUSHED = re.compile(
    r"(?:[+*] )?(?:[0-9a-f]{7,40}\.{2,3}[0-9a-f]{7,40}|\[new \w+\]) +(\S+) +-> (?![\w-]+/\1$)"
)
_UP_TO_DATE = "Everything up-to-date"
_NOT_BY_HOOK = re.compile(r"To |fatal:|error: src|hint:")
_ANY_ERROR = re.compile(r"(?i).*\b(?:error|failed|conflict)")
_REJECTED = re.compile(r"! \[(?:remote )?(?:rejected|failure)\]")
_PUSH_ERROR = re.compile(
    r"error: (?:failed to push|src refspec|RPC failed)|fatal: |hint: Updates were rejected"
    r"|Please make sure you have the correct access|and the repository exists\."
    r"|hint: See the 'Note about fast-forwards'"
)


def read_commit(call: FinishedCall, earlier: list[CommandResult]) -> CommandResult | None:
    own = call.commands_for("commit")
    if not own:
        return None
    command, lines = own[-1], call.lines
    verbs = {"".join(normalise(c.words)[1:2]) for c in call.script.commands if c.program == "git"}
    # Other git commands print counts of files too.
    success = _COMMITTED if verbs <= {"add", "commit", "push", "status"} else _COMMIT_HEADER
    if (line := _first(success, lines)) or call.exited_ok(command):
        return CommandResult("commit", command, "passed", line)
    if line := _first(_HOOK_ERROR, lines):
        return _failed("commit", command, line, "hook")
    missed = _would_be_seen(call, command) and not _first(_COMMITTED, lines)
    if (line := _first(_NOTHING_TO_COMMIT, lines)) and (missed or "status" not in verbs):
        return _failed("commit", command, line, "nothingToCommit")
    is_last = not any(map(does_work, call.after(command)))
    if (line := _first(_COMMIT_ERROR, lines)) and (missed or is_last):
        return _failed("commit", command, line)
    if blocker := _blocker(call, command, earlier):
        return _failed("commit", command, blocker.line, "earlierCommand")
    if not (missed or call.exited_with_error(command)):
        return CommandResult("commit", command, "unknown")
    # A hook need not say that it is one.
    if all(each.program == "git" for each in call.script.commands if does_work(each)):
        return _failed("commit", command, _complaint(lines), "hook")
    return _failed("commit", command, "")


def read_push(call: FinishedCall, earlier: list[CommandResult]) -> CommandResult | None:
    own = call.commands_for("push")
    if not own:
        return None
    command, lines = own[-1], call.lines
    refused, line = _last_push(lines)
    for commit in (each for each in earlier if each.work == "commit"):
        stopped = commit.outcome == "failed" and commit.cause != "nothingToCommit"
        if stopped and line in ("", commit.line, _UP_TO_DATE):
            return _failed("push", command, commit.line, "earlierCommand")
    if call.exited_ok(command) or (line and not refused):
        return CommandResult("push", command, "passed", "" if refused else line)
    if refused:
        # Of a hook's refusal, git says only that the push failed.
        by_hook = line.startswith("error: failed to push") and not _first(_NOT_BY_HOOK, lines)
        return _failed("push", command, line, "hook" if by_hook else "")
    if blocker := _blocker(call, command, earlier):
        return _failed("push", command, blocker.line, "earlierCommand")
    if line := _first(_HOOK_ERROR, lines):
        return _failed("push", command, line, "hook")
    if call.exited_with_error(command):
        return _failed("push", command, "")
    if call.has_error and command.joined_by == "&&" and _would_be_seen(call, command):
        return _failed("push", command, _complaint(lines), "earlierCommand")
    return CommandResult("push", command, "unknown")


def pushed_branches(output: str) -> list[str]:
    """Returns the branches that the output shows to have been pushed."""
    return [found[1] for line in output.splitlines() if (found := _PUSHED.match(line.strip()))]


def branch_of(result: CommandResult) -> str:
    """Returns the branch that a push was for, or nothing where that is not shown."""
    named = operands(normalise(result.command.words)[2:], ("-o", "--push-option"))[1:]
    if len(named) == 1 and re.fullmatch(r"(?!HEAD$)[\w./-]+", named[0]):
        return named[0]
    found = re.search(r"(\S+) +-> (\S+)", result.line)
    return found[2] if found else ""


def went_through(call: FinishedCall, command: SimpleCommand) -> bool:
    """Whether git went on after the command's hooks."""
    return call.exited_ok(command) or bool(
        _first(_COMMIT_HEADER, call.lines) or _first(_PUSHED, call.lines)
    )


def _would_be_seen(call: FinishedCall, command: SimpleCommand) -> bool:
    """Whether the output would show it if the command had gone through."""
    certain = command.context == "plain" and command.joined_by != "||"
    aloud = command.program == "git" and not has_flag(command.words, "q", "--quiet")
    return certain and aloud and call.shows_ending_of(command)


def _last_push(lines: Sequence[str]) -> tuple[bool, str]:
    """Returns whether the last push failed, and the line that says how it went."""
    failure = ""
    for line in reversed(lines):
        if _REJECTED.match(line):
            return True, line
        if _PUSHED.match(line) or line == _UP_TO_DATE:
            # A `fatal:` after a push that went through is a later command's.
            return (True, failure) if "push" in failure else (False, line)
        if _PUSH_ERROR.match(line) and (not failure or line.startswith(("error", "fatal"))):
            failure = line
    return bool(failure), failure


def _blocker(
    call: FinishedCall, command: SimpleCommand, earlier: list[CommandResult]
) -> CommandResult | None:
    """Returns the failure that kept a command from running, as in `pytest && git push`."""
    for result in earlier if call.status != "ok" else ():
        following = call.after(result.command)
        if result.outcome == "failed" and result.cause != "hook" and command in following:
            chain = following[: following.index(command) + 1]
            joins = [each.joined_by for each in chain if each.context == "plain"]
            if joins[:1] == ["&&"] and {*joins} <= {"&&", "|"}:
                return result
    return None


def _complaint(lines: Sequence[str]) -> str:
    """Returns the line that best says what went wrong."""
    tests = result_lines.result_of_tests(lines)
    if tests and tests.failed:
        return tests.text
    named = result_lines.launcher_error(lines) or result_lines.compiler_error(lines)
    return named or _first(_ANY_ERROR, lines) or "".join(lines[-1:])


def _failed(work: Work, command: SimpleCommand, line: str, cause: Cause = "") -> CommandResult:
    return CommandResult(work, command, "failed", line, cause=cause)


def _first(pattern: re.Pattern[str], lines: Sequence[str]) -> str:
    return next(filter(pattern.match, lines), "")
