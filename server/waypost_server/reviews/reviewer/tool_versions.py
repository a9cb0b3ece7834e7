"""The versions of the tools that checks use. One that cannot be found cheaply is left out.

Nothing in the workdir is run. The versions of a virtual environment and of `node_modules` are read
from their files. Any other tool is asked only if the check starts it by a known name on the PATH,
and then with the check's environment, away from the project.
"""

import asyncio
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from waypost_protocol.checks import Check
from waypost_server.runners.expansion import expand
from waypost_server.shell import programs
from waypost_server.shell.commands import SimpleCommand, parse
from waypost_server.shell.script_runners import PACKAGE_MANAGERS
from waypost_server.workspace import venv_overlays
from waypost_server.workspace.command_environment import env_for_checks
from waypost_server.workspace.processes import Env, Processes

MAX_TOOLS = 12
MAX_SECONDS = 5
REMEMBERED_SECONDS = 3600
MAX_READ_BYTES = 64 * 2**10

_PYTHON = re.compile(r"python[\d.]*")
_PYTHON_PACKAGES = frozenset(
    {"black", "coverage", "flake8", "mypy", "nox", "pylint", "pytest", "ruff", "tox"}
)
_NODE_PACKAGES = {"tsc": "typescript"} | {
    name: name for name in ("ava", "eslint", "jest", "mocha", "playwright", "prettier", "vitest")
}
_RUNTIMES = {
    **dict.fromkeys((*PACKAGE_MANAGERS, *_NODE_PACKAGES, "node"), "node"),
    **dict.fromkeys(("java", "mvn", "mvnw", "gradle", "gradlew"), "java"),
    **dict.fromkeys(("ruby", "rake", "rspec"), "ruby"),
    **dict.fromkeys(("php", "phpunit"), "php"),
    **{name: name for name in ("bun", "cargo", "deno", "dotnet", "go")},
}
"""The program to ask, by the one that a check starts."""
_VERSION_OPTIONS = {"go": "version", "java": "-version"}
_PINS = {
    "cargo": ("rust-toolchain", "rust-toolchain.toml"),
    "dotnet": ("global.json",),
    "java": (".java-version",),
    "node": (".node-version",),
    "python": (".python-version",),
    "ruby": (".ruby-version",),
}
"""Files by which a project has a version manager choose another version than it would elsewhere."""
_PINS_OF_ANY = (".tool-versions", "mise.toml", ".mise.toml")
_SAME_ENVIRONMENT = {*programs.NEUTRAL_WRAPPERS, *PACKAGE_MANAGERS, "npx", "cross-env", "uv"}
"""Any other wrapper, such as `conda run`, has tools of its own."""

_VERSION = r"(\d{1,8}(?:\.\d{1,8}){1,3}(?:(?:a|b|rc)\d{1,3})?)"

_remembered: dict[tuple[object, ...], tuple[float, str | None]] = {}


class _Question(NamedTuple):
    """How to ask a tool for its version."""

    argv: tuple[str, ...]
    changed_at: int
    """When the program was last replaced."""


_Found = tuple[str, str | _Question | None]
"""A tool's name, with its version or the way to ask for that."""


async def tool_versions(
    checks: Sequence[Check], root: Path, env: Env, processes: Processes
) -> list[str]:
    """Returns such as `pytest 8.3.4`, in the order in which the checks use the tools."""
    env = env_for_checks(env)

    async def version(source: str | _Question | None) -> str | None:
        return await _ask(source, env, processes) if isinstance(source, _Question) else source

    tools = await asyncio.to_thread(_tools_of, checks, root, env)
    versions = await asyncio.gather(*(version(source) for _, source in tools))
    named = zip(tools, versions, strict=True)
    return list(dict.fromkeys(f"{name} {found}" for (name, _), found in named if found))


async def _ask(question: _Question, env: Env, processes: Processes) -> str | None:
    """Runs the tool. That it gave no answer is remembered too, so a slow one costs time once."""
    now, key = time.monotonic(), (question, env.get("PATH"))
    for old in [each for each, (at, _) in _remembered.items() if at + REMEMBERED_SECONDS < now]:
        del _remembered[old]
    if key not in _remembered:
        done = await processes.run(
            question.argv, cwd=Path("/"), env=env, timeout=MAX_SECONDS, keep=MAX_READ_BYTES
        )
        found = re.search(_VERSION, done.output) if done.exit_code == 0 else None
        _remembered[key] = now, found[1] if found else None
    return _remembered[key][1]


