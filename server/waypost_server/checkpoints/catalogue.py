"""Lists a repository's checkpoints for a person, and restores the one that they choose."""

import asyncio
import posixpath
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import checkpoint as methods
from waypost_server.checkpoints.losses import Comparison
from waypost_server.checkpoints.records import StoredCheckpoint
from waypost_server.checkpoints.restoring import Restoring
from waypost_server.checkpoints.storage import Storage
from waypost_server.sessions.session_config import find_repository, project_of
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.outside_files import on_disk

MAX_LISTED_PATHS = 100


@dataclass(frozen=True)
class Catalogue:
    storage: Storage
    _restoring: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def page(self, params: methods.ListParams) -> methods.CheckpointList:
        found = await self._in_project(params.cwd)
        start = params.cursor or 0
        end = start + params.limit
        return methods.CheckpointList(
            checkpoints=[_public(each) for each in found[start:end]],
            next_cursor=end if end < len(found) else None,
        )

    async def restore(self, params: methods.RestoreParams) -> methods.Restored:
        async with self._restoring:
            checkpoint, now = await self._choose(params), datetime.now(UTC)
            undo = StoredCheckpoint(
                id=self.storage.create(),
                at=now,
                settled_at=now,
                command=f"waypost restore {checkpoint.id}",
                cwd=escape_path(Path(params.cwd)),
                project=checkpoint.project,
                undoes=checkpoint.id,
            )
            restoring = Restoring(self.storage, checkpoint, undo)
            try:
                await restoring.restore()
            finally:
                if not undo.checkouts:
                    self.storage.remove(undo.id)
        return methods.Restored(
            checkpoint=_public(checkpoint),
            items=restoring.items,
            undo_id=undo.id if undo.checkouts else None,
            head_moved=restoring.head_moved and not checkpoint.undoes,
        )

    async def _choose(self, params: methods.RestoreParams) -> StoredCheckpoint:
        if not params.checkpoint_id:
            # An undo is taken only by its id, so that restoring twice does not take it back.
            found = await self._in_project(params.cwd)
            if here := [each for each in found if not each.undoes and _concerns(each, params.cwd)]:
                latest = (each for each in here if each.message_id == here[0].message_id)
                return next((each for each in latest if each.is_news), here[0])
            message = "There is no checkpoint here. `waypost checkpoints` lists the repository's."
            raise Refusal("notFound", message)
        for each in await asyncio.to_thread(self.storage.read):
            if each.id == params.checkpoint_id and (went := await self._what_went(each)):
                return went
        message = f"There is no checkpoint {params.checkpoint_id!r}."
        raise Refusal("notFound", f"{message} `waypost checkpoints` lists them.")

    async def _in_project(self, cwd: str) -> list[StoredCheckpoint]:
        project, found = escape_path(Path(project_of(cwd))), []
        for each in await asyncio.to_thread(self.storage.read):
            # A checkout that has lost its repository is known by its folder.
            places = [path for saved in each.checkouts for path in (saved.common, saved.root)]
            if project in (each.project, *places) and (went := await self._what_went(each)):
                found.append(went)
        return found

    async def _what_went(self, checkpoint: StoredCheckpoint) -> StoredCheckpoint | None:
        """Returns a checkpoint as if it were settled: its session may have ended with the call."""
        if checkpoint.settled_at:
            return checkpoint
        losses = await Comparison(self.storage, checkpoint, ran=False).losses()
        checkpoint.checkouts = [loss.went for loss in losses]
        checkpoint.is_news = any(loss.files or loss.stashes for loss in losses)
        return checkpoint if losses else None


def _concerns(checkpoint: StoredCheckpoint, cwd: str) -> bool:
    """Whether it was taken in or from this checkout, or in one that is gone."""
    here = find_repository(cwd)
    folders = [each.folder for each in checkpoint.checkouts]
    return not all(folder.exists() for folder in folders) or any(
        find_repository(str(folder)) == here
        for folder in (*folders, on_disk(Path("/"), checkpoint.cwd))
    )


def _public(checkpoint: StoredCheckpoint) -> methods.Checkpoint:
    saved: list[str] = []
    unsaved: list[str] = []
    for checkout in checkpoint.checkouts:
        for file in checkout.files:
            (unsaved if file.unsaved else saved).append(posixpath.join(checkout.root, file.path))
    return methods.Checkpoint(
        id=checkpoint.id,
        at=checkpoint.at,
        command=checkpoint.command,
        session_id=checkpoint.session_id,
        paths=sorted(saved)[:MAX_LISTED_PATHS],
        saved=len(saved),
        unsaved=len(unsaved),
        stashes=[stash.subject for each in checkpoint.checkouts for stash in each.stashes],
        undoes=checkpoint.undoes,
    )
