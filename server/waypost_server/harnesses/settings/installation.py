"""Putting parts into their files, or taking them out: in all of the files, or in none."""

from collections.abc import Callable
from contextlib import suppress
from json import JSONDecodeError
from pathlib import Path
from tomllib import TOMLDecodeError

from pydantic import BaseModel

from waypost_server.config import syntax_errors
from waypost_server.harnesses.settings import files, parts
from waypost_server.harnesses.settings.parts import Part
from waypost_server.store import Record, Store

KIND = "settingsFile"


class Before(BaseModel):
    """What an installation found, so that undoing it removes no more than it made."""

    kept: list[str] = []
    blank: str | None = None
    """The text of a file that held nothing."""


def is_installed(part: Part) -> bool:
    return bool(_edits([part], lambda part, text: part.removed(text, ())))


def additions(wanted: list[Part]) -> dict[Path, str]:
    """The new text of each file that is not as it should be."""
    return _edits(wanted, lambda part, text: part.added(text))


async def install(wanted: list[Part], store: Store) -> list[Path]:
    edits = additions(wanted)
    present = {part.file for part in wanted if is_installed(part)}
    records = [Record(KIND, str(file), _as_found(file)) for file in edits.keys() - present]
    _write(dict(edits))
    await store.commit(records=records)
    return list(edits)


async def uninstall(wanted: list[Part], store: Store, root: Path | None) -> list[Path]:
    """Within a project's `root`, folders that are left empty go too."""
    wanted = [wanted[0], *(part for part in wanted[1:] if files.mentions(part.file, parts.SERVER))]
    found = {p.file: await store.get(KIND, str(p.file), Before) or Before() for p in wanted}
    edits = _edits(wanted, lambda part, text: part.removed(text, found[part.file].kept))
    _write({file: _left(file, text, found[file]) for file, text in edits.items()})
    for folder in sorted({folder for file in edits for folder in file.parents}, reverse=True):
        if root in folder.parents:
            with suppress(OSError):
                folder.rmdir()
    await store.commit(records=[Record(KIND, str(file), None) for file in edits])
    return list(edits)


def _as_found(file: Path) -> Before:
    if (text := files.read(file)) is None:
        return Before()
    kept = list(parts.empties(files.peek(file)))
    return Before(kept=kept, blank=text if _is_blank(text) else None)


def _left(file: Path, text: str, before: Before) -> str | None:
    """None if the file is to go. What a link points to is somebody's own, and never goes."""
    if before.blank is not None and _is_blank(text):
        return before.blank
    if text.removeprefix(files.BOM) or "" in before.kept:
        return text
    return "{}\n" * (file.suffix == ".json") if file.is_symlink() else None


def _is_blank(text: str) -> bool:
    return "".join(text.removeprefix(files.BOM).split()) in ("", "{}")


def _edits(wanted: list[Part], edit: Callable[[Part, str], str]) -> dict[Path, str]:
    before = {part.file: files.read(part.file) or "" for part in wanted}
    after = dict(before)
    for part in wanted:
        text = after[part.file]
        mark = files.BOM * text.startswith(files.BOM)
        try:
            after[part.file] = mark + edit(part, text.removeprefix(mark))
        except JSONDecodeError as error:
            why = f"it is not valid JSON. {syntax_errors.of_json(error)}"
            raise files.unusable(part.file, why) from None
        except TOMLDecodeError as error:
            why = f"it is not valid TOML. {syntax_errors.of_toml(text.removeprefix(mark), error)}"
            raise files.unusable(part.file, why) from None
        except (ValueError, RecursionError) as error:
            raise files.unusable(part.file, error) from None
    return {file: text for file, text in after.items() if text != before[file]}


def _write(edits: dict[Path, str | None]) -> None:
    for file in edits:
        files.require_writable(file)
    for file, text in edits.items():
        files.write(file, text)
