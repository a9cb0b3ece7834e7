"""A folder of the repository, with the files that a clone would have."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

_MAX_FILE_BYTES = 2**20
_NOT_A_PACKAGE = re.compile(
    r"(?i)[._].*|(?:.*[-_])?(?:fixtures?|examples?|samples?)|tests?|test[-_]?data|e2e|fuzz|demos?"
    r"|vendor(?:ed)?|third[-_]?party|external|node_modules|templates?|playgrounds?|docs?"
    r"|bench(?:es|marks?)?"
)


@dataclass(frozen=True)
class Folder:
    root: Path
    listing: frozenset[str] = field(compare=False, repr=False)
    """Every file of the repository that git does not ignore."""
    path: str = "."
    """Relative to the root."""

    @cached_property
    def files(self) -> list[str]:
        """The files at any depth, relative to this folder."""
        prefix = "" if self.path == "." else f"{self.path}/"
        return sorted(name.removeprefix(prefix) for name in self.listing if name.startswith(prefix))

    def at(self, path: str) -> "Folder":
        return Folder(self.root, self.listing, self._from_root(path))

    def relative(self, other: "Folder") -> str:
        return posixpath.relpath(f"/{other.path}", f"/{self.path}")

    def contains(self, other: "Folder") -> bool:
        """Whether the other is this folder, or lies in it."""
        return self.path == "." or f"{other.path}/".startswith(f"{self.path}/")

    def upwards(self) -> list["Folder"]:
        """Returns this folder and those around it, the nearest first."""
        return [self] if self.path == "." else [self, *self.at("..").upwards()]

    def has(self, *names: str) -> bool:
        """Whether any of these files is here."""
        return any(self._from_root(name) in self.listing for name in names)

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, self.files))

    def holding(self, pattern: str) -> list["Folder"]:
        """Returns the folders, from this one down, that have a file of such a name."""
        names = self.matching(rf"(?:.*/)?(?:{pattern})")
        return [self.at(path) for path in sorted({posixpath.dirname(name) for name in names})]

    def packages(self, manifest: str) -> list["Folder"]:
        """Returns the folders with such a manifest, except examples, fixtures and the like."""
        return [
            folder
            for folder in self.holding(manifest)
            if folder.path == "." or not any(map(_NOT_A_PACKAGE.fullmatch, folder.path.split("/")))
        ]

    def read(self, *names: str) -> str:
        """Returns the text of those of the files that are here."""
        texts = []
        for name in filter(self.has, names):
            try:
                with (self.root / self._from_root(name)).open(
                    encoding="utf-8-sig", errors="replace"
                ) as file:
                    texts.append(file.read(_MAX_FILE_BYTES))
            except OSError:
                continue
        return "\n".join(texts)

    def json(self, name: str) -> dict[str, Any]:
        return table(_parsed(json.loads, self.read(name)))

    def toml(self, name: str) -> dict[str, Any]:
        return table(_parsed(tomllib.loads, self.read(name)))

    def malformed_manifests(self) -> list[str]:
        parsers: dict[str, Callable[[str], object]] = {
            "package.json": json.loads,
            "pyproject.toml": tomllib.loads,
            "Cargo.toml": tomllib.loads,
        }
        return [
            folder._from_root(name)
            for name, parse in parsers.items()
            for folder in self.packages(re.escape(name))
            if _parsed(parse, folder.read(name)) is None
        ]

    def _from_root(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))


def table(value: object, *keys: str) -> dict[str, Any]:
    """Returns the table under these keys of a manifest. Anything else there reads as empty."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    """Returns all the strings in a value of a manifest, at any depth."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in strings(item)]
    return [value] if isinstance(value, str) else []


def members(workspace: Folder, manifest: str, globs: list[str]) -> list[Folder]:
    """Returns the packages that a workspace's globs name. One that starts with `!` excludes."""

    def named(folder: Folder, glob: str) -> bool:
        pattern = re.escape(posixpath.normpath(glob.removeprefix("!")))
        pattern = pattern.replace(r"\*\*/", "(?:.*/)?").replace(r"/\*\*", "(?:/.*)?")
        pattern = pattern.replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
        return bool(re.fullmatch(pattern, workspace.relative(folder)))

    return [
        folder
        for folder in workspace.holding(manifest)
        if folder != workspace
        and {glob.startswith("!") for glob in globs if named(folder, glob)} == {False}
    ]


def _parsed(parse: Callable[[str], object], text: str) -> object:
    try:
        return parse(text)
    except (ValueError, RecursionError):
        return None
