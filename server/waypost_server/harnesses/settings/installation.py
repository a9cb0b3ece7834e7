"""Putting parts into their files, or taking them out: in all of the files, or in none."""

from collections.abc import Callable
from contextlib import suppress
from json import JSONDecodeError
from pathlib import Path
from tomllib import TOMLDecodeError

from pydantic import BaseModel

from waypost_server.harnesses.settings import files, parts
from waypost_server.harnesses.settings.parts import Part
from waypost_server.store import Record, Store

KIND = "settingsFile"


class Before(BaseModel):
    """What an installation found, so that undoing it removes no more than it made."""

    kept: list[str] = []


def is_installed(part: Part) -> bool:
    return bool(_edits([part], lambda part, text: part.removed(text, ())))


def additions(wanted: list[Part]) -> dict[Path, str]:
    """The new text of each file that is not as it should be."""
    return _edits(wanted, lambda part, text: part.added(text))


async def install(wanted: list[Part], store: Store) -> list[Path]:
    edits = additions(wanted)
    present = {part.file for part in wanted if is_installed(part)}
    found = {
        file: list(parts.empties(files.peek(file))) if file.exists() else []
        for file in edits.keys() - present
    }
    _write(dict(edits))
    await store.commit(records=[Record(KIND, str(f), Before(kept=k)) for f, k in found.items()])
    return list(edits)


async def uninstall(wanted: list[Part], store: Store, root: Path | None) -> list[Path]:
    """Within a project's `root`, folders that are left empty go too."""
    kept = {p.file: (await store.get(KIND, str(p.file), Before) or Before()).kept for p in wanted}
    kept = {file: [*names, *[""] * file.is_symlink()] for file, names in kept.items()}
    edits = _edits(wanted, lambda part, text: part.removed(text, kept[part.file]))
    _write({file: text if text or "" in kept[file] else None for file, text in edits.items()})
    for folder in sorted({folder for file in edits for folder in file.parents}, reverse=True):
        if root in folder.parents:
            with suppress(OSError):
                folder.rmdir()
    await store.commit(records=[Record(KIND, str(file), None) for file in edits])
    return list(edits)


def _edits(wanted: list[Part], edit: Callable[[Part, str], str]) -> dict[Path, str]:
    before = {part.file: files.read(part.file) or "" for part in wanted}
    after = dict(before)
    for part in wanted:
        text = after[part.file]
        mark = files.BOM * text.startswith(files.BOM)
        try:
            after[part.file] = mark + edit(part, text.removeprefix(mark))
        except (JSONDecodeError, TOMLDecodeError) as error:
            kind = "JSON" if isinstance(error, JSONDecodeError) else "TOML"
            raise files.unusable(part.file, f"it is not valid {kind}. {error}") from None
        except (ValueError, RecursionError) as error:
            raise files.unusable(part.file, error) from None
    return {file: text for file, text in after.items() if text != before[file]}


def _write(edits: dict[Path, str | None]) -> None:
    for file in edits:
        files.require_writable(file)
    for file, text in edits.items():
        files.write(file, text)
