"""A task's hidden checks: what is said about them in public, and which commands cannot be one.

A task, its events and its reviews are open to agents, so nothing there may quote such a check.
Only a refusal may, since that goes to the person who gave the command and is not stored.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server import runners
from waypost_server.shell import commands
from waypost_server.shell.programs import Words, operands
from waypost_server.tasks.record import TaskRecord
from waypost_server.workspace.processes import Env
from waypost_server.workspace.untracked_files import holds_dependencies

RULE = "hiddenCheckFailed"
NOT_HIDDEN = (
    "A hidden check runs only files of the repository, which the agent can read and edit. "
    "To hide them, keep them outside it."
)

_READS_FIRST_OPERAND = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|cd|cp|\.|source")
_SOURCE_FILE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs)$")
_VARIABLE = re.compile(r"^~(?=/)|\$(\w+)|\$\{(\w+)\}")
_SYSTEM_FOLDERS = ("/bin/", "/dev/", "/usr/bin/", "/usr/local/bin/")


def of(task: Task | None) -> Sequence[Check]:
    return task.internal.hidden_checks if isinstance(task, TaskRecord) else ()


def summary_for_person(review: Review) -> str:
    """Returns the review's summary and, if a hidden check failed, where to see why."""
    summary = review.summary or ""
    failed = any(finding.rule == RULE for finding in review.findings)
    return f"{summary} `waypost review {review.id} --hidden` shows you why." if failed else summary


def cannot_start_message(task_id: str) -> str:
    return (
        f"A hidden check cannot start. `waypost review {task_id} --hidden` shows you why, "
        f"and `waypost task edit {task_id} --hidden-check CMD` corrects it."
    )


def require_usable(checks: Sequence[Check], root: Path, env: Env) -> None:
    """Refuses a check that names a missing file, or one by a path that is wrong in a copy."""
    for check in checks:
        missing = missing_file(check, env)
        problems = [f"{missing} does not exist."] if missing else _wrong_paths(check, root, env)
        for problem in problems:
            raise Refusal("setup", f"The hidden check `{check.run}` cannot be used: {problem}")


def warnings(checks: Sequence[Check], root: Path, env: Env) -> list[str]:
    return [NOT_HIDDEN] if any(_is_in_plain_sight(check, root, env) for check in checks) else []


def missing_file(check: Check, env: Env) -> str | None:
    """Returns an absolute path that the check's first command has to read, and that is not there.

    A later command may read what an earlier one has made.
    """
    first = next(iter(commands.parse(check.run).commands), None)
    if not first or not first.words or first.context != "plain":
        return None
    words = tuple(_expanded(word, env) for word in first.words)
    paths = (word.partition("::")[0] for word in _inputs(words) if word.startswith("/"))
    literal = (path for path in paths if not {*"$`{"} & {*path})
    return next((p for p in literal if not os.path.lexists(p) and not glob.glob(p)), None)  # noqa: PTH207


def _inputs(words: Words) -> Iterator[str]:
    """Yields those of a command's words that are files to run or to read, if they are paths."""
    yield words[0]
    if runners.runs_tests(" ".join(words)):
        for before, word in pairwise(words):
            may_be_value = before.startswith("-") and before not in ("-q", "-v", "-x")
            if not may_be_value or _SOURCE_FILE.search(word):
                yield word
    elif _READS_FIRST_OPERAND.fullmatch(words[0].rpartition("/")[2]):
        yield from operands(words[1:], ("-c", "-e"))[:1]


def _wrong_paths(check: Check, root: Path, env: Env) -> Iterator[str]:
    for word, path in _paths(check, root, env):
        if word.startswith("/") and path.is_relative_to(root) and not _is_installed(path, root):
            yield (
                f"{word} is inside the repository, where nothing is hidden from the agent. "
                "Keep the check outside it, and name the work's own files by relative paths: "
                "it runs in a copy of the work."
            )
        elif word.startswith("../") and not path.is_relative_to(root) and os.path.lexists(path):
            yield f"it runs in a copy of the work, so write {word} as {path}."


def _is_in_plain_sight(check: Check, root: Path, env: Env) -> bool:
    """Whether it runs the repository's tests or one of its scripts, and adds nothing of its own."""
    paths, script = list(_paths(check, root, env)), commands.parse(check.run).commands
    for word, path in paths:
        is_tool = word.startswith(_SYSTEM_FOLDERS) or path.parent.name == "bin"
        if not path.is_relative_to(root) and not is_tool:
            return False
    if runners.runs_tests(check.run):
        return not any(command.redirects for command in script)  # which may write a test
    if len(script) != 1 or script[0].stdin or len(words := script[0].words) not in (1, 2):
        return False
    is_script = len(words) == 1 or _READS_FIRST_OPERAND.fullmatch(script[0].program)
    return bool(is_script) and any(w == words[-1] and os.path.lexists(p) for w, p in paths)


def _paths(check: Check, root: Path, env: Env) -> Iterator[tuple[str, Path]]:
    """Yields each word of the check, and where it leads from the checkout if it is a path."""
    for command in commands.parse(check.run).commands:
        folder = root / (check.cwd or "") / _expanded(command.folder or "$PWD", env)
        read = [command.stdin[1:]] if command.stdin and command.stdin.startswith("<") else []
        for written in (*command.words, *command.assignments, *read):
            word = _expanded(re.sub(r"^[\w-]+=", "", written).partition("::")[0], env)
            if word.startswith("/") or ("$" not in str(folder) and word):
                place = Path(os.path.normpath(folder / word))
                # A virtual environment's `python` is a link that leads out of it.
                yield word, Path(os.path.realpath(place.parent), place.name)


def _expanded(word: str, env: Env) -> str:
    """Fills in `~` and the variables that are set, but for those that differ in a copy."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or "HOME"
        return found[0] if name in ("PWD", "OLDPWD") else env.get(name, found[0])

    return _VARIABLE.sub(value, word)


def _is_installed(path: Path, root: Path) -> bool:
    folders = (folder for folder in (path, *path.parents) if root in folder.parents)
    return any(holds_dependencies(root, folder) for folder in folders)
