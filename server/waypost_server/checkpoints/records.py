"""What a checkpoint holds."""

from datetime import datetime
from pathlib import Path

from waypost_protocol.base import Model
from waypost_server.workspace.outside_files import on_disk


class Version(Model):
    blob: str
    """Git's name for these very bytes, with no filter applied."""
    mode: int
    """As `lstat` gives it."""


class SavedFile(Model):
    path: str
    """In its checkout."""
    disk: Version | None = None
    """Absent if it had been deleted, or was not saved."""
    staged: Version | None = None
    """What the index held, where that was neither the commit's version nor the one on disk."""
    unsaved: str | None = None
    """The stamp of a file that was over a limit."""
    certain: bool = True
    """Whether any change to it by the call is a discard. If not, it must be gone or reverted."""
    only_if_gone: bool = False
    """The call reaches it only by first changing what is tracked or ignored."""
    origins: list[str] | None = None
    """What `Authorship.origins` said of it. Absent: it is the person's."""
    replaced_by: str | None = None
    """In a checkpoint that undoes a restoring: the blob which that put here."""


class SavedStash(Model):
    commit: str
    subject: str
    pack: str | None = None
    """The blob with its objects. Absent if they were over a limit."""
    theirs: dict[str, str] | None = None
    """The blob of each file in it that has work of the person's. Absent: it was not read."""


class SavedCheckout(Model):
    root: str
    common: str
    head: str | None = None
    reflog: list[str] = []
    """Where HEAD had lately been, which tells apart the commits that the call makes."""
    files: list[SavedFile] = []
    stashes: list[SavedStash] = []

    @property
    def folder(self) -> Path:
        return on_disk(Path("/"), self.root)


class StoredCheckpoint(Model):
    id: str
    at: datetime
    command: str
    cwd: str
    project: str
    """That of the session, which may differ from where the command reached."""
    checkouts: list[SavedCheckout] = []
    session_id: str | None = None
    family: str | None = None
    call_id: str | None = None
    message_id: str | None = None
    """The person's latest message before the call."""
    background: bool = False
    """The call's result may come before its command has run."""
    written: list[str] = []
    """The paths that the call writes, to which it may copy a file before discarding it."""
    settled_at: datetime | None = None
    """When it was cut down to what went. Absent while its call may still run."""
    untold: str | None = None
    """The line for the person, until it has been given."""
    is_news: bool = False
    """Work of the person's went, so that there is or was such a line."""
    undoes: str | None = None
    """The checkpoint before whose restoring it was taken."""

    @property
    def blobs(self) -> set[str]:
        files = [file for checkout in self.checkouts for file in checkout.files]
        packs = {stash.pack for each in self.checkouts for stash in each.stashes if stash.pack}
        return packs | {v.blob for file in files for v in (file.disk, file.staged) if v}
