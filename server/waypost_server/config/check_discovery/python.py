"""Finds Python projects and uv workspaces, with their tests, linters and type checkers."""

import re
import shlex
from collections.abc import Iterator

from waypost_server.config.check_discovery import python_environments
from waypost_server.config.check_discovery.ci_commands import is_unenforced, own_command
from waypost_server.config.check_discovery.folders import Folder, members, strings, table
from waypost_server.config.check_discovery.packages import Candidate, Package

_MANIFEST = r"pyproject\.toml|setup\.(?:py|cfg)|requirements(?:-dev)?\.txt|pytest\.ini"
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_TEST_FILE = r"(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py"
_NOT_OWN_TESTS = re.compile(
    r"(?:^|/)(?:\.[^/]*|examples?|samples?|fixtures?|vendor|third_party|templates?|docs?|scripts)/"
)
# Tool: the files that configure it, besides a section in one of `_SETTINGS`.
_LINTERS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "pylint": (),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "basedpyright": ("pyrightconfig.json",),
    "pyright": ("pyrightconfig.json",),
    "ty": ("ty.toml",),
}


def find(root: Folder) -> Iterator[Package]:
    projects = list(dict.fromkeys([root, *root.packages(_MANIFEST)]))
    taken: set[Folder] = set()
    for folder in projects:
        if folder in taken:
            continue
        workspace = table(folder.toml("pyproject.toml"), "tool", "uv", "workspace")
        excluded = [f"!{glob}" for glob in strings(workspace.get("exclude"))]
        inner = members(folder, r"pyproject\.toml", strings(workspace.get("members")) + excluded)
        taken.update(inner)
        yield _package(folder, inner, projects)


def _package(folder: Folder, inner: list[Folder], projects: list[Folder]) -> Package:
    places = [folder, *(member for member in inner if member in projects)]
    sources = [each for place in places for each in python_environments.sources(place)]
    venv = folder.root / folder.path / (python_environments.existing_venv(folder) or ".venv")
    only_lent = not python_environments.environment(folder, inner, []).setup

    def can_run(tool: str) -> bool:
        declared = any(python_environments.provides(source, tool) for source in sources)
        return declared or (only_lent and (venv / "bin" / tool).exists())

    linters: list[tuple[Folder, str, str]] = []
    for tool in filter(can_run, _LINTERS):
        # What the root of a workspace runs stands for its members.
        commands = [(place, tool, run) for place in places if (run := _linter(place, tool))]
        linters += commands[:1] if commands and commands[0][0] == folder else commands
    # Settings at the root say which tests there are. Otherwise members run apart, since their
    # test modules often have the same names.
    tested = [folder] if inner and _has_testpaths(folder) else places
    declared = any(python_environments.provides(source, "pytest") for source in sources)
    tests = [(place, run) for place in tested if (run := _tests(place, projects, declared))]

    tools = [tool for _, tool, _ in linters]
    tools += ["pytest"] if any(run.startswith("-m pytest") for _, run in tests) else []
    environment = python_environments.environment(folder, inner, list(dict.fromkeys(tools)))
    found = [Candidate("lint", at, environment.activation + run, tool) for at, tool, run in linters]
    for at, run in tests:
        runner = run.removeprefix("-m ").split()[0]
        found.append(Candidate("test", at, f"{environment.python} {run}", runner))
    return Package("python", folder, found, environment.setup, environment.activation)


def _linter(folder: Folder, tool: str) -> str | None:
    """Returns the command of a linter that the project runs or has configured."""
    own = own_command(folder, "ruff check" if tool == "ruff" else tool)
    settings = folder.read(*_SETTINGS, *_LINTERS[tool])
    section = re.search(rf"(?ms)^\[(?:tool\.)?{tool}[\].](.*?)(?:^\[|\Z)", settings)
    if not (own or section or folder.has(*_LINTERS[tool])):
        return None
    if tool == "ruff":
        fixes = re.search(r"(?m)^\s*fix *= *true", settings)
        return (own or "ruff check .").replace("check", "check --no-fix" if fixes else "check", 1)
    if own or tool == "pylint":  # which few projects pass without their own options
        return own
    if tool != "flake8" and is_unenforced(folder, tool):
        return None  # Type errors gather where nothing checks for them.
    if tool == "mypy" and section and re.search(r"(?m)^(?:files|packages|modules) *=", section[1]):
        return tool
    if tool in ("mypy", "flake8"):
        code = _source_paths(folder)
        return shlex.join([tool, *code]) if code else None
    return "ty check" if tool == "ty" else tool


def _source_paths(folder: Folder) -> list[str]:
    """Returns `src`, or else the import packages, or else the modules that lie in the folder."""
    if folder.matching(r"src/.*\.py"):
        return ["src"]
    packages = folder.matching(r"(?!tests?/|docs?/|examples?/)\w+/__init__\.py")
    modules = folder.matching(r"(?!test_|setup\.|conftest\.|noxfile\.)\w+\.py")
    return [name.partition("/")[0] for name in packages] or modules


def _has_testpaths(folder: Folder) -> bool:
    return bool(re.search(r"(?m)^\s*testpaths *=", folder.read(*_SETTINGS, "pytest.ini")))


def _tests(folder: Folder, projects: list[Folder], has_pytest: bool) -> str | None:
    """Returns the interpreter's arguments that run the folder's own tests."""
    inner = [project for project in projects if project != folder and folder.contains(project)]
    everything = folder.matching(_TEST_FILE)
    theirs = {name for name in everything if any(p.contains(folder.at(name)) for p in inner)}
    own = [name for name in everything if name not in theirs and not _NOT_OWN_TESTS.search(name)]
    settings = folder.read(*_SETTINGS, "pytest.ini")
    configured = folder.has("pytest.ini") or re.search(r"(?m)^\[(?:tool[.:])?pytest", settings)
    if _has_testpaths(folder) or (configured and "python_files" in settings):
        return "-m pytest -q"
    if folder.has("manage.py") and not (has_pytest or configured):
        return "manage.py test" if own or folder.matching(r".*/tests\.py") else None
    # With no manifest, a stray file such as `tools/load_test.py` is no suite.
    usual = re.compile(r"test_[^/]*|test[^/]*/.*|[^/]+/tests/.*")
    if not own or not (folder.matching(_MANIFEST) or any(map(usual.fullmatch, own))):
        return None
    uses_pytest = has_pytest or configured or "pytest" in settings + folder.read(*own)
    if uses_pytest or not re.search(r"(?m)^(?:import|from) unittest\b", folder.read(own[0])):
        if len(own) == len(everything):
            return "-m pytest -q"
        suites = dict.fromkeys(re.sub(r"((?:^|/)tests?)/.*", r"\1", name) for name in own)
        return shlex.join(["-m", "pytest", "-q", *map(_as_operand, suites)])
    top, nested, _ = own[0].partition("/")
    hidden = nested and not folder.has(f"{top}/__init__.py")
    return f"-m unittest discover -s {shlex.quote(_as_operand(top))}" if hidden else "-m unittest"


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path
