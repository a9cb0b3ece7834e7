"""`waypost ask`: a person's questions about a task, or one to come. No working agent hears them."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from waypost_protocol.base import Usage
from waypost_protocol.errors import Refusal
from waypost_protocol.event_kinds import ConsultEvent
from waypost_protocol.events import Event
from waypost_protocol.methods.consult import AskParams, Exchange, Proposal
from waypost_protocol.methods.task import CreateParams
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.background_jobs import JobGroup
from waypost_server.config.loader import ConfigLoader
from waypost_server.execution.task_service import TaskRequest, TaskService
from waypost_server.llm import LanguageModel, ModelFault
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.reviews import record, reports
from waypost_server.reviews.faults import INTERNAL
from waypost_server.reviews.reviewer import prompts
from waypost_server.reviews.reviewer.answers import Notes, cut_at, require_notes
from waypost_server.reviews.reviewer.conversation import Conversation
from waypost_server.reviews.reviewer.function_finders import finder_for
from waypost_server.reviews.reviewer.lookups import Lookups
from waypost_server.reviews.reviewer.reviewers import Reviewers
from waypost_server.reviews.reviewer.task_log import TaskLog
from waypost_server.store import Record, Store
from waypost_server.tasks.commands import requirements, verdicts
from waypost_server.tasks.environments import Env
from waypost_server.tasks.lifecycle import Draft
from waypost_server.tasks.registry import Tasks, short_id
from waypost_server.tasks.review_options import reviewer_to_ask
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.repository import Repository

log = logging.getLogger(__name__)

KIND = "exchange"
EXCHANGES_RECALLED = 8
MAX_PART_CHARS = 16_000
MAX_QUESTION_CHARS = 8_000


class Advice(Notes):
    objective: Annotated[str, cut_at(20_000)] = ""
    checklist: Annotated[list[Annotated[str, cut_at(2000)]], cut_at(100)] = []


@dataclass(frozen=True)
class Consultations:
    store: Store
    projects: ConfigLoader
    tasks: Tasks
    task_service: TaskService
    workdirs: Workdirs
    reviewers: Reviewers
    jobs: JobGroup
    _applying: KeyedLocks = field(default_factory=KeyedLocks)

    async def ask(self, params: AskParams, env: Env) -> Exchange:
        task = await self.tasks.get(params.task_id) if params.task_id else None
        if not (cwd := _folder_of(task) if task else params.cwd):
            raise Refusal("invalidParams", "Give `taskId` or `cwd`.")
        repository = await Repository.find(Path(cwd))
        config = await self.projects.config(None if task else repository)
        reviewer, command = reviewer_to_ask(params, task, config, env)
        if not reviewer:
            how = "Name one with --reviewer or --reviewer-command."
            raise Refusal("setup", f"There is no model to ask. {how}")
        exchange = Exchange(
            id=f"q-{short_id(7)}",
            cwd=cwd,
            repository=str(repository.common),
            task_id=task.id if task else None,
            requirements_version=task.requirements_version if task else None,
            question=params.text,
            reviewer=reviewer,
            asked_at=datetime.now(UTC),
        )
        workdir, asked = await self.workdirs.checkout(repository, env), exchange.model_copy()
        model = self.reviewers.with_command(command).open(reviewer, workdir)
        stored = self._save(exchange, "asked")
        self.jobs.start(exchange.id, self._answer(exchange, task, workdir, model))
        await stored
        return asked

    async def get(self, id: str, wait_seconds: float = 0) -> Exchange:
        await self.jobs.wait(id, wait_seconds)
        running = self.jobs.get(id)
        if not (exchange := await self.store.get(KIND, id, Exchange)):
            raise Refusal("notFound", f"There is no exchange {id!r}.")
        return exchange if running else _failed_if_cut_off(exchange)

    async def page(
        self, about: str, cursor: int | None, limit: int
    ) -> tuple[list[Exchange], int | None]:
        """Lists the exchanges `about` a task's id, or a repository."""
        running = self.jobs.keys()
        found, cursor = await self.store.page(
            KIND, Exchange, owner=about, cursor=cursor, limit=limit
        )
        return [e if e.id in running else _failed_if_cut_off(e) for e in found], cursor

    async def apply(self, id: str, env: Env) -> Task:
        async with self._applying.of(id):
            exchange = await self.get(id)
            if not (proposal := exchange.proposal):
                raise Refusal("invalidState", f"Exchange {id} proposes nothing.")
            if exchange.applied_to:
                return await self.tasks.get(exchange.applied_to)
            if exchange.task_id:
                edit = partial(_edit, exchange=exchange, proposal=proposal)
                request = TaskRequest(await self.tasks.get(exchange.task_id), "human", env)
                task = await self.task_service.change(request, edit)
            else:
                params = CreateParams(cwd=exchange.cwd, request_id=id, **dict(proposal))
                task = await self.task_service.create(params, "human", env)
            exchange.applied_to = task.id
            await self._save(exchange, "applied")
            return task

    async def _answer(
        self, exchange: Exchange, task: Task | None, workdir: Workdir, model: LanguageModel
    ) -> None:
        try:
            advice = await self._consult(exchange, task, workdir, model)
            exchange.state, exchange.answer = "done", Redactor(workdir.env)(advice.notes.strip())
            if objective := advice.objective.strip():
                checklist = [item for item in advice.checklist if item.strip()]
                exchange.proposal = Proposal(objective=objective, checklist=checklist)
        except (ModelFault, Refusal) as fault:
            exchange.state, exchange.answer = "fault", fault.message
        except Exception:
            log.exception("Exchange %s failed", exchange.id)
            exchange.state, exchange.answer = "fault", f"{INTERNAL}. See the daemon's log."
        if task and exchange.usage:
            await self.tasks.change(task.id, partial(verdicts.spend, usage=exchange.usage))
        await self._save(exchange, "answered")

    async def _consult(
        self, exchange: Exchange, task: Task | None, workdir: Workdir, model: LanguageModel
    ) -> Advice:
        store = self.store
        finished = task and task.state == "complete" and task.accepted_tree
        tree = finished or await workdir.snapshot()
        lookups = await Lookups.open(workdir, tree, task)
        packet = lookups.packet
        if task:
            found = [
                await store.get(record.KIND, id, Review) for id in reports.decisive_review_ids(task)
            ]
            report = reports.markdown(task, [review for review in found if review])
            packet.add("report", "The task and its latest reviews", report, MAX_PART_CHARS)
            await packet.add_diff(task.base.tree, tree, MAX_PART_CHARS, finders=finder_for)
            packet.add_log(await TaskLog(store, task).latest())
        else:
            await packet.add_file_list(tree)
        earlier, _ = await self.page(_owner(exchange), None, EXCHANGES_RECALLED + 1)
        for past in reversed([past for past in earlier if past.state == "done"]):
            proposed = f"\nProposed: {past.proposal.model_dump_json()}" if past.proposal else ""
            text = f"User: {packet.cut(past.question, 1000)}\nYou: {past.answer}{proposed}"
            packet.add("log", "Earlier in this conversation", text, 3000)

        def on_usage(usage: Usage) -> None:
            exchange.usage = exchange.usage + usage if exchange.usage else usage

        conversation = Conversation(model, prompts.CONSULT, lookups, self.projects.user(), on_usage)
        question = f"The user asks: {packet.cut(exchange.question, MAX_QUESTION_CHARS)}"
        return await conversation.ask(question, Advice, require_notes)

    def _save(self, exchange: Exchange, what: ConsultEvent) -> asyncio.Future[None]:
        event = Event(
            subject=f"consult:{exchange.id}",
            kind=f"consult/{what}",
            summary=f"Exchange {exchange.id} {what}",
            at=datetime.now(UTC),
            data={"taskId": exchange.task_id},
        )
        record = Record(KIND, exchange.id, exchange, _owner(exchange))
        return self.store.commit([event], [record])


def _owner(exchange: Exchange) -> str:
    return exchange.task_id or exchange.repository


def _folder_of(task: Task) -> str:
    worktree = task.run and task.run.worktree
    return worktree if worktree and Path(worktree).is_dir() else task.cwd


def _failed_if_cut_off(exchange: Exchange) -> Exchange:
    """Marks as failed an exchange that is stored as running, and has no job."""
    if exchange.state == "running":
        exchange.state, exchange.answer = "fault", "The daemon stopped first. Ask again."
    return exchange


def _edit(draft: Draft, exchange: Exchange, proposal: Proposal) -> None:
    if draft.task.requirements_version != exchange.requirements_version:
        raise Refusal("stale", "The requirements have changed since that proposal. Ask again.")
    if draft.task.planned:
        objective = "\n- ".join([proposal.objective, *proposal.checklist])
        requirements.edit(draft, objective)
    else:
        requirements.edit(draft, proposal.objective, checklist=proposal.checklist)
