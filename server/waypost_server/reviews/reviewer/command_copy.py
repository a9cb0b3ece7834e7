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
from waypost_server.workspace.path_mapping import PathMapping
from waypost_server.workspace.processes import Env
from waypost_server.workspace.scratch_copies import scratch_copy

_KEEP_APART = "Keep the script outside the repository, or commit it before the work begins."


@asynccontextmanager
async def command_copy(command: ReviewerCommand, workdir: Workdir) -> AsyncIterator[Placed]:
    snapshots, root = workdir.snapshots, workdir.root
    checkout = workdir.provisions.checkout if workdir.worktree else command.checkout or root
    work = await workdir.snapshot()
    base = command.base or work
    in_base = set(await snapshots.paths(base))
    changed = {p for c in await snapshots.changes(base, work) for p in (c.path, c.old_path) if p}
    if command.trusts_untracked:
        changed -= set(snapshots.untracked) - in_base
    named = _relative_paths(command.run)
    withheld = list(filter(holds_credentials, in_base - named))
    tree = await snapshots.with_files_from(base, await snapshots.empty(), withheld)
    # The packages are the checkout's, since those of a worktree are its agent's to change.
    async with scratch_copy(snapshots, tree, checkout, workdir.caller_env, workdir.scratch) as made:
        copy, env = made[0], _with_own_programs(*made, checkout, workdir.caller_env)
        if command.lends:
            lent = named - changed if checkout == root else named
            await asyncio.to_thread(_lend, lent, checkout, copy)
        run = _redirected(command.run, workdir, copy, in_base)
        _refuse_edited(changed & {*_words_leading_into(root, run, env).values()})
        try:
            yield Placed(run, copy, env, _advice(changed & named_files(command.run, workdir)))
        finally:
            workdir.forget_snapshot()  # it may have written there all the same


def named_files(command: str, workdir: Workdir) -> set[str]:
    """Returns the paths in the repository that the command's words may stand for."""
    leading_in = _words_leading_into(workdir.root, command, workdir.caller_env)
    return {*_relative_paths(command), *leading_in.values()}


def _with_own_programs(copy: Path, env: Env, checkout: Path, own: Env) -> Env:
    """Returns the copy's environment without the project's venv, unless the person activated it."""
    mapping = PathMapping.between(checkout, copy)
    folders = map(mapping.map_source, own.get("PATH", os.defpath).split(os.pathsep))
    kept = {k: v for k, v in env.items() if k != "VIRTUAL_ENV" or k in own}
    return {**kept, "PATH": os.pathsep.join(folders)}


def _redirected(command: str, workdir: Workdir, copy: Path, in_copy: Collection[str]) -> str:
    """Returns the command with the full paths of the workdir's files leading to the copy's."""
    leading_in = _words_leading_into(workdir.root, command, workdir.caller_env)
    for word in sorted(leading_in, key=len, reverse=True):
        if leading_in[word] in in_copy:
            command = command.replace(word, str(on_disk(copy, leading_in[word])))
    return command


def _advice(edited: Collection[str]) -> str | None:
    why = f"It runs in a copy of the base, without the change to {listed(sorted(edited))}."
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
