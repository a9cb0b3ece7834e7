"""Shows running reviews as LSP work-done progress."""

import asyncio
from concurrent.futures import Future

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from waypost_protocol.reviews import Review
from waypost_server.guard.safe_text import safe_line
from waypost_server.rpc.lsp.editor_client import EditorClient, without_links
from waypost_server.rpc.lsp.outcome_text import outcome

TITLES = {
    "planning": "Checking on the planning",
    "plan": "Reviewing the plan",
    "progress": "Checking on the work",
    "node": "Reviewing",
    "completion": "Reviewing",
}
MAX_MESSAGE_CHARACTERS = 200


class Progress:
    def __init__(self, editor: EditorClient) -> None:
        self._editor = editor
        self._messages: dict[str, asyncio.Queue[str | None]] = {}

    def report(self, review: Review, message: str | None = None) -> None:
        if not self._editor.capabilities.work_done_progress:
            return
        if review.id not in self._messages:
            self._messages[review.id] = asyncio.Queue()
            self._editor.start(self._show(review))
        if message:
            self._messages[review.id].put_nowait(message)

    def end(self, review_id: str) -> None:
        if messages := self._messages.get(review_id):
            messages.put_nowait(None)

    def shown(self) -> list[str]:
        return list(self._messages)

    async def _show(self, review: Review) -> None:
        editor, messages = self._editor, self._messages[review.id]
        # A review that is tried again keeps its id, and a token may be used only once.
        token = f"{review.id}@{review.started_at.timestamp()}"
        bar = editor.server.work_done_progress
        cancellable = not review.task_id and editor.caller.role == "human"

        def cancel(request: Future[object]) -> None:
            editor.start(self._cancel(review.id))

        try:
            create = types.WorkDoneProgressCreateParams(token)
            try:
                await editor.server.window_work_done_progress_create_async(create)
            except JsonRpcException:
                # A refused token may not be used, nor be offered again with the next message.
                while await messages.get():
                    pass
                return
            title = f"Waypost: {await self._title(review)}"
            bar.begin(token, types.WorkDoneProgressBegin(title, cancellable=cancellable))
            if cancellable:
                bar.tokens[token].add_done_callback(cancel)
            while message := await messages.get():
                bar.report(token, types.WorkDoneProgressReport(message=_status_line(message)))
            ended = await editor.services.reviews.get(review.id)
            said = ended.summary and _plain(outcome(ended, MAX_MESSAGE_CHARACTERS))
            bar.end(token, types.WorkDoneProgressEnd(message=said))
        finally:
            del self._messages[review.id]
            bar.tokens.pop(token, None)

    async def _cancel(self, review_id: str) -> None:
        await self._editor.services.reviews.cancel(review_id)

    async def _title(self, review: Review) -> str:
        if not review.task_id:
            return "Reviewing the working tree"
        task = await self._editor.services.tasks.get(review.task_id)
        step = next((node.title for node in task.nodes if node.id == review.node_id), None)
        return _status_line(f"{TITLES[review.kind]} “{safe_line(step or task.objective, 40)}”")


def _status_line(text: str) -> str:
    return _plain(safe_line(text, MAX_MESSAGE_CHARACTERS))


def _plain(line: str) -> str:
    """Returns a line for a status bar, where VS Code would make `$(name)` into an icon."""
    return without_links(line).replace("$(", "$ (")
