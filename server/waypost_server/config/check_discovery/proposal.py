"""Turns the packages of a repository into one list of checks, and one setup command."""

import math
import re
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from waypost_protocol.checks import Check
from waypost_server.config.check_discovery import go, make, node, python, rust, scripts
from waypost_server.config.check_discovery.folders import Folder
from waypost_server.config.check_discovery.packages import Candidate, Package

_MAX_CHECKS = 100
_ORDER = ("build", "lint", "test")


class Proposal(NamedTuple):
    checks: list[Check]
    setup: str | None
    malformed: list[str]
    """Manifests that could not be parsed, and so were taken as empty."""


def propose(path: Path, files: Iterable[str], installed: Callable[[str], bool]) -> Proposal:
    """Returns the proposal for these files. `installed` says whether a program is on the PATH."""
    present = (name for name in files if name.isprintable() and (path / name).is_file())
    root = Folder(path, frozenset(present))
    packages = [
        *python.find(root),
        *node.find(root),
        *go.find(root, installed),
        *rust.find(root, installed),
    ]
    packages = [package for package in packages if package.candidates]
    for folder in dict.fromkeys([root, *(package.folder for package in packages)]):
        packages.append(make.prefer_target(folder, packages, installed))
    owners = {each: package for package in packages for each in package.candidates}
    paths = {id(package): _paths(package, packages) for package in packages if package.candidates}
    checks = [
        Check(
            run=each.run,
            cwd=None if each.folder == root else each.folder.path,
            paths=paths[id(owners[each])],
        )
        for each in _without_repeats(sorted(owners, key=lambda each: _ORDER.index(each.purpose)))
    ]
    setup = [_from_root(each.folder.path, each.setup) for each in packages if each.setup]
    return Proposal(_within_limit(checks), " && ".join(setup) or None, root.malformed_manifests())


def _without_repeats(candidates: list[Candidate]) -> list[Candidate]:
    """Drops each candidate whose work another does too. The builds are the first among them."""
    calls = {each: set(scripts.calls(each.folder, each.run)) for each in candidates}

    def covers(other: Candidate, one: Candidate) -> bool:
        if one.tool:
            return any(call.folder == one.folder and call.runs(one.tool) for call in calls[other])
        return bool(calls[one]) and calls[one] <= calls[other]

    kept = list(candidates)
    builds = [each for each in candidates if each.purpose == "build"]
    for one in candidates[len(builds) :]:
        if any(covers(other, one) for other in kept if other != one):
            kept.remove(one)
    # A build can go only while no later one is left that may need it. The script that repeats
    # it takes its place, before the linters that may need it too.
    for at, build in reversed(list(enumerate(builds))):
        if not (script := next((each for each in kept[at + 1 :] if covers(each, build)), None)):
            break
        kept.remove(script)
        kept[at] = script
    return kept


def _paths(package: Package, packages: list[Package]) -> list[str]:
    """Returns globs for everything but the packages that this one cannot depend on.

    Those lie beside it, are in another language, and are named in none of its files. Shared
    files, and folders that are added later, still run its checks.
    """
    folder = package.folder

    def ecosystems(place: Folder) -> set[str]:
        return {each.ecosystem for each in packages if place.contains(each.folder)} - {"make"}

    others = [
        other
        for other in dict.fromkeys(each.folder for each in packages)
        if not (other.contains(folder) or folder.contains(other))
        and not ecosystems(other) & ecosystems(folder)
    ]
    for name in folder.files if others else ():
        text = folder.read(name)
        others = [other for other in others if not _names_folder(text, other)]
    escaped = [re.sub(r"[\\*?\[\]]", r"\\\g<0>", other.path) for other in others]
    return ["*", *(f"!/{path}/**" for path in escaped)] if others else []


def _names_folder(text: str, folder: Folder) -> bool:
    parts = folder.path.split("/")
    return any(f"{before}{name}" in text for before in ("../", '"', "'") for name in parts)


def _within_limit(checks: list[Check]) -> list[Check]:
    """Joins neighbours where there are more checks than the file may hold."""
    if len(checks) <= _MAX_CHECKS:
        return checks
    size = math.ceil(len(checks) / _MAX_CHECKS)
    commands = [_from_root(check.cwd or ".", check.run) for check in checks]
    return [Check(run=" && ".join(commands[at : at + size])) for at in range(0, len(checks), size)]


def _from_root(path: str, command: str) -> str:
    return command if path == "." else f"(cd {shlex.quote(f'./{path}')} && {command})"
