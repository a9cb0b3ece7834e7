"""Finds work in a worktree that no commit of it could hold."""

from pathlib import Path

from waypost_server.text import listed
from waypost_server.workspace import submodules
from waypost_server.workspace.inventory import Inventory
from waypost_server.workspace.outside_files import Outside


async def find(root: Path, inventory: Inventory, outside: Outside) -> dict[str, str]:
    """Returns what to tell the agent, by path."""
    problems = {}
    for path in outside.repositories:
        if not inventory.is_generated(path):
            problems[path.rstrip("/")] = (
                "It has a .git of its own, so no commit would hold its files. "
                "Remove that .git, or have git ignore the folder."
            )
    edited, _ = await submodules.edited_files(root)
    if changed := [path for path in edited if not inventory.is_generated(path)]:
        problems[changed[0]] = (
            f"No commit of this repository can hold an edit inside a submodule: {listed(changed)}. "
            "Undo it, and make the change outside."
        )
    for path in await submodules.with_unpushed_commits(root):
        problems[path] = "This submodule is at a commit that no clone could fetch. Move it back."
    return problems
