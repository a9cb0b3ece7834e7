"""How a Python project is installed with the tools that check it: by uv, Poetry, PDM or pip."""

import re
import shlex
from typing import NamedTuple

from waypost_server.config.check_discovery.folders import Folder, strings, table

_REQUIREMENTS = (
    r"(?:(?:dev|tests?)[-_])?requirements(?:[-_.](?:dev|tests?|testing|lint))?\.txt"
    r"|requirements/(?:base|dev|tests?|testing|lint|typing)\.txt|tests?/requirements\.txt"
)
_FOR_TESTS = re.compile(r"tests?|testing")


class Source(NamedTuple):
    """A list of dependencies."""

    kind: str
    """`default` is installed without being asked for. Else `group`, `extra` or `file`."""
    name: str
    distributions: set[str]


class Environment(NamedTuple):
    setup: str | None
    python: str
    """The command that starts its interpreter."""
    activation: str
    """What goes before a command that calls tools by their bare names."""


def sources(folder: Folder) -> list[Source]:
    """Returns the lists of dependencies that the project's installer can use."""
    manifest, manager = folder.toml("pyproject.toml"), _manager(folder)
    poetry, groups = table(manifest, "tool", "poetry"), table(manifest, "dependency-groups")
    uv = table(manifest, "tool", "uv")
    default = [
        *strings(table(manifest, "project").get("dependencies")),
        *table(poetry, "dependencies"),
        *table(poetry, "dev-dependencies"),
        *strings(uv.get("dev-dependencies")),
    ]
    if manager == "pdm":
        default += strings(table(manifest, "tool", "pdm", "dev-dependencies"))
    found = [Source("default", "", _names(default))]
    usual = strings(uv.get("default-groups", "dev"))
    for name in dict.fromkeys([*groups, *table(poetry, "group")]):
        group = table(poetry, "group", name)
        listed = [*_group(groups, name, set()), *table(group, "dependencies")]
        if manager == "uv":
            unasked = name in usual or usual == ["all"]
        else:
            unasked = manager != "pip" and not group.get("optional")
        found.append(Source("default" if unasked else "group", name, _names(listed)))
    extras = table(poetry, "extras") | table(manifest, "project", "optional-dependencies")
    extras |= _setuptools_extras(folder)
    found += [Source("extra", name, _names(strings(listed))) for name, listed in extras.items()]
    if manager == "pip":
        for name in folder.matching(_REQUIREMENTS):
            found.append(Source("file", name, _names(folder.read(name).splitlines())))
    return found


def environment(folder: Folder, members: list[Folder], tools: list[str]) -> Environment:
    """Returns the environment in which the project and these tools are installed."""
    available = [source for each in (folder, *members) for source in sources(each)]
    chosen = [
        source
        for source in available
        if source.kind in ("default", "file") or _FOR_TESTS.fullmatch(source.name)
    ]
    missing = []
    for tool in tools:
        if not any(provides(source, tool) for source in chosen):
            offers = [source for source in available if provides(source, tool)]
            chosen += sorted(offers, key=lambda source: len(source.distributions))[:1]
            missing += [] if offers else [tool]

    def options(**flags: str) -> str:
        named = (f" {flags[s.kind]} {shlex.quote(s.name)}" for s in chosen if s.kind in flags)
        return "".join(dict.fromkeys(named))

    match _manager(folder):
        case "uv":
            flags = " --frozen" if folder.has("uv.lock") else ""
            flags += " --all-packages" if members else ""
            flags += options(group="--group", extra="--extra")
            # `uv run` installs too, so with the same flags a check also works in the checkout.
            setup = f"uv sync{flags}"
            run = f"uv run{flags}{''.join(f' --with {tool}' for tool in missing)} "
        case "poetry":
            setup, run = f"poetry install{options(group='--with', extra='--extras')}", "poetry run "
        case "pdm":
            setup, run = f"pdm sync{options(extra='--group')}", "pdm run "
        case _:
            return _pip_environment(folder, chosen, missing)
    return Environment(setup, f"{run}python", run)


