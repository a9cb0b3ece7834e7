"""Finds how a project itself calls a tool, in its workflows, tox.ini, Makefile and tasks."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from waypost_server.config.check_discovery import scripts
from waypost_server.config.check_discovery.folders import Folder, strings, table
from waypost_server.shell.recipes import logical_lines

_WORKFLOW = r"\.github/workflows/[^/]+\.ya?ml"
_AUTOMATION = (
    r"\.github/.*\.ya?ml|\.pre-commit-config\.yaml|tox\.\w+|noxfile\.py|tasks\.py|Makefile"
    r"|[Jj]ustfile|Taskfile\.ya?ml|(?:scripts?|\.?ci)/[^/]+"
)
_TASK_TABLES = (("poe", "tasks"), ("pdm", "scripts"), ("taskipy", "tasks"))
_WORKING_DIRECTORY = re.compile(r"""working-directory: *["']?([^"'\n]+)""")


def own_command(folder: Folder, tool: str) -> str | None:
    """Returns the first call of a tool in this folder that can be repeated as it stands."""
    for place, line in _command_lines(folder):
        # A variable, a glob or a failure that is let pass would mean something else here.
        if tool not in line or re.search(r"[$`{*|]|--exit-zero|--install-types", line):
            continue
        for call in scripts.calls(place, line):
            command = shlex.join(call.words)
            if call.folder == folder and call.runs(tool) and scripts.is_fit(folder, command):
                return command
    return None


def is_unenforced(folder: Folder, tool: str) -> bool:
    """Whether the project has workflows, and yet nothing of its automation names a Python tool."""
    if not folder.upwards()[-1].matching(_WORKFLOW):
        return False
    texts = []
    for place in folder.upwards():
        tools = table(place.toml("pyproject.toml"), "tool")
        tasks = [table(tools, *keys) for keys in (*_TASK_TABLES, ("tox",), ("hatch", "envs"))]
        texts += [place.read(*place.matching(_AUTOMATION)), *strings(tasks)]
    return not re.search(rf"\b{tool}\b", "\n".join(texts))


def _command_lines(folder: Folder) -> Iterator[tuple[Folder, str]]:
    root = folder.upwards()[-1]
    for name in root.matching(_WORKFLOW):
        for path, text in _workflow_lines(root.read(name)):
            pattern = re.sub(r"\$\{\{ *matrix\..*?\}\}", "*", root.at(path).path)
            yield folder if fnmatchcase(folder.path, pattern) else root.at(path), text
    for commands in re.findall(r"(?m)^commands *=(.*(?:\n[ \t].*)*)", folder.read("tox.ini")):
        for line in logical_lines(re.sub(r"\{posargs:?(.*?)\}", r"\1", commands)):
            yield folder, line.text
    for recipe in scripts.make_targets(folder).values():
        yield from ((folder, line.text) for line in recipe.lines if not line.ignores_errors)
    tools = table(folder.toml("pyproject.toml"), "tool")
    tasks = [table(tools, *keys) for keys in _TASK_TABLES]
    yield from ((folder, task.replace("${PWD}", ".")) for task in strings(tasks))


def _workflow_lines(text: str) -> Iterator[tuple[str, str]]:
    """Yields the lines that a GitHub workflow runs, each with its working directory."""
    head, _, jobs = "\n".join(line.text for line in logical_lines(text)).partition("jobs:\n")
    indent = " " * (len(jobs) - len(jobs.lstrip(" ")))
    for job in re.split(rf"(?m)^{indent}(?=\S)", jobs):
        settings, _, steps = job.partition("steps:\n")
        for step in re.split(r"(?m)^(?= *- )", steps):
            run = re.search(
                r"(?m)^( *)run: *(?:\|-?)?(.*(?:\n\1 .*)*)", step.replace("- ", "  ", 1)
            )
            if run and "continue-on-error: true" not in settings + step:
                path, *_ = *_WORKING_DIRECTORY.findall(f"{step}\n{settings}\n{head}"), "."
                for line in run[2].splitlines():
                    yield path, re.sub(r"""^(["'])(.*)\1$""", r"\2", line.strip())
