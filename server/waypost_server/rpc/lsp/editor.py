"""A connection from an editor: its LSP features, and the one loop that keeps it up to date."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from lsprotocol import types
from pygls.capabilities import get_capability

from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_protocol.methods import METHODS
from waypost_protocol.reviews import Review
from waypost_server.reviews.job import KIND
from waypost_server.rpc import dispatch
from waypost_server.rpc.adapter import Server
from waypost_server.rpc.lsp import commands, reports
from waypost_server.rpc.lsp.decisions import Decisions
from waypost_server.rpc.lsp.diagnostics import Diagnostics
from waypost_server.rpc.lsp.progress import Progress
from waypost_server.rpc.lsp.window import Window
from waypost_server.tasks.lifecycle import UNFINISHED

log = logging.getLogger(__name__)

NO_CAPABILITIES = types.ClientCapabilities()
LITERAL_ACTIONS = "text_document.code_action.code_action_literal_support"
ENDINGS = ("review/ended", "review/accepted")


def is_editor(params: types.InitializeParams) -> bool:
    has_workspace = params.workspace_folders or params.root_uri or params.root_path
    return bool(has_workspace) or params.capabilities != NO_CAPABILITIES


class Editor:
    """Made during `initialize`, so that the answer announces these features."""

    def __init__(self, server: Server, caller: dispatch.Caller) -> None:
        self._window = window = Window(server, caller)
        self._diagnostics = Diagnostics(window)
        self._progress = Progress(window)
        self._decisions = Decisions(window)
        self._since = window.services.store.head
        self._turn = asyncio.Lock()
        self._started = False
        self._places: object = None
        quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])

        # pygls sets attributes on a handler, which a bound method does not allow.
        def on(method: str, handler: Callable[[Any], object], options: object = None) -> None:
            server.feature(method, options)(lambda params: handler(params))

        on(types.INITIALIZED, self._start)
        on(types.SHUTDOWN, lambda _: self.close())
        on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._moved)
        on(types.TEXT_DOCUMENT_DID_OPEN, self._moved)
        on(types.TEXT_DOCUMENT_DID_SAVE, lambda _: self._diagnostics.look_again())
        on(types.TEXT_DOCUMENT_CODE_ACTION, self._actions, quick_fixes)
        for name in (*commands.CONTROLS, commands.DECIDE):
            server.command(name)(self._command(name))

    def close(self) -> None:
        self._window.close()

    def _start(self, _: object) -> None:
        if not self._started:
            self._started = True
            self._window.start(self._follow())
            self._window.start(self._diagnostics.keep_current())

    def _moved(self, _: object) -> None:
        if self._started:
            self._window.start(self._recall())

    async def _recall(self) -> None:
        window = self._window
        async with self._turn:
            if self._places == (places := window.places()):
                return
            self._places = places
            await self._diagnostics.recall()
            await self._decisions.recall()
            for review in await window.services.store.live(KIND, Review):
                if await window.concerns(review):
                    self._progress.report(review)

    async def _follow(self) -> None:
        await self._recall()
        async for event in self._window.services.store.follow(None, self._since):
            try:
                async with self._turn:
                    await self._take(event)
            except Refusal as refusal:
                log.warning("An editor missed event %d: %s", event.seq, refusal.message)

    async def _take(self, event: Event) -> None:
        window, services = self._window, self._window.services
        noun, _, id = event.subject.partition(":")
        if event.kind == "guard/held":
            await self._decisions.held(id)
        if noun not in ("task", "review"):
            return
        task = await services.tasks.get(id) if noun == "task" else None
        review = await services.store.get(KIND, event.data.get("reviewId", ""), Review)
        if review and await window.concerns(review):
            if event.kind.startswith("review/") and event.kind not in ENDINGS:
                self._progress.report(review, event.summary)
            elif review.state != "running":
                self._progress.end(review.id)
                await self._diagnostics.take(review)
        if task and event.kind.startswith("task/"):
            if event.kind == "task/accepted" or task.state not in UNFINISHED:
                await self._diagnostics.reconsider(task.id)
            if window.shows(task.cwd):
                self._decisions.consider(task)
            # A review's fault is told only by the pause that it causes, if by anything.
            for review_id in self._progress.shown():
                if (await services.reviews.get(review_id)).state == "fault":
                    self._progress.end(review_id)

    def _actions(self, params: types.CodeActionParams) -> list[object]:
        only = params.context.only
        if only and not {types.CodeActionKind.QuickFix, types.CodeActionKind.Empty} & {*only}:
            return []
        found = self._diagnostics.at(params)
        literal = get_capability(self._window.server.client_capabilities, LITERAL_ACTIONS)
        actions = commands.actions(found, self._window.caller.role)
        return [action if literal else action.command for action in actions]

    def _command(self, name: str) -> Callable[..., Awaitable[object]]:
        window = self._window

        async def execute(*arguments: Any) -> object:
            if name == commands.DECIDE:
                if not (waiting := await self._decisions.ask_again()):
                    window.tell("Nothing waits for you.")
                return {"waiting": waiting}
            params = commands.params_of(name, arguments, window.cwd())
            if name == commands.OPEN:
                return await reports.show(window, params)
            method = METHODS[commands.CONTROLS[name].method]
            result = await dispatch.call(window.caller, method, params)
            if isinstance(result, Review) and result.state == "running":
                window.start(self._announce(result.id))
            return result

        return execute

    async def _announce(self, review_id: str) -> None:
        """A pass or a failed check marks no line, yet whoever asked wants to know."""
        review = await self._window.services.reviews.ended(review_id)
        kind = types.MessageType.Info if review.verdict == "pass" else types.MessageType.Warning
        self._window.tell(review.summary or review.state, kind)
