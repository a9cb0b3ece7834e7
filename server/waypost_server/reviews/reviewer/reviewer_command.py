"""Where a reviewer command runs: in a scratch copy of the base.

So `./review.sh` is found, the work under review can edit neither that script nor what it loads,
and the files that the command makes there are thrown away.
"""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Collection, Iterator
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
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.outside_files import is_report, is_under, on_disk
from waypost_server.workspace.path_mapping import PathMapping
from waypost_server.workspace.processes import Env
from waypost_server.workspace.scratch_copies import scratch_copy

_KEEP_APART = "Keep the script outside the repository, or commit it before the work begins."


@asynccontextmanager
async def place(command: ReviewerCommand, workdir: Workdir) -> AsyncIterator[Placed]:
    snapshots, root = workdir.snapshots, workdir.root
    checkout = workdir.provisions.checkout if workdir.worktree else command.checkout or root
    work = await workdir.snapshot()
    base = command.base or work
    in_base = set(await snapshots.paths(base))
    changed = {p for c in await snapshots.changes(base, work) for p in (c.path, c.old_path) if p}
    if command.trusts_untracked:
        changed -= set(snapshots.untracked) - in_base
    all_named = named_files(command.run, workdir)
    if command.named_at and checkout == root:
        _refuse_touched(all_named - in_base - changed, root, command.named_at.timestamp())
    named = _relative_paths(command.run)
    withheld = list(filter(holds_credentials, in_base - named))
    tree = await snapshots.with_files_from(base, await snapshots.empty(), withheld)
    # The packages are the checkout's, since those of a worktree are its agent's to change.
    env, scratch = workdir.caller_env, workdir.scratch
    async with scratch_copy(snapshots, tree, checkout, env, scratch, allow_leaks=True) as made:
        copy, env = made[0], _with_own_programs(*made, checkout, workdir.caller_env)
        if command.lends:
            lent = named - changed if checkout == root else named
            await asyncio.to_thread(_lend, lent, checkout, copy)
        run = _redirected(command.run, workdir, copy, in_base)
        env = _with_linked_programs(run, env, root, copy, in_base)
        leading_in = (
            *_words_leading_into(root, run, env).values(),
            *_programs(root, run, env).values(),
        )
        _refuse_edited({path for path in changed if any(is_under(path, p) for p in leading_in)})
        try:
            yield Placed(run, copy, env, _advice(changed & all_named))
        finally:
            workdir.forget_snapshot()  # it may have written there all the same


def named_files(command: str, workdir: Workdir) -> set[str]:
    """Returns the paths in the repository that the command's words may stand for."""
    root, env = workdir.root, workdir.caller_env
    leading_in = _words_leading_into(root, command, env) | _programs(root, command, env)
    return {*_relative_paths(command), *leading_in.values()}


def _with_own_programs(copy: Path, env: Env, checkout: Path, own: Env) -> Env:
    """Returns the copy's environment without the project's venv, unless the person activated it."""
    mapping = PathMapping.between(checkout, copy)
    folders = map(mapping.map_source, own.get("PATH", os.defpath).split(os.pathsep))
    kept = {k: v for k, v in env.items() if k != "VIRTUAL_ENV" or k in own}
    return {**kept, "PATH": os.pathsep.join(folders)}


def _redirected(command: str, workdir: Workdir, copy: Path, in_base: Collection[str]) -> str:
    """Returns the command with full paths into the workdir leading into the copy."""
    for word, path in _words_leading_into(workdir.root, command, workdir.caller_env).items():
        target = on_disk(copy, path)
        if path in in_base or os.path.isdir(target):  # noqa: PTH112 (Path raises for a long word)
            whole_word = rf"(?<![\w./-]){re.escape(word)}(?![\w./-])"
            command = str(target).join(re.split(whole_word, command))
    return command


def _with_linked_programs(
    command: str, env: Env, root: Path, copy: Path, in_base: Collection[str]
) -> Env:
    """Returns an environment in which the programs that link into the workdir are the copy's."""
    (folder := sidecar_of(copy) / "bin").mkdir(parents=True, exist_ok=True)
    for name, path in _programs(root, command, env).items():
        if path in in_base:
            (folder / name).symlink_to(on_disk(copy, path))
    return {**env, "PATH": f"{folder}{os.pathsep}{env['PATH']}"}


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


def _refuse_touched(paths: Collection[str], root: Path, since: float) -> None:
    """Refuses ignored files that have changed during the task, which no snapshot would show."""
    files = {path: on_disk(root, path) for path in paths if not is_report(path)}
    present = {path: file for path, file in files.items() if os.path.isfile(file)}  # noqa: PTH113
    if touched := sorted(path for path, file in present.items() if _changed_at(file) > since):
        raise Refusal(
            "setup",
            f"The reviewer command uses {listed(touched)}, which git ignores and which has changed "
            "during the task. If that was you, resume with --reviewer-command to name it again.",
        )


def _changed_at(file: Path) -> float:
    """Scratch copies hard-link what is in node_modules, which counts as a change of status."""
    return file.stat().st_mtime if "node_modules" in file.resolve().parts else file.stat().st_ctime


def _words(command: str) -> set[str]:
    """Returns the words that may name a file, with the values of `--option=value`."""
    return {path for each in commands.parse(command).commands for path in _paths_in(each)}


def _paths_in(command: commands.SimpleCommand) -> Iterator[str]:
    for word in (word for words in (command.words, *command.wrappers) for word in words):
        if path := word.partition("=")[2] if word.startswith("-") else word:
            yield path
            if command.folder and command.folder != "." and path[0] not in "/~$":
                yield f"{command.folder}/{path}"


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


def _programs(root: Path, command: str, env: Env) -> dict[str, str]:
    """Returns the programs that PATH finds among the workdir's files, each with that file."""
    entries = env.get("PATH", os.defpath).split(os.pathsep)
    folders = os.pathsep.join(entry for entry in entries if entry.startswith("/"))
    parsed = commands.parse(command).commands
    names = {words[0] for each in parsed for words in (each.words, *each.wrappers) if words}
    found = {name: shutil.which(name, path=folders) for name in names if "/" not in name}
    real = {name: Path(file).resolve() for name, file in found.items() if file}
    return {n: escape_path(p.relative_to(root)) for n, p in real.items() if p.is_relative_to(root)}


def _lend(paths: Collection[str], checkout: Path, copy: Path) -> None:
    """Copies those of the files that the checkout has and the copy lacks."""
    for path in paths:
        source, target = on_disk(checkout, path), on_disk(copy, path)
        is_missing = not os.path.lexists(target) and target.resolve().is_relative_to(copy)
        if is_missing and os.path.isfile(source):  # noqa: PTH113 (Path raises for a long word)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target)
