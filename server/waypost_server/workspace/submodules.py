"""Submodules. A snapshot holds only the commit that each is at, and none of its files."""

from collections.abc import Mapping
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace.git import Git, GitError, escape_path
from waypost_server.workspace.managed_folders import build_atomically
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.snapshot_index import path_of
from waypost_server.workspace.untracked_files import list_untracked

_LOCAL = ("-c", "protocol.file.allow=always")


async def commits(root: Path) -> dict[str, str]:
    """Returns the commit that the index has for each submodule, by its path."""
    if not (root / ".gitmodules").exists():
        return {}
    entries = await Git.at(root).records("ls-files", "-z", "--stage")
    return {
        escape_path(path_of(entry)): entry.split()[1].decode()
        for entry in entries
        if entry.startswith(b"160000 ")
    }


async def clone_into(copy: Path, checkout: Path, wanted: Mapping[str, str]) -> None:
    """Fills the copy's empty submodules from those that the checkout has, with no network."""
    for path, commit in wanted.items():
        source, target = on_disk(checkout, path), on_disk(copy, path)
        if not (source / ".git").exists() or not target.is_dir() or any(target.iterdir()):
            continue
        try:
            with build_atomically(target, copy.parent) as draft:
                await _clone(source, draft, commit)
        except GitError as error:
            raise _refusal(path, commit, error) from error
        await clone_into(target, source, await commits(target))


async def move_to(copy: Path, checkout: Path, wanted: Mapping[str, str]) -> None:
    """Puts the copy's submodules at these commits, which it takes from the checkout's."""
    await clone_into(copy, checkout, wanted)
    for path, commit in wanted.items():
        source, git = on_disk(checkout, path), Git.at(on_disk(copy, path))
        if not (git.cwd / ".git").exists() or await git.text("rev-parse", "HEAD") == commit:
            continue
        try:
            await git.run(*_LOCAL, "fetch", "--quiet", "--update-shallow", "--", source, commit)
            await _check_out(git, commit)
        except GitError as error:
            raise _refusal(path, commit, error) from error
        await move_to(git.cwd, source, await commits(git.cwd))


def _refusal(path: str, commit: str, error: GitError) -> Refusal:
    advice = "Run `git submodule update --init --recursive` in your checkout."
    message = f"The submodule {path} cannot be set up at {commit[:7]}: {error}. {advice}"
    return Refusal("setup", message)


async def _check_out(git: Git, commit: str) -> None:
    await git.run("checkout", "--quiet", "--detach", commit)
    await git.run("update-ref", "refs/remotes/lent/HEAD", commit)


async def _clone(source: Path, target: Path, commit: str) -> None:
    git = Git.at(target)
    await git.run(*_LOCAL, "clone", "--quiet", "--no-checkout", "--template=", "--", source, ".")
    if not await git.run("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", ok=(0, 1)):
        await git.run(*_LOCAL, "fetch", "--quiet", "--update-shallow", "origin", commit)
    await _check_out(git, commit)
    if url := await Git.at(source).text("config", "remote.origin.url", ok=(0, 1)):
        await git.run("config", "remote.origin.url", url)


async def edited_files(root: Path) -> tuple[list[str], list[str]]:
    """Returns the files inside submodules that no commit has: changed ones, and new ones."""
    changed, new = [], []
    for path in await commits(root):
        inner = on_disk(root, path)
        if (inner / ".git").exists():
            differing = ("diff", "--name-only", "-z", "--no-ext-diff", "--ignore-submodules=dirty")
            names = await Git.at(inner).records(*differing, "HEAD", "--")
            nested = await edited_files(inner)
            changed += [f"{path}/{name}" for name in (*map(escape_path, names), *nested[0])]
            untracked = sorted(map(escape_path, await list_untracked(inner)))
            new += [f"{path}/{name}" for name in (*untracked, *nested[1])]
        elif inner.is_dir():
            new += [f"{path}/{escape_path(Path(file.name))}" for file in inner.iterdir()]
    return changed, new


async def with_unpushed_commits(root: Path) -> list[str]:
    """Returns the submodules that are at a commit which no clone could fetch."""
    unpushed = ("rev-list", "--max-count=1", "HEAD", "--not", "--remotes", "--tags", "--")
    return [
        path
        for path in await commits(root)
        if (on_disk(root, path) / ".git").exists()
        and await Git.at(on_disk(root, path)).run(*unpushed)
    ]