def _tools_of(checks: Sequence[Check], root: Path, env: Env) -> list[_Found]:
    found: list[_Found] = []
    for check in checks:
        for command in parse(check.run).commands:
            if command.words and command.folder and _keeps_environment(command):
                folder = Path(os.path.normpath(root / (check.cwd or "") / command.folder))
                with suppress(OSError, ValueError):
                    found += _Place(root, folder, _search_path(command, folder, env)).tools(command)
    return [each for each in dict.fromkeys(found) if each[1]][:MAX_TOOLS]


def _keeps_environment(command: SimpleCommand) -> bool:
    wrappers = (programs.program_of(words[0]) for words in command.wrappers)
    sets_path = any(each.startswith("PATH=") for each in command.assignments)
    return not sets_path and all(w in _SAME_ENVIRONMENT or _PYTHON.fullmatch(w) for w in wrappers)


def _search_path(command: SimpleCommand, folder: Path, env: Env) -> list[Path]:
    if any(programs.program_of(words[0]) == "uv" for words in command.wrappers):
        return [folder / env.get("UV_PROJECT_ENVIRONMENT", ".venv") / "bin"]
    entries = env.get("PATH", os.defpath).split(os.pathsep)
    # Maven and Gradle prefer that Java.
    if (home := env.get("JAVA_HOME")) and re.fullmatch("(?:mvn|gradle)w?", command.program):
        entries.insert(0, f"{home}/bin")
    return [folder / entry for entry in entries]


@dataclass(frozen=True)
class _Place:
    """Where one command of a check runs."""

    root: Path
    folder: Path
    search_path: list[Path]

    def tools(self, command: SimpleCommand) -> Iterator[_Found]:
        """Yields those that the command starts, itself or through scripts and make targets."""
        starters = (words[0] for words in (*command.wrappers, command.words))
        python = next((w for w in starters if _PYTHON.fullmatch(programs.program_of(w))), None)
        calls = expand(shlex.join(command.words), self.folder)
        started = [command.words[0], *(call.text.partition(" ")[0] for call in calls)]
        for word in dict.fromkeys([python, *started] if python else started):
            name = programs.program_of(word)
            if _PYTHON.fullmatch(name) or name in _PYTHON_PACKAGES:
                # A script's `uv run` or `.venv/bin/python -m` is not seen, and is the likelier way.
                own = word == name != command.program and self._which(f".venv/bin/{name}")
                yield from self._python_tools(name, python or str(own or word))
            if runtime := _RUNTIMES.get(name):
                yield runtime, self._question(runtime, word if name == runtime else runtime)
            if package := _NODE_PACKAGES.get(name):
                files = (f / "node_modules" / package / "package.json" for f in self._upwards)
                if manifest := next(filter(Path.is_file, files), None):
                    yield package, _version_in(manifest, rf'"version"\s*:\s*"{_VERSION}')

    def _python_tools(self, name: str, word: str) -> Iterator[_Found]:
        """Yields the interpreter or a package. `word` is the program that the check starts."""
        if not (program := self._which(word)):
            return
        is_package, venv = name in _PYTHON_PACKAGES, program.parent.parent
        if venv_overlays.is_venv(venv):
            yield "python", _version_in(venv / "pyvenv.cfg", rf"(?m)^version\w* *= *{_VERSION}")
            yield name, _installed(venv, name) if is_package else None
        else:
            module = ("-m", name) if is_package and program.name != name else ()
            yield name if is_package else "python", self._question("python", word, *module)

    def _question(self, runtime: str, word: str, *arguments: str) -> _Question | None:
        program = None if "/" in word else self._which(word)
        pins = (*_PINS.get(runtime, ()), *_PINS_OF_ANY)
        if not program or any((f / pin).exists() for f in self._upwards for pin in pins):
            return None
        if any(p.resolve().is_relative_to(self.root.resolve()) for p in (program, program.parent)):
            return None
        option = _VERSION_OPTIONS.get(runtime, "--version")
        return _Question((str(program), *arguments, option), program.stat().st_ctime_ns)

    def _which(self, word: str) -> Path | None:
        places = [self.folder] if "/" in word else self.search_path
        return next((place / word for place in places if shutil.which(place / word)), None)

    @property
    def _upwards(self) -> list[Path]:
        return [f for f in (self.folder, *self.folder.parents) if f.is_relative_to(self.root)]


def _installed(venv: Path, package: str) -> str | None:
    sites = [*venv_overlays.site_packages(venv), *venv_overlays.lent_sites(venv)]
    names = (info.name for site in sites for info in site.glob(f"{package}-*.dist-info"))
    found = re.match(f"{package}-{_VERSION}", next(names, ""))
    return found[1] if found else None


def _version_in(file: Path, pattern: str) -> str | None:
    if not file.is_file():
        return None
    with file.open(errors="replace") as text:
        found = re.search(pattern, text.read(MAX_READ_BYTES))
    return found[1] if found else None
