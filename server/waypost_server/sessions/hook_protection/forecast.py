"""The files as a call would leave them. Nothing is read or worked out until it is asked for."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from waypost_server.sessions.edit_scope import within

MAX_CHARS = 2**20
MAX_CHANGES = 100

Text = str | None
"""A file's text: empty if there is no such file, and None if it cannot be known."""
Source = Callable[[str], Awaitable[Text]]
"""Gives the new text of a file, from its path."""


@dataclass(frozen=True)
class Forecast:
    """One change, on top of those before it. With no `earlier`, it is the files as they are."""

    earlier: "Forecast | None" = None
    path: str = ""
    """The real path of a file, or of a folder whose files all change."""
    source: Source | None = None
    depth: int = 0
    _texts: dict[str, Text] = field(default_factory=dict)

    def with_source(self, path: str, source: Source) -> "Forecast":
        if self.depth >= MAX_CHANGES:
            return self
        return Forecast(self, os.path.realpath(path), source, self.depth + 1)

    def with_text(self, path: str, text: Text) -> "Forecast":
        return self.with_source(path, constant(text))

    def with_edit(self, path: str, edit: Callable[[str], Text]) -> "Forecast":
        return self.with_source(path, edited(self.read, edit))

    def changed_paths(self) -> list[str]:
        return [*self.earlier.changed_paths(), self.path] if self.earlier else []

    async def read(self, path: str) -> Text:
        if not (self.earlier and self.source):
            return read_file(path)
        if not within(path, self.path):
            return await self.earlier.read(path)
        if path not in self._texts:
            text = await self.source(path)
            self._texts[path] = None if text and len(text) > MAX_CHARS else text
        return self._texts[path]

    def file(self, path: str) -> Source:
        """Returns a source that gives this file's text, whichever is asked for."""
        return lambda _: self.read(os.path.realpath(path))


def constant(text: Text) -> Source:
    async def source(_: str) -> Text:
        return text

    return source


def edited(source: Source, edit: Callable[[str], Text]) -> Source:
    async def result(path: str) -> Text:
        text = await source(path)
        return None if text is None else edit(text)

    return result


def read_file(path: str) -> Text:
    with suppress(OSError, ValueError):
        file = Path(path)
        if not file.exists():
            return ""
        if file.is_file() and file.stat().st_size <= MAX_CHARS:
            return file.read_text(errors="replace")
    return None
