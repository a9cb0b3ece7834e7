"""Reads from git's output whether a commit or a push went through."""

import re
from collections.abc import Sequence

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
_PUSHED = re.compile(r"(?:[+*] )?(?:[0-9a-f]{7,40}\.{2,3}[0-9a-f]{7,40}|\[new \w+\]) +\S+ +-> ")
_UP_TO_DATE = "Everything up-to-date"
_REJECTED = re.compile(r"! \[(?:remote )?(?:rejected|failure)\]")
_PUSH_ERROR = re.compile(
    r"error: (?:failed to push|src refspec|RPC failed)|fatal: |hint: Updates were rejected"
    r"|Please make sure you have the correct access|and the repository exists\."
    r"|hint: See the 'Note about fast-forwards'"
)


def new_commit(lines: Sequence[str], alone: bool) -> str | None:
    """Returns the line that announces a commit. Other git commands print counts of files too."""
    return _first(_COMMITTED if alone else _COMMIT_HEADER, lines)


def nothing_to_commit(lines: Sequence[str]) -> str | None:
    return _first(_NOTHING_TO_COMMIT, lines)


def commit_error(lines: Sequence[str]) -> str | None:
    """Returns the line in which git refuses a commit for a reason of its own."""
    return _first(_COMMIT_ERROR, lines)


def hook_error(lines: Sequence[str]) -> str | None:
    """Returns the line in which a hook, or a manager of hooks, says that it failed."""
    return _first(_HOOK_ERROR, lines)


def push_result(lines: Sequence[str]) -> tuple[bool, str] | None:
    """Returns whether the last push failed, and the line that says so."""
    failure = None
    for line in reversed(lines):
        if _REJECTED.match(line):
            return True, line
        if _PUSHED.match(line) or line == _UP_TO_DATE:
            # A `fatal:` after a push that went through is a later command's.
            return (True, failure) if failure and "push" in failure else (False, line)
        if _PUSH_ERROR.match(line) and (not failure or line.startswith(("error", "fatal"))):
            failure = line
    return (True, failure) if failure else None


def sent_nothing(line: str) -> bool:
    return line == _UP_TO_DATE


def _first(pattern: re.Pattern[str], lines: Sequence[str]) -> str | None:
    return next(filter(pattern.match, lines), None)
