"""Puts questions to the person, and carries out an answer only if its question still stands."""

import time
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from waypost_protocol.methods import METHODS
from waypost_protocol.tasks import Task
from waypost_server.rpc import dispatch
from waypost_server.rpc.lsp import questions, reports
from waypost_server.rpc.lsp.questions import OPEN, Question
from waypost_server.rpc.lsp.window import Window, plain

HELD_SECONDS = 45
MOST_AT_ONCE = 5
TASKS_RECALLED = 100


class Decisions:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._is_person = window.caller.role == "human"
        self._asked: dict[str, Question] = {}

    async def recall(self) -> None:
        """A window that opens is asked for decisions, and not told of every old halt."""
        waiting = [
            task
            for task in await self._waiting()
            if not task.pause or task.pause.reason == "decision"
        ]
        for task in waiting[:MOST_AT_ONCE]:
            self.consider(task)

    async def ask_again(self) -> int:
        """Gives the number of things that wait."""
        tasks = await self._waiting()
        for task in tasks[:MOST_AT_ONCE]:
            self._asked.pop(task.id, None)
            self.consider(task)
        sessions = list(self._window.services.guard.ledger.pending)
        return len(tasks) + sum([await self.held(session_id) for session_id in sessions])

    def consider(self, task: Task) -> None:
        if not (question := questions.of_task(task)):
            self._asked.pop(task.id, None)
        elif self._is_person and self._asked.get(task.id) != question:
            self._asked[task.id] = question
            self._window.start(self._settle_task(task.id, question))

    async def held(self, session_id: str) -> bool:
        guard = self._window.services.guard
        batch = guard.ledger.pending.get(session_id)
        if not self._is_person or not batch or not guard.is_holding(session_id):
            return False
        here = await guard.windows.load(session_id)
        there = await guard.windows.load(batch.belongs_to) if batch.belongs_to else None
        if not here or not here.cwd or not self._window.shows(here.cwd):
            return False
        question = questions.of_batch(batch, here.name, there.name if there else None)
        self._window.start(self._settle_batch(session_id, batch.token, question))
        return True

    async def _waiting(self) -> list[Task]:
        if not self._is_person:
            return []
        tasks = self._window.services.tasks
        recent, _ = await tasks.page(None, False, None, TASKS_RECALLED)
        known = {task.id: task for task in (*recent, *tasks.unfinished())}
        return [t for t in known.values() if questions.of_task(t) and self._window.shows(t.cwd)]

    async def _settle_task(self, task_id: str, question: Question) -> None:
        choice = await self._ask(question.text, [*question.choices, OPEN])
        task = await self._window.services.tasks.get(task_id)
        if choice == OPEN:
            await reports.show(self._window, {"taskId": task_id})
        elif choice and questions.of_task(task) != question:
            self._window.tell(f"Nothing was done: task {task_id} has moved on since that question.")
        elif choice:
            params = {"taskId": task_id, "revision": task.revision}
            await self._carry_out(question.choices[choice], params)

    async def _settle_batch(self, session_id: str, token: str | None, question: Question) -> None:
        asked = time.monotonic()
        choice = await self._ask(question.text, list(question.choices))
        if choice and time.monotonic() - asked > HELD_SECONDS:
            self._window.tell(
                f"Nothing was done: that question was open for {HELD_SECONDS} s. "
                "The command `waypost.decide` asks again about whatever is still held."
            )
        elif choice:
            params = {"sessionId": session_id, "token": token}
            await self._carry_out(question.choices[choice], params)

    async def _ask(self, text: str, titles: list[str]) -> str | None:
        actions = [types.MessageActionItem(title) for title in titles]
        params = types.ShowMessageRequestParams(types.MessageType.Info, plain(text), actions)
        answer = await self._window.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params)
        return answer.title if answer and answer.title in titles else None

    async def _carry_out(self, method: str, params: dict[str, Any]) -> None:
        try:
            await dispatch.call(self._window.caller, METHODS[method], params)
        except JsonRpcException as refusal:
            self._window.tell(refusal.message, types.MessageType.Warning)
