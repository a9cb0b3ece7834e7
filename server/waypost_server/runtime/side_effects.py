"""What a command that is no test, build, commit or push may have done to an earlier failure."""

import posixpath
import re

from waypost_server.runtime.command_kinds import kind_of
from waypost_server.runtime.command_purposes import Work, purpose_of
from waypost_server.runtime.written_paths import written_operands
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import (
    INTERPRETER,
    has_flag,
    normalise,
    operands,
    option_value,
)

CHECKS: tuple[Work, ...] = ("tests", "build")
PROSE = (".md", ".rst", ".txt")
ABOUT_TESTS = re.compile(r"(?i)test|spec|repro")

_INERT = frozenset({"mkdir", "rmdir", "touch", "chmod", "kill", "export", "unset"})
_RUNS_MORE = re.compile(
    r"subprocess|child_process|system|popen|spawn|exec\w*\(|runpy|\b(?:py|unit)?test|\bgit\b"
)
_WRITES = re.compile(r"write|unlink|remove|rename|shutil|copy|dump\(|rmSync")


def may_put_right(command: SimpleCommand, work: Work, failure: str) -> bool:
    """Whether it may have done the work unseen, or undone a failure that was meant.

    `failure` is the text that names what failed.
    """
    purpose, words = purpose_of(command), normalise(command.words)
    if purpose not in ("unknown", "restores") or command.program in _INERT:
        return False
    script = _inline_script(command)
    if purpose == "unknown" and script is None:
        return True
    if work not in CHECKS or _leaves_files(command):
        return False
    if script is not None:
        return bool(_WRITES.search(script))
    if command.program == "rm":
        return any(_may_be_cause(path, work, failure) for path in operands(words[1:]))
    if words[0] == "git" and words[1] in ("checkout", "switch"):
        return not has_flag(words[2:3], "bc")
    written = written_operands(words)
    return not written or not all(path.endswith(PROSE) for path in written)


def may_edit(command: SimpleCommand) -> bool:
    if kind_of(command) != "changes" or command.program in ("tee", "gh", *_INERT):
        return False
    script = _inline_script(command)
    return not _leaves_files(command) and (script is None or bool(_WRITES.search(script)))


def _leaves_files(command: SimpleCommand) -> bool:
    """Whether it is a git command that changes at most the index and the refs."""
    words = normalise(command.words)
    match words:
        case ("git", "restore", *_):
            return has_flag(words, "S", "--staged") and not has_flag(words, "W", "--worktree")
        case ("git", "reset", *_):
            return not has_flag(words, "", "--hard", "--merge", "--keep")
        case ("git", "apply" | "rm", *_):
            return has_flag(words, "", "--cached", "--check", "--stat")
        case ("git", "clean", *_):
            return has_flag(words, "n", "--dry-run")
    return words[:2] == ("git", "add") or words[:3] == ("git", "stash", "drop")


def _inline_script(command: SimpleCommand) -> str | None:
    """Returns the text of a script that is given in full, and that starts nothing else."""
    if not INTERPRETER.fullmatch(command.program) or command.redirects:
        return None
    fed = command.stdin if command.words[1:] in ((), ("-",)) else None
    text = option_value(command.words[:3], "-c", "-e") or fed
    return text if text and not text.startswith("<") and not _RUNS_MORE.search(text) else None


def _may_be_cause(path: str, work: Work, failure: str) -> bool:
    """Whether removing it may end the failure, as with a test that was only a trial."""
    name = posixpath.basename(path.rstrip("/"))
    stem, suffix = posixpath.splitext(name)
    if re.search(r"[$`*?{]", name) or ABOUT_TESTS.search(path) or stem in failure:
        return True
    return work == "build" and bool(suffix) and suffix in failure
