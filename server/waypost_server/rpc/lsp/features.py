"""Registers an editor's LSP features, and keeps them up to date from the event log."""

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
from waypost_server.reviews.record import KIND
from waypost_server.rpc import dispatch
from waypost_server.rpc.lsp import commands, report_documents
from waypost_server.rpc.lsp.diagnostics import Diagnostics
from waypost_server.rpc.lsp.editor_client import EditorClient
from waypost_server.rpc.lsp.outcome_text import outcome
from waypost_server.rpc.lsp.progress import Progress
from waypost_server.rpc.lsp.question_dialogs import QuestionDialogs
from waypost_server.rpc.pygls_server import Server
from waypost_server.tasks.lifecycle import UNFINISHED

log = logging.getLogger(__name__)

NO_CAPABILITIES = types.ClientCapabilities()
LITERAL_ACTIONS = "text_document.code_action.code_action_literal_support"
MAX_VERDICT_CHARACTERS = 600
REVIEW_END_EVENTS = ("review/ended", "review/accepted")


def is_editor(params: types.InitializeParams) -> bool:
    has_workspace = params.workspace_folders or params.root_uri or params.root_path
    return bool(has_workspace) or params.capabilities != NO_CAPABILITIES


class EditorFeatures:
    """The diagnostics, progress, questions and commands of one editor."""

    def __init__(self, server: Server, caller: dispatch.Caller) -> None:
        self._editor = editor = EditorClient(server, caller)
        self._diagnostics = Diagnostics(editor)
        self._progress = Progress(editor)
        self._questions = QuestionDialogs(editor)
        self._since = editor.services.store.head
        self._lock = asyncio.Lock()
        self._started = False
        self._paths: object = None

    def register(self) -> None:
        """Adds the handlers. Done during `initialize`, so that the answer announces them."""
        server = self._editor.server
        quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])

        # pygls sets attributes on a handler, which a bound method does not allow.
        def on(method: str, handler: Callable[[Any], object], options: object = None) -> None:
            server.feature(method, options)(lambda params: handler(params))

        on(types.INITIALIZED, self._start)
        on(types.SHUTDOWN, self._stop)
        on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._on_folders_changed)
        on(types.TEXT_DOCUMENT_DID_OPEN, self._on_folders_changed)
        on(types.TEXT_DOCUMENT_DID_SAVE, lambda _: self._diagnostics.request_refresh())
        on(types.TEXT_DOCUMENT_CODE_ACTION, self._code_actions, quick_fixes)
        for name in (*commands.METHOD_COMMANDS, commands.DECIDE):
            server.command(name)(self._command_handler(name))

    def _stop(self, _: object) -> None:
        jobs = self._editor.caller.jobs
        jobs.is_closed = True
        for key in jobs.keys():  # noqa: SIM118 (it is no dict)
            jobs.cancel(key)

    def _start(self, _: object) -> None:
        if not self._started:
            self._started = True
            self._editor.start(self._follow_events())
            self._editor.start(self._diagnostics.keep_current())

    def _on_folders_changed(self, _: object) -> None:
        if self._started:
            self._editor.start(self._reload())

    async def _reload(self) -> None:
        editor = self._editor
        async with self._lock:
            if self._paths == (paths := editor.paths()):
                return
            self._paths = paths
            await self._diagnostics.reload()
            await self._questions.ask_on_opening()
            for review in await editor.services.store.live_records(KIND, Review):
                if await editor.concerns(review):
                    self._progress.report(review)

    async def _follow_events(self) -> None:
        await self._reload()
        async for event in self._editor.services.store.follow(None, self._since):
            try:
                async with self._lock:
                    await self._on_event(event)
            except Refusal as refusal:
                log.warning("An editor missed event %d: %s", event.seq, refusal.message)

    async def _on_event(self, event: Event) -> None:
        editor, services = self._editor, self._editor.services
        noun, _, id = event.subject.partition(":")
        if event.kind == "guard/held":
            await self._questions.ask_about_held(id)
        if noun not in ("task", "review"):
            return
        task = await services.tasks.get(id) if noun == "task" else None
        review = await services.store.get(KIND, event.data.get("reviewId", ""), Review)
        if review and await editor.concerns(review):
            if event.kind.startswith("review/") and event.kind not in REVIEW_END_EVENTS:
                self._progress.report(review, event.summary)
            elif review.state != "running":
                self._progress.end(review.id)
                await self._diagnostics.add_review(review)
        if task and event.kind.startswith("task/"):
            if event.kind == "task/accepted" or task.state not in UNFINISHED:
                await self._diagnostics.reload_task(task.id)
            if editor.shows(task.cwd):
                self._questions.ask_about_task(task)
            # A review's fault is told only by the pause that it causes, if by anything.
            for review_id in self._progress.shown():
                if (await services.reviews.get(review_id)).state == "fault":
                    self._progress.end(review_id)

    def _code_actions(self, params: types.CodeActionParams) -> list[object]:
        only = params.context.only
        if only and not {types.CodeActionKind.QuickFix, types.CodeActionKind.Empty} & {*only}:
            return []
        found = self._diagnostics.at(params)
        literal = get_capability(self._editor.server.client_capabilities, LITERAL_ACTIONS)
        actions = commands.code_actions(found, self._editor.caller.role)
        return [action if literal else action.command for action in actions]

    def _command_handler(self, name: str) -> Callable[..., Awaitable[object]]:
        editor = self._editor

        async def execute(*arguments: Any) -> object:
            if name == commands.DECIDE:
                if not (waiting := await self._questions.ask_again()):
                    editor.tell("Nothing waits for you.")
                return {"waiting": waiting}
            params = commands.params_of(name, arguments, editor.cwd())
            if name == commands.OPEN:
                return await report_documents.show(editor, params)
            method = METHODS[commands.METHOD_COMMANDS[name].method]
            result = await dispatch.call(editor.caller, method, params)
            if isinstance(result, Review) and result.state == "running":
                editor.start(self._show_verdict(result.id))
            return result

        return execute

    async def _show_verdict(self, review_id: str) -> None:
        """Shows how a review ended, since a pass or a failed check marks no line."""
        review = await self._editor.services.reviews.ended(review_id)
        kind = types.MessageType.Info if review.verdict == "pass" else types.MessageType.Warning
        self._editor.tell(outcome(review, MAX_VERDICT_CHARACTERS), kind)
