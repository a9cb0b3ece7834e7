"""One connected editor: which folders it has open, and how to send it messages."""

import os
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from waypost_protocol.reviews import Review
from waypost_server.guard.safe_text import printable
from waypost_server.rpc.dispatch import Caller
from waypost_server.rpc.pygls_server import Server


def without_links(text: str) -> str:
    """Breaks up `[text](command:...)`, which VS Code would make a link that runs the command."""
    return printable(text).replace("](", "] (")


def folder_of(place: Path) -> Path:
    with suppress(OSError):
        return place if place.is_dir() else place.parent
    return place


def _real_path(path: Path | str) -> Path:
    """Resolves links. `Path.resolve` would fail on a loop of them."""
    return Path(os.path.realpath(path))


class EditorClient:
    def __init__(self, server: Server, caller: Caller) -> None:
        self.server = server
        self.caller = caller
        self.services = caller.services
        self.capabilities = server.client_capabilities.window or types.WindowClientCapabilities()
        # A client that names folders gives the first as its root too, and may remove it later.
        self._root = None if server.workspace.folders else server.workspace.root_uri

    def paths(self) -> list[Path]:
        """Returns its folders as the editor spells them or, if it has none, its open files."""
        workspace = self.server.workspace
        # The keys of these two are decoded already, and a `#` in one would cut it short.
        folders, documents = workspace.folders.values(), workspace.text_documents.values()
        uris = [self._root] if self._root else []
        uris = uris + [folder.uri for folder in folders] or [file.uri for file in documents]
        return [Path(path) for uri in uris if (path := to_fs_path(uri)) and "\0" not in path]

    def cwd(self) -> str | None:
        first = next(iter(self.paths()), None)
        return str(folder_of(first)) if first else None

    def shows(self, folder: str) -> bool:
        """Returns whether `folder` is inside one of its paths, or contains one."""
        theirs = _real_path(folder)
        ours = (_real_path(place) for place in self.paths())
        return any(theirs.is_relative_to(place) or place.is_relative_to(theirs) for place in ours)

    async def concerns(self, review: Review) -> bool:
        """Returns whether it shows the review's checkout, or that of the review's task."""
        if self.shows(review.cwd):
            return True
        task_id = review.task_id
        return task_id is not None and self.shows((await self.services.tasks.get(task_id)).cwd)

    def uri(self, path: Path) -> str:
        """Returns the file's URI as the editor knows it, which may be through a symbolic link."""
        folders = [folder for place in self.paths() for folder in (place, *place.parents)]
        for spelled in sorted(folders, key=lambda folder: -len(_real_path(folder).parts)):
            if path.is_relative_to(real := _real_path(spelled)):
                return (spelled / path.relative_to(real)).as_uri()
        return path.as_uri()

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.server.window_show_message(types.ShowMessageParams(kind, without_links(text)))

    async def request(self, method: str, params: object) -> Any:
        """Returns the editor's answer, or None if it fails the request."""
        try:
            return await self.server.protocol.send_request_async(method, params)
        except JsonRpcException:
            return None

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Starts a job that runs beside the editor's requests, and ends with the connection."""
        if self.caller.jobs.is_closed:
            work.close()
        else:
            self.caller.jobs.start(repr(work), work)
