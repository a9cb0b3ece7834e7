"""What an agent may not touch: files that its task has not opened to it, and Waypost's controls.

These rules catch mistakes and shortcuts early. They are no sandbox: a review finds changes from the
tree, whichever tool made them.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from waypost_protocol.home import HOME_VARIABLE, ROLE_VARIABLE
from waypost_protocol.tasks import Node, Task
from waypost_protocol.tools import Tool
from waypost_server.config.projects import FILE_NAME
from waypost_server.runtime.access import written_paths
from waypost_server.runtime.contracts import Veto
from waypost_server.runtime.matching import folder_of, script_of
from waypost_server.runtime.programs import operands
from waypost_server.runtime.shell import SimpleCommand
from waypost_server.tasks import graph
from waypost_server.tasks.lifecycle import is_approved
from waypost_server.workspace.repository import Repository

MOST_PATHS = 200

# A shell has its user's role, so a command is open to an agent only if it is listed here.
_OPEN = """
    status, history, review, report, verify, sessions, doctor, demo, daemon status, queue list,
    task start, task submit, task complete, task repair,
    session show, session log, session why, session contracts,
    guard status, guard history, guard handoff, guard evidence"""
_OPEN_TO_THE_ROLE = ("`waypost task plan`", "`waypost task create`", "`waypost task rework`")
_OPEN_COMMANDS = frozenset(tuple(command.split()) for command in _OPEN.split(","))


class Own(NamedTuple):
    """Waypost's own files."""

    home: str
    user_file: str


def written(tool: Tool, cwd: str, user_home: str | None) -> list[str]:
    """The absolute paths that a call evidently changes."""
    if tool.kind == "edit":
        paths: Sequence[str] = tool.paths or ()
    else:
        paths = written_paths(script_of(tool), folder_of(tool, cwd))
    found = []
    for path in paths[:MOST_PATHS]:
        if user_home and (path == "~" or path.startswith("~/")):
            path = user_home + path[1:]
        path = posixpath.join(cwd, path)
        if path.startswith("/") and "\0" not in path:
            found.append(os.path.realpath(path))
    return found


def by_task(task: Task, session_id: str, tool: Tool, paths: Sequence[str]) -> Veto | None:
    """A pause stops Waypost's own turns, and does not lock the person out of their agent."""
    if task.pause or not (paths or tool.kind == "edit"):
        return None
    inside = [posixpath.relpath(path, task.cwd) for path in paths if _within(path, task.cwd)]
    if (task.planned and not task.plan_passed) or not is_approved(task):
        if (tool.kind == "edit" and not paths) or _counted(task, inside):
            waits = "has no approved plan yet" if task.planned else "waits for the user's approval"
            return Veto(
                "approval",
                f"Task {task.id} {waits}, so the project's files cannot be changed. "
                "Reading and running checks are allowed.",
            )
        return None
    nodes = _at_work(task, session_id)
    if not nodes or any(node.scope is None for node in nodes):
        return None
    scope = [glob for node in nodes for glob in node.scope or ()]
    allowed = set(graph.matching(scope, inside))
    # A review that found a stray change asks for it to be undone.
    objections = " ".join(node.objection.text for node in nodes if node.objection)
    outside = [path for path in inside if path not in allowed and path not in objections]
    if tool.kind != "edit":
        # A folder, a glob or a scratch file may well leave nothing behind that is out of scope.
        outside = [p for p in outside if Path(task.cwd, p).is_file() and not objections]
    if outside := _counted(task, outside):
        names = " and ".join(repr(node.id) for node in nodes[:5])
        return Veto(
            "scope",
            f"{outside[0]} is outside the scope of {names} in task {task.id}, "
            f"which may change only {', '.join(scope[:20]) or 'nothing'}.",
        )
    return None


def by_ownership(
    own: Own, repository: Repository | None, cwd: str, tool: Tool, paths: Sequence[str]
) -> Veto | None:
    for command in script_of(tool).commands:
        if what := _control(command, own):
            instead = "Ask them."
            if what in _OPEN_TO_THE_ROLE:
                instead = f"As an agent, put `{ROLE_VARIABLE}=agent` in front of it."
            return Veto("ownControls", f"{what} would act with the user's authority. {instead}")
    roots = {cwd, *(map(str, (repository.root, repository.main)) if repository else ())}
    # The worktrees that Waypost makes lie in its home.
    site = str(repository.root) if repository else os.path.realpath(cwd) if paths else cwd
    for path in paths:
        configures = path == own.user_file or (
            posixpath.basename(path) == FILE_NAME and posixpath.dirname(path) in roots | {site}
        )
        at_work = _within(path, site) and _within(site, own.home) and site != own.home
        if configures or (_within(path, own.home) and not at_work):
            what = "configuration" if configures else "state"
            return Veto("ownControls", f"{path} is Waypost's {what}, which only the user changes.")
    return None


def _control(command: SimpleCommand, own: Own) -> str | None:
    program, arguments = command.program, command.words[1:]
    if program == "sqlite3" and "-readonly" not in arguments:
        return "Opening Waypost's database" if any(map(_is_database, arguments)) else None
    if program not in ("waypost", "waypost-hook"):
        return None
    variables = dict(each.partition("=")[::2] for each in command.assignments)
    home = variables.get(HOME_VARIABLE)
    elsewhere = home and home.startswith(("/", "$(")) and posixpath.normpath(home) != own.home
    if variables.get(ROLE_VARIABLE) == "agent" or elsewhere:
        return None
    verbs = operands(arguments)[:2]
    if program == "waypost" and (
        not verbs
        or {"-h", "--help"} & {*arguments}
        or ({verbs[:1], verbs} & _OPEN_COMMANDS and "--accept" not in arguments)
        or (verbs == ("session", "settle") and any(a.startswith("--saw") for a in arguments))
    ):
        return None
    return f"`{' '.join((program, *verbs))[:80]}`"


def _is_database(word: str) -> bool:
    return posixpath.basename(word) == "waypost.db"


def _at_work(task: Task, session_id: str) -> list[Node]:
    """The nodes that a session's edits can be for."""
    running = [node for node in task.nodes if node.state == "running"]
    if delegated := [node for node in running if node.worker == session_id]:
        return delegated
    reviewing = [node for node in task.nodes if node.state == "reviewing"]
    started = any(not node.worker for node in running)
    return [*running, *reviewing, *([] if started else graph.ready(task.nodes))]


def _counted(task: Task, paths: list[str]) -> list[str]:
    """Without what git ignores, which no review sees."""
    ignored = set(graph.matching(list(_ignore_rules(task)), paths)) if paths else set()
    return [path for path in paths if path not in ignored and not path.startswith(".git/")]


def _ignore_rules(task: Task) -> Iterator[str]:
    for file in (Path(task.cwd, ".gitignore"), Path(task.repository, "info/exclude")):
        with suppress(OSError):
            for line in file.read_text(errors="replace").splitlines() if file.is_file() else ():
                # The path of a folder that is being removed has no slash to show what it is.
                if (rule := line.strip().rstrip("/")) and not rule.endswith(("\\", "!")):
                    yield rule


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
