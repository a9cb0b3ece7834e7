"""One editor's window: what it has open, and how to speak to its person."""

import asyncio
import logging
import os
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from waypost_protocol.reviews import Review
from waypost_server.guard.excerpts import printable
from waypost_server.rpc.adapter import Server
from waypost_server.rpc.dispatch import Caller

log = logging.getLogger(__name__)


def plain(text: str) -> str:
    """VS Code would make `[text](command:...)` in a message into a link that runs the command."""
    return printable(text).replace("](", "] (")


def folder_of(place: Path) -> Path:
    with suppress(OSError):
        return place if place.is_dir() else place.parent
    return place


def _real(path: Path | str) -> Path:
    """`Path.resolve` fails on a loop of links."""
    return Path(os.path.realpath(path))


class Window:
    def __init__(self, server: Server, caller: Caller) -> None:
        self.server = server
        self.caller = caller
        self.services = caller.services
        self.abilities = server.client_capabilities.window or types.WindowClientCapabilities()
        # A client that names folders gives the first as its root too, and may remove it later.
        self._root = None if server.workspace.folders else server.workspace.root_uri
        self._errands: set[asyncio.Task[None]] = set()
        self._closed = False

    def places(self) -> list[Path]:
        """Its folders as the editor spells them or, if it has none, its open files."""
        workspace = self.server.workspace
        # The keys of these two are decoded already, and a `#` in one would cut it short.
        folders, documents = workspace.folders.values(), workspace.text_documents.values()
        uris = [self._root] if self._root else []
        uris = uris + [folder.uri for folder in folders] or [file.uri for file in documents]
        return [Path(path) for uri in uris if (path := to_fs_path(uri)) and "\0" not in path]

    def cwd(self) -> str | None:
        first = next(iter(self.places()), None)
        return str(folder_of(first)) if first else None

    def shows(self, folder: str) -> bool:
        theirs = _real(folder)
        ours = (_real(place) for place in self.places())
        return any(theirs.is_relative_to(place) or place.is_relative_to(theirs) for place in ours)

    async def concerns(self, review: Review) -> bool:
        """A conducted task's worktree belongs to the checkout that the task was created in."""
        if self.shows(review.cwd):
            return True
        task_id = review.task_id
        return task_id is not None and self.shows((await self.services.tasks.get(task_id)).cwd)

    def uri(self, path: Path) -> str:
        """An editor that came by a symbolic link knows the file only by that name."""
        folders = [folder for place in self.places() for folder in (place, *place.parents)]
        for spelled in sorted(folders, key=lambda folder: -len(_real(folder).parts)):
            if path.is_relative_to(real := _real(spelled)):
                return (spelled / path.relative_to(real)).as_uri()
        return path.as_uri()

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.server.window_show_message(types.ShowMessageParams(kind, plain(text)))

    async def request(self, method: str, params: object) -> Any:
        """An editor that fails a request has declined it."""
        try:
            return await self.server.protocol.send_request_async(method, params)
        except JsonRpcException:
            return None

    def start(self, errand: Coroutine[Any, Any, None]) -> None:
        """It runs beside the editor's requests, and ends with the connection."""
        task = asyncio.create_task(errand)
        self._errands.add(task)
        task.add_done_callback(self._ended)
        if self._closed:
            task.cancel()

    def close(self) -> None:
        self._closed = True
        for errand in self._errands:
            errand.cancel()

    def _ended(self, errand: asyncio.Task[None]) -> None:
        self._errands.discard(errand)
        if not errand.cancelled() and (error := errand.exception()):
            log.error("An editor could not be served", exc_info=error)