def provides(source: Source, tool: str) -> bool:
    """Whether the list has the tool, or a plugin that brings it."""
    plugins = (f"{tool}-",) if tool in ("pytest", "flake8") else ()
    return any(name == tool or name.startswith(plugins) for name in source.distributions)


def existing_venv(folder: Folder) -> str | None:
    here = folder.root / folder.path
    return next((name for name in (".venv", "venv") if (here / name / "pyvenv.cfg").exists()), None)


def _pip_environment(folder: Folder, chosen: list[Source], missing: list[str]) -> Environment:
    manifest, venv = folder.toml("pyproject.toml"), existing_venv(folder)
    setuptools = folder.read("setup.py", "setup.cfg")
    wanted = [word for s in chosen if s.kind == "file" for word in ("-r", s.name)]
    for group in (source.name for source in chosen if source.kind == "group"):
        # `pip install --group` is newer than the pip that most Pythons bring.
        wanted += _group(table(manifest, "dependency-groups"), group, set())
    extras = ",".join(source.name for source in chosen if source.kind == "extra")
    declares = "install_requires" in setuptools or any(s.distributions for s in chosen)
    is_package = folder.has("setup.py") or {"project", "build-system"} & manifest.keys()
    if is_package and (wanted or declares or folder.at("src").files):
        wanted = ["-e", f".[{extras}]" if extras else ".", *wanted]
    if not wanted:
        return Environment(None, f"{venv}/bin/python" if venv else "python3", _on_path(venv))
    venv = venv or ".venv"
    install = shlex.join(["install", *wanted, *missing])
    setup = f"python3 -m venv {venv} && {venv}/bin/python -m pip {install}"
    return Environment(setup, f"{_on_path(venv)}python3", _on_path(venv))


def _on_path(venv: str | None) -> str:
    """Returns a prefix that puts a venv first on the PATH, where tests look for its programs."""
    return f'PATH="$PWD/{venv}/bin:$PATH" ' if venv else ""


def _manager(folder: Folder) -> str:
    """Returns the installer of the project, or of the uv workspace that it lies in."""
    for name in ("uv", "poetry", "pdm"):
        if folder.has(f"{name}.lock"):
            return name
    if any(
        table(each.toml("pyproject.toml"), "tool", "uv", "workspace") for each in folder.upwards()
    ):
        return "uv"
    tools = table(folder.toml("pyproject.toml"), "tool")
    return next((name for name in ("uv", "poetry") if name in tools), "pip")


def _group(groups: dict[str, object], name: str, seen: set[str]) -> list[str]:
    """Returns the requirements of a dependency group, with those of the groups it includes."""
    seen.add(name)
    items, found = groups.get(name), []
    for item in items if isinstance(items, list) else ():
        if isinstance(item, str):
            found.append(item)
        elif (included := str(table(item).get("include-group"))) not in seen:
            found += _group(groups, included, seen)
    return found


def _setuptools_extras(folder: Folder) -> dict[str, list[str]]:
    """Returns the extras that setup.cfg lists, and those that setup.py spells out."""
    section = re.search(
        r"(?ms)^\[options\.extras_require\](.*?)(?:^\[|\Z)", folder.read("setup.cfg")
    )
    listed = re.findall(r"(?m)^([\w-]+) *=(.*(?:\n[ \t].*)*)", section[1] if section else "")
    code = folder.read("setup.py").partition("extras_require")[2].partition("}")[0]
    listed += re.findall(r"""["']([\w-]+)["'] *: *\[([^\]]*)""", code)
    return {name: re.split(r"""["'\n]""", text) for name, text in listed}


def _names(requirements: list[str]) -> set[str]:
    found = (re.match(r"\s*(\w[\w.-]*)", requirement) for requirement in requirements)
    return {name[1].lower().replace("_", "-") for name in found if name}
