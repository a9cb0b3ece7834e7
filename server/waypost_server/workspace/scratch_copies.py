"""A scratch copy: a snapshot written to a temporary folder in which checks can run."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from waypost_server.workspace.dependencies import share_dependencies
from waypost_server.workspace.managed_folders import remove_folder
from waypost_server.workspace.processes import Env
from waypost_server.workspace.snapshots import SnapshotStore


@asynccontextmanager
async def scratch_copy(
    store: SnapshotStore,
    tree: str,
    checkout: Path,
    env: Env,
    folder: Path,
    link: Sequence[str] = (),
) -> AsyncIterator[tuple[Path, dict[str, str]]]:
    """Yields the copy's path and the environment for commands that run there."""
    folder.mkdir(parents=True, exist_ok=True)
    holder = Path(tempfile.mkdtemp(dir=folder)).resolve()
    copy = holder / checkout.resolve().name  # some tools name the project after its folder

    async def prepare() -> dict[str, str]:
        await store.export(tree, copy)
        mirrored = await share_dependencies(checkout, copy, env, link=link)
        # The copy is no repository, and git must not go looking for one above it.
        return {**mirrored, "GIT_CEILING_DIRECTORIES": str(holder)}

    preparation = asyncio.create_task(prepare())
    try:
        yield copy, await asyncio.shield(preparation)
    finally:
        await asyncio.wait([preparation])  # its thread cannot be stopped, and would write on
        await asyncio.to_thread(remove_folder, holder)
