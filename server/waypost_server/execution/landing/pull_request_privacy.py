"""Makes text fit to be published: no secrets, and no paths of this machine. Pure."""

import re
from collections.abc import Callable
from pathlib import Path

from waypost_protocol.tasks import Task
from waypost_server.redaction import Redactor
from waypost_server.reviews.markdown_text import printable
from waypost_server.workspace.processes import Env

_FOLDER_VARIABLES = {"TMPDIR": "…/", "WAYPOST_HOME": "…/", "HOME": "~/"}
_SYSTEM_PROGRAMS = ("/usr/", "/bin", "/sbin")
# A path begins a word, a file's or an editor's URL, or the value of an option such as `-I`.
_START = (
    r"(?:\bfile://(?:localhost)?|\b[a-z-]+://file/?|(?<![\w.~-])|(?<=\.\.\.)"
    r"|(?P<option>(?<![\w./-])-[A-Za-z]+))"
)
_LOCAL_PATH = re.compile(
    rf"{_START}/(?:(?:home|Users)/[^/\s]+|root|tmp|private|var/(?:tmp|folders))/(?:[^/\s`'\"]+/)*"
)


def publisher(task: Task, env: Env) -> Callable[[str], str]:
    """Returns the function that does so. Paths within the project become relative."""
    redact, roots = Redactor(env), [re.escape(task.cwd)]
    if task.run and task.run.worktree:
        own = Path(task.run.worktree)
        roots.insert(0, rf"{re.escape(str(own.parent))}(?:-\d+)?/{re.escape(own.name)}")
    project = re.compile(rf"{_START}(?:{'|'.join(roots)})(?:(?P<within>/)|(?![\w-]))")
    short = {env.get(name, "").rstrip("/"): to for name, to in _FOLDER_VARIABLES.items()}
    for folder in env.get("PATH", "").split(":"):
        if folder.startswith("/") and not folder.startswith(_SYSTEM_PROGRAMS):
            short[folder.rstrip("/")] = ""
    folders = sorted(filter(None, short), key=len, reverse=True)

    def publish(text: str) -> str:
        text = project.sub(_relative, redact(printable(text)))
        for folder in folders:
            text = re.sub(rf"{_START}{re.escape(folder)}/", rf"\g<option>{short[folder]}", text)
        if home := env.get("HOME", "").rstrip("/"):
            text = re.sub(rf"{_START}{re.escape(home)}(?![\w-]|\.\w)", r"\g<option>~", text)
        return _LOCAL_PATH.sub(r"\g<option>…/", text)

    return publish


def _relative(found: re.Match[str]) -> str:
    return (found["option"] or "") + ("" if found["within"] else ".")
