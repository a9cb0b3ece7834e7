"""Who a commit in a worktree is by, and which git hooks it runs."""

from pathlib import Path

from waypost_server.workspace.git import Git
from waypost_server.workspace.processes import Env
from waypost_server.workspace.repository import Repository


async def fallback_identity(worktree: Repository, env: Env) -> dict[str, str]:
    """Returns the variables that name an author or a committer, where git knows none."""
    git = Git(worktree.root, {**env, **worktree.git.variables})
    fallback = {}
    for role in ("AUTHOR", "COMMITTER"):
        ask = ("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT")
        if not await git.text(*ask, ok=(0, 128)):
            fallback[f"GIT_{role}_NAME"] = "Waypost"
            fallback[f"GIT_{role}_EMAIL"] = "waypost@localhost"
    return fallback


async def has_hooks(worktree: Repository, env: Env) -> bool:
    ask = ("config", "--get-regexp", r"^(core\.hookspath$|hook\.)")
    settings = (await Git(worktree.root, env).text(*ask, ok=(0, 1))).splitlines()
    files = worktree.common.glob("hooks/*")
    # One setting is our own, which keeps hooks out of every other call.
    return len(settings) > 1 or any(file.suffix != ".sample" for file in files)


async def borrowed_hooks(worktree: Repository, checkout: Path) -> Path | None:
    """Returns the checkout's hooks folder if the worktree lacks it, as it does Husky's."""
    folder = await worktree.git.text("config", "--local", "--path", "core.hooksPath", ok=(0, 1))
    # Before version 9, Husky's hooks are tracked, and each reads this script, which is not.
    needed = Path(folder, "_/husky.sh")
    needed = needed if (checkout / needed).exists() else Path(folder)
    return None if (worktree.root / needed).exists() else checkout / folder
