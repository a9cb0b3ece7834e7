"""Puts questions to the person, and carries out an answer only if its question still stands."""

import time

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from waypost_protocol.methods import METHODS
from waypost_protocol.standing import Action
from waypost_protocol.tasks import Task
from waypost_server.rpc import dispatch, public_results
from waypost_server.rpc.lsp import question_text, report_documents
from waypost_server.rpc.lsp.editor_client import EditorClient, without_links
from waypost_server.rpc.lsp.question_text import Question
from waypost_server.sessions.standing import held_actions
from waypost_server.tasks.standing import standing_of

OPEN = "Open"
HELD_ANSWER_SECONDS = 45
MAX_ASKED_AT_ONCE = 5
MAX_TASKS_SEARCHED = 100


class QuestionDialogs:
    """The questions that one editor shows, as `window/showMessageRequest`."""

    def __init__(self, editor: EditorClient) -> None:
        self._editor = editor
        self._is_person = editor.caller.role == "human"
        self._asked: dict[str, Question] = {}

    async def ask_on_opening(self) -> None:
        """Asks for the decisions that wait, without telling of every old pause."""
        waiting = await self._waiting_tasks()
        decisions = [task for task in waiting if not task.pause or task.pause.reason == "decision"]
        for task in decisions[:MAX_ASKED_AT_ONCE]:
            self.ask_about_task(task)

    async def ask_again(self) -> int:
        """Asks about all that waits, and returns how many things that is."""
        tasks = await self._waiting_tasks()
        for task in tasks[:MAX_ASKED_AT_ONCE]:
            self._asked.pop(task.id, None)
            self.ask_about_task(task)
        sessions = list(self._editor.services.guard.batch_store.pending)
        return len(tasks) + sum([await self.ask_about_held(id) for id in sessions])

    def ask_about_task(self, task: Task) -> None:
        """Asks the task's question, if it has one that was not asked yet."""
        if not (question := question_text.for_task(task)):
            self._asked.pop(task.id, None)
        elif self._is_person and self._asked.get(task.id) != question:
            self._asked[task.id] = question
            self._editor.start(self._task_dialog(task.id, question))

    async def ask_about_held(self, session_id: str) -> bool:
        """Asks about the session's held messages. Returns whether any concern this editor."""
        guard = self._editor.services.guard
        batch = guard.batch_store.pending.get(session_id)
        if not self._is_person or not batch or not guard.is_holding(session_id):
            return False
        here = await guard.windows.load(session_id)
        there = await guard.windows.load(batch.belongs_to) if batch.belongs_to else None
        if not here or not here.cwd or not self._editor.shows(here.cwd):
            return False
        actions = held_actions(batch, public_results.destinations(guard, session_id))
        question = question_text.for_batch(batch, actions, here.name, there.name if there else None)
        self._editor.start(self._held_dialog(question))
        return True

    async def _waiting_tasks(self) -> list[Task]:
        if not self._is_person:
            return []
        tasks = self._editor.services.tasks
        recent, _ = await tasks.page(None, False, None, MAX_TASKS_SEARCHED)
        known = {task.id: task for task in (*recent, *tasks.unfinished())}.values()
        return [t for t in known if standing_of(t).needs_person and self._editor.shows(t.cwd)]

    async def _task_dialog(self, task_id: str, question: Question) -> None:
        choice = await self._ask(question.text, [*question.buttons, OPEN])
        current = question_text.for_task(await self._editor.services.tasks.get(task_id))
        if choice == OPEN:
            await report_documents.show(self._editor, {"taskId": task_id})
        elif choice and current and current == question:
            await self._carry_out(current.buttons[choice])
        elif choice:
            self._editor.tell(f"Nothing was done: task {task_id} has moved on since that question.")

    async def _held_dialog(self, question: Question) -> None:
        asked = time.monotonic()
        choice = await self._ask(question.text, list(question.buttons))
        if choice and time.monotonic() - asked > HELD_ANSWER_SECONDS:
            self._editor.tell(
                f"Nothing was done: that question was open for {HELD_ANSWER_SECONDS} s. "
                "The command `waypost.decide` asks again about whatever is still held."
            )
        elif choice:
            await self._carry_out(question.buttons[choice])

    async def _ask(self, text: str, titles: list[str]) -> str | None:
        items = [types.MessageActionItem(title) for title in titles]
        params = types.ShowMessageRequestParams(types.MessageType.Info, without_links(text), items)
        answer = await self._editor.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params)
        return answer.title if answer and answer.title in titles else None

    async def _carry_out(self, action: Action) -> None:
        try:
            await dispatch.call(self._editor.caller, METHODS[action.method], action.params)
        except JsonRpcException as refusal:
            self._editor.tell(refusal.message, types.MessageType.Warning)
