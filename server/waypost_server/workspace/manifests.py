"""The files that say what a project depends on, and the commands that install it."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from waypost_server.workspace.untracked_files import is_fixture

MANIFEST = re.compile(
    r"(?:^|/)(?:package\.json|(?:package-lock|npm-shrinkwrap)\.json|pnpm-(?:lock|workspace)\.yaml"
    r"|\.npmrc|\.yarnrc(?:\.yml)?|bun\.lockb?|[\w.-]+\.lock|pylock[\w.]*\.toml|pyproject\.toml"
    r"|setup\.(?:py|cfg)|Pipfile|[\w.-]*(?:requirements|constraints)[\w./-]*\.(?:txt|in)"
    r"|environment\.ya?ml|Gemfile|composer\.json|go\.(?:mod|sum|work)|Cargo\.toml|pom\.xml"
    r"|\.gitmodules|patches/[^/]+\.patch)$"
)
# Their tools fetch what is missing whenever they build.
_SELF_INSTALLING = re.compile(r"go\.\w+|Cargo\.\w+|pom\.xml|\.gitmodules")
_DEPENDENCY_KEY = re.compile(r"(?i).*dependenc.*|.*_requires?|overrides|resolutions|sources")

_OPTIONS = r"(?:\s+-\S+(?:\s+[^\s;&|-]\S*)??)*"
_INSTALLS = {
    "node_modules": re.compile(
        rf"\b(?:npm|pnpm|yarn|bun){_OPTIONS}\s+(?:ci|i|install)\b|\byarn(?:\s+--\S+)*\s*(?:$|[;&|)])"
    ),
    "venv": re.compile(
        rf"\b(?:uv|poetry|pdm|pipenv){_OPTIONS}\s+(?:sync|install|venv)\b|-m\s*venv\b|\bvirtualenv\b"
    ),
}
PIP_INSTALL = re.compile(r"\bpip3?\s+install\b")


def installed_by(setup: str | None) -> set[str]:
    """Returns the kinds of dependency folder that a command is known to make from nothing."""
    return {kind for kind, command in _INSTALLS.items() if command.search(setup or "")}


def needs_install(path: str, before: bytes | None, after: bytes | None) -> bool:
    """Whether this change to a file asks for other dependencies than are installed."""
    name = PurePosixPath(path).name
    if not MANIFEST.search(path) or _SELF_INSTALLING.fullmatch(name) or is_fixture(path):
        return False
    if name == "setup.py":
        return any(b"setup(" in (side or b"") for side in (before, after))
    if not (parse := _PARSERS.get(name)):
        return True
    try:
        old, new = (side and parse(side.decode("utf-8-sig")) for side in (before, after))
        return _dependencies(old) != _dependencies(new)
    except (ValueError, RecursionError, configparser.Error):
        return True


def _parse_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


_PARSERS: dict[str, Callable[[str], Any]] = {
    "package.json": json.loads,
    "pyproject.toml": tomllib.loads,
    "setup.cfg": _parse_ini,
}


def _dependencies(table: Any) -> list[Any]:
    found: list[Any] = []
    for key, value in sorted(table.items()) if isinstance(table, dict) else ():
        if key in ("mypy", "ruff", "pytest"):  # their `overrides` and `sources` are settings
            continue
        found += (
            [(key, value)] if value and _DEPENDENCY_KEY.fullmatch(key) else _dependencies(value)
        )
    return found
