"""Forecasts what git does to the paths that a command names. One that names none is left out."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.sessions.hook_protection.forecast import (
    MAX_CHARS,
    Forecast,
    Source,
    Text,
    constant,
)
from waypost_server.shell.programs import Words, has_flag, operands, option_value
from waypost_server.workspace.git import Git, GitError

INDEX = ""


def change_of(words: Words, before: Forecast) -> tuple[Words, Source] | None:
    """Returns the paths that git changes, given the words from its verb on, and their new text."""
    options = words[1:]
    named = operands(options, ("-s", "--source", "-m", "--message", "-e", "-b", "-B"))
    if has_flag(options, "np", "--dry-run", "--cached", "--patch"):
        return None
    match words[:1]:
        case ("rm",):
            return named, constant("")
        case ("restore",) if has_flag(options, "W", "--worktree") or not _is_staged(options):
            rev = option_value(options, "-s", "--source") or "HEAD" * _is_staged(options)
            return named, partial(_stored, rev, None)
        case ("checkout",) if named:
            has_rev = options.index("--") > 0 if "--" in options else len(named) > 1
            if has_rev and not named[0].startswith("."):
                return named[1:], partial(_stored, named[0], None)
            return named, partial(_stored, INDEX, None)
        case ("stash",) if named[:1] == ("push",) or "--" in options:
            takes_untracked = has_flag(options, "ua", "--include-untracked", "--all")
            return named, partial(_stored, "HEAD", "" if takes_untracked else None)
        case ("clean",) if not has_flag(options, "Xe"):
            return named, partial(_cleaned, before)
    return None


def _is_staged(options: Words) -> bool:
    return has_flag(options, "S", "--staged")


async def _stored(rev: str, if_absent: Text, path: str) -> Text:
    """Returns a file's text in a commit or in the index."""
    file = Path(path)
    with suppress(GitError, Refusal):
        name = f"{rev}:./{file.name}"
        blob = await Git(file.parent).run("cat-file", "blob", "--", name, limit=MAX_CHARS)
        return blob.decode(errors="replace")
    return if_absent


async def _cleaned(before: Forecast, path: str) -> Text:
    text = await before.read(path)
    return "" if text and await _stored(INDEX, None, path) is None else text
