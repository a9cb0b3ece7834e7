"""Where a reviewer command runs: in a scratch copy of the base.

So `./review.sh` is found, the work under review can edit neither that script nor what it loads,
and whatever the command writes there is thrown away.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from string import Template

from waypost_protocol.errors import Refusal
from waypost_server.agents.command_reviewer import Placed
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.shell import commands
from waypost_server.tasks.review_options import ReviewerCommand
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import listed
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.processes import Env

_KEEP_APART = "Keep the script outside the repository, or commit it before the work begins."


@asynccontextmanager
async def command_copy(command: ReviewerCommand, workdir: Workdir) -> AsyncIterator[Placed]:
    snapshots, root = workdir.snapshots, workdir.root
    work = await workdir.snapshot()
    base = command.base or work
    paths = await snapshots.paths(base)
    changed = {p for c in await snapshots.changes(base, work) for p in (c.path, c.old_path) if p}
    checkout = command.checkout or root
    relative = _relative_paths(command.run)
    withheld = [path for path in paths if holds_credentials(path) and path not in relative]
    tree = await snapshots.with_files_from(base, await snapshots.empty(), withheld)
    own = changed & {*snapshots.untracked} - {*paths} if command.is_typed else set()
    of_work = changed - own
    leading_in = _words_leading_into(root, command.run, workdir.env)
    async with workdir.scratch_copy(tree) as (copy, env):
        if command.lends:
            lent = relative - of_work if checkout == root else relative
            await asyncio.to_thread(_lend, lent, checkout, copy)
        run = command.run
        for word, path in sorted(leading_in.items(), key=lambda item: -len(item[0])):
            if path in paths:
                run = run.replace(word, str(on_disk(copy, path)))
        _refuse_edited(of_work & {*_words_leading_into(root, run, env).values()})
        edited = sorted(of_work & named_files(command.run, workdir))
        try:
            yield Placed(run, copy, env, _advice(edited))
        finally:
            workdir.forget_snapshot()  # it may have written there all the same


def named_files(command: str, workdir: Workdir) -> set[str]:
    """Returns the paths in the repository that the command's words may stand for."""
    leading_in = _words_leading_into(workdir.root, command, workdir.env)
    return {*_relative_paths(command), *leading_in.values()}


def _advice(edited: list[str]) -> str | None:
    why = f"It runs in a copy of the base, without the change to {listed(edited)}."
    return f"{why} {_KEEP_APART}" if edited else None


def _refuse_edited(paths: Collection[str]) -> None:
    if paths:
        raise Refusal(
            "setup",
            f"The reviewer command leads to {listed(sorted(paths))}, which is part of the change "
            f"that it is to review. {_KEEP_APART}",
        )


def _words(command: str) -> set[str]:
    """Returns the words that may name a file, with the values of `--option=value`."""
    found = commands.parse(command).commands
    words = {word for each in found for words in (each.words, *each.wrappers) for word in words}
    return {word.partition("=")[2] if word.startswith("-") else word for word in words} - {""}


def _relative_paths(command: str) -> set[str]:
    """Returns the paths in the repository that the words name, read from its root."""
    words = (Template(word).safe_substitute(PWD=".") for word in _words(command))
    paths = (Path(os.path.normpath(word)) for word in words)
    return {escape_path(p) for p in paths if p.parts and p.parts[0] not in ("/", "//", "..")}


def _words_leading_into(root: Path, command: str, env: Env) -> dict[str, str]:
    """Returns the words that reach a file of the workdir from anywhere, each with that file."""
    found, variables = {}, {**env, "PWD": "."}
    for word in _words(command):
        expanded = Template(f"$HOME{word[1:]}" if word.startswith("~/") else word)
        path = Path(expanded.safe_substitute(variables))
        if path.is_absolute() and (real := Path(os.path.realpath(path))).is_relative_to(root):
            found[word] = escape_path(real.relative_to(root))
    return found


def _lend(paths: Collection[str], checkout: Path, copy: Path) -> None:
    """Copies those of the files that the checkout has and the copy lacks."""
    for path in paths:
        source, target = on_disk(checkout, path), on_disk(copy, path)
        is_missing = not os.path.lexists(target) and target.resolve().is_relative_to(copy)
        if is_missing and os.path.isfile(source):  # noqa: PTH113 (Path raises for a long word)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target)
