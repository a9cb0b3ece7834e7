"""Reviews as work-done progress."""

import asyncio
from concurrent.futures import Future

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from waypost_protocol.reviews import Review
from waypost_server.guard.excerpts import headline
from waypost_server.rpc.lsp.window import Window, plain

TITLES = {
    "planning": "Checking on the planning",
    "plan": "Reviewing the plan",
    "progress": "Checking on the work",
    "node": "Reviewing",
    "completion": "Reviewing",
}
MESSAGE_CHARACTERS = 200


class Progress:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._news: dict[str, asyncio.Queue[str | None]] = {}

    def report(self, review: Review, news: str | None = None) -> None:
        if not self._window.abilities.work_done_progress:
            return
        if review.id not in self._news:
            self._news[review.id] = asyncio.Queue()
            self._window.start(self._show(review))
        if news:
            self._news[review.id].put_nowait(news)

    def end(self, review_id: str) -> None:
        if news := self._news.get(review_id):
            news.put_nowait(None)

    def shown(self) -> list[str]:
        return list(self._news)

    async def _show(self, review: Review) -> None:
        window, news = self._window, self._news[review.id]
        # A review that is tried again keeps its id, and a token may be used only once.
        token = f"{review.id}@{review.started_at.timestamp()}"
        bar = window.server.work_done_progress
        cancellable = not review.task_id and window.caller.role == "human"

        def cancel(request: Future[object]) -> None:
            window.start(self._cancel(review.id))

        try:
            create = types.WorkDoneProgressCreateParams(token)
            try:
                await window.server.window_work_done_progress_create_async(create)
            except JsonRpcException:
                # A refused token may not be used, nor be offered again with the next news.
                while await news.get():
                    pass
                return
            title = f"Waypost: {await self._title(review)}"
            bar.begin(token, types.WorkDoneProgressBegin(title, cancellable=cancellable))
            if cancellable:
                bar.tokens[token].add_done_callback(cancel)
            while message := await news.get():
                bar.report(token, types.WorkDoneProgressReport(message=_line(message)))
            summary = (await window.services.reviews.get(review.id)).summary
            bar.end(token, types.WorkDoneProgressEnd(message=summary and _line(summary)))
        finally:
            del self._news[review.id]
            bar.tokens.pop(token, None)

    async def _cancel(self, review_id: str) -> None:
        await self._window.services.reviews.cancel(review_id)

    async def _title(self, review: Review) -> str:
        if not review.task_id:
            return "Reviewing the working tree"
        task = await self._window.services.tasks.get(review.task_id)
        step = next((node.title for node in task.nodes if node.id == review.node_id), None)
        return _line(f"{TITLES[review.kind]} “{headline(step or task.objective, 40)}”")


def _line(text: str) -> str:
    """VS Code's status bar would make `$(name)` into an icon."""
    return plain(headline(text, MESSAGE_CHARACTERS)).replace("$(", "$ (")
