"""Carries out the `/task` commands that change a task."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.task import ResumeParams
from waypost_server.execution.planning.plan_jobs import PlanJobs
from waypost_server.execution.task_service import TaskRequest, TaskService
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.commands import controls, later_words, step_edits
from waypost_server.tasks.commands.executors import attach_session
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.review_options import names_reviewer

TAKE_TEXT = ("resume", "answer", "tell", "replan")
VERBS = (
    *("approve", "pause", "cancel", "accept", "rebase", "confirm", "dismiss", "tolerate"),
    *TAKE_TEXT,
)

_RESUME_OPTION = re.compile(
    r"""--(max-(?:cost|tokens|minutes)|reviewer(?:-command)?)\b[= ]*(?:"(.*?)"|'(.*?)'|(\S*))\s*"""
)


@dataclass(frozen=True)
class ChatControls:
    service: TaskService
    plan_jobs: PlanJobs

    async def apply(self, entry: Entry, task: TaskRecord, verb: str, text: str) -> None:
        service, request = self.service, TaskRequest(task, "human")
        typed, text = text, entry.redact(text)
        match verb:
            case "approve":
                await service.approve(request)
            case "pause":
                await service.pause(request)
            case "cancel":
                await service.cancel(request)
            case "accept":
                await service.accept(request)
            case "confirm":
                await (service.confirm_repair if task.repair else service.confirm_replan)(request)
            case "dismiss":
                dismiss = controls.dismiss_repair if task.repair else step_edits.dismiss_replan
                await service.change(request, dismiss)
            case "answer":
                await service.answer(request, text)
            case "tell":
                await service.tell(request, text)
            case "rebase":
                await service.rebase(request, resume=True)
            case "tolerate":
                await service.tolerate(request)
            case "replan":
                await self.plan_jobs.request(task, text or None, False, entry.env, None)
            case "resume":
                await self._resume(entry, task, _resume_params(typed, entry.redact))
        if text and verb == "replan":
            await service.change(request, partial(later_words.add, text=text))
        if verb in ("approve", "answer", "tolerate") or (verb == "tell" and not task.acceptance):
            await service.change(request, later_words.go_on)

    async def _resume(self, entry: Entry, task: TaskRecord, params: ResumeParams) -> None:
        """Goes on in this session, whether the task is paused, waits, or was another session's."""
        request = TaskRequest(task, "human", entry.env if names_reviewer(params) else None)
        if task.session_id != entry.state.id:
            await self.service.change(request, partial(attach_session, session_id=entry.state.id))
        if task.pause or task.is_told_to_stop or params.model_fields_set - {"note"}:
            await self.service.resume(request, params)
        elif params.note:
            await self.service.tell(request, params.note)
        await self.service.change(TaskRequest(task, "human"), later_words.go_on)


def _resume_params(text: str, redact: Callable[[str], str]) -> ResumeParams:
    """Reads the options that come before the note. A command is kept word for word."""
    given = {}
    while found := _RESUME_OPTION.match(text):
        name, value = found[1].replace("-", "_"), found[2] or found[3] or found[4] or ""
        given[name] = value if name == "reviewer_command" else redact(value)
        text = text[found.end() :]
    try:
        return ResumeParams.model_validate(given | {"note": redact(text) or None})
    except ValidationError:
        example = "`/task resume --max-minutes 30` or `/task resume --reviewer none`"
        raise Refusal("invalidParams", f"Give each option a value, as in {example}.") from None
