"""A person's questions about a task, or about one to come. The working agent hears none of it."""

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
from waypost_server.models import ModelFault
from waypost_server.reviews import job, reports
from waypost_server.reviews.judgement import dialogue, packet, prompts
from waypost_server.reviews.judgement.answers import Notes, cut_at
from waypost_server.reviews.judgement.evidence import Dossier, by_file
from waypost_server.reviews.judgement.lookups import Lookups
from waypost_server.reviews.judgement.reviewers import Reviewers
from waypost_server.store import Record
from waypost_server.tasks import requirements, verdicts
from waypost_server.tasks.environments import Env
from waypost_server.tasks.intake import Intake
from waypost_server.tasks.lifecycle import Draft
from waypost_server.tasks.registry import short_id
from waypost_server.tasks.sites import Site, Sites
from waypost_server.workspace.repository import Repository

log = logging.getLogger(__name__)

KIND = "exchange"
EXCHANGES_RECALLED = 8
STANDING = 16_000
QUESTION = 8_000


class Advice(Notes):
    objective: Annotated[str, cut_at(20_000)] = ""
    checklist: Annotated[list[Annotated[str, cut_at(2000)]], cut_at(100)] = []


@dataclass(frozen=True)
class Consultations:
    intake: Intake
    sites: Sites
    reviewers: Reviewers
    _running: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return bool(self._running)

    async def close(self) -> None:
        for answering in (running := list(self._running.values())):
            answering.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def ask(self, params: AskParams, env: Env) -> Exchange:
        task = await self.intake.tasks.get(params.task_id) if params.task_id else None
        if not (cwd := _folder_of(task) if task else params.cwd):
            raise Refusal("invalidParams", "Give `taskId` or `cwd`.")
        repository = await Repository.find(Path(cwd))
        config = await self.intake.projects.config(None if task else repository)
        name = params.reviewer or (task and task.reviewer) or config.reviewer or config.agent
        if not (reviewer := self.intake.reviewer(name, config, env)):
            raise Refusal("setup", "There is no model to ask. Name one with --reviewer.")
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
        site, asked = await self.sites.checkout(repository, env), exchange.model_copy()
        stored = self._keep(exchange, "asked")
        self._running[exchange.id] = asyncio.create_task(self._answer(exchange, task, site))
        self._running[exchange.id].add_done_callback(lambda _: self._running.pop(exchange.id))
        await stored
        return asked

    async def get(self, id: str, patience: float = 0) -> Exchange:
        if patience and id in self._running:
            await asyncio.wait([self._running[id]], timeout=patience)
        running = id in self._running
        if not (exchange := await self.intake.store.get(KIND, id, Exchange)):
            raise Refusal("notFound", f"There is no exchange {id!r}.")
        return exchange if running else _settled(exchange)

    async def page(
        self, about: str, cursor: int | None, limit: int
    ) -> tuple[list[Exchange], int | None]:
        """`about` is a task's id, or a repository."""
        running = set(self._running)
        found, cursor = await self.intake.store.page(
            KIND, Exchange, owner=about, cursor=cursor, limit=limit
        )
        return [e if e.id in running else _settled(e) for e in found], cursor

    async def apply(self, id: str, env: Env) -> Task:
        async with self.intake.tasks.lock(f"exchange:{id}"):
            exchange = await self.get(id)
            if not (proposal := exchange.proposal):
                raise Refusal("invalidState", f"Exchange {id} proposes nothing.")
            if exchange.applied_to:
                return await self.intake.tasks.get(exchange.applied_to)
            if exchange.task_id:
                edit = partial(_edit, exchange=exchange, proposal=proposal)
                task = await self.intake.tasks.change(exchange.task_id, edit, by="human")
            else:
                params = CreateParams(cwd=exchange.cwd, request_id=id, **dict(proposal))
                task = await self.intake.create(params, "human", env)
            exchange.applied_to = task.id
            await self._keep(exchange, "applied")
            return task

    async def _answer(self, exchange: Exchange, task: Task | None, site: Site) -> None:
        dossier = Dossier(site.env)
        try:
            advice = await self._consult(exchange, task, site, dossier)
            exchange.state, exchange.answer = "done", dossier.redact(advice.notes.strip())
            if objective := advice.objective.strip():
                checklist = [item for item in advice.checklist if item.strip()]
                exchange.proposal = Proposal(objective=objective, checklist=checklist)
        except (ModelFault, Refusal) as fault:
            exchange.state, exchange.answer = "fault", fault.message
        except Exception:
            log.exception("Exchange %s failed", exchange.id)
            exchange.state, exchange.answer = "fault", "An internal fault. See the daemon's log."
        if task and exchange.usage:
            await self.intake.tasks.change(task.id, partial(verdicts.spend, usage=exchange.usage))
        await self._keep(exchange, "answered")

    async def _consult(
        self, exchange: Exchange, task: Task | None, site: Site, dossier: Dossier
    ) -> Advice:
        store, settings = self.intake.store, self.intake.projects.user()
        finished = task and task.state == "complete" and task.accepted_tree
        tree = finished or await site.snapshot()
        if task:
            found = [await store.get(job.KIND, id, Review) for id in reports.decisive(task)]
            standing = reports.markdown(task, [review for review in found if review])
            dossier.add("report", "The task and its latest reviews", standing, STANDING)
            diff = await site.snapshots.diff(task.base.tree, tree, 4 * STANDING)
            dossier.add("diff", "The change so far", "".join(by_file(diff).values()), STANDING)
            await packet.add_log(dossier, store, task, None)
        else:
            paths = sorted(await site.snapshots.paths(tree), key=lambda path: path.count("/"))
            dossier.add("files", "The repository's files", "\n".join(paths), packet.FILE_LIST)
        earlier, _ = await self.page(_about(exchange), None, EXCHANGES_RECALLED + 1)
        for past in reversed([past for past in earlier if past.state == "done"]):
            proposed = f"\nProposed: {past.proposal.model_dump_json()}" if past.proposal else ""
            text = f"User: {dossier.cut(past.question, 1000)}\nYou: {past.answer}{proposed}"
            dossier.add("log", "Earlier in this conversation", text, 3000)

        def on_usage(usage: Usage) -> None:
            exchange.usage = exchange.usage + usage if exchange.usage else usage

        talk = dialogue.Dialogue(
            self.reviewers.open(exchange.reviewer, site),
            prompts.CONSULT,
            dossier,
            Lookups(site, tree, task),
            settings.review_timeout or dialogue.SECONDS,
            settings.review_retries,
            on_usage,
        )
        question = f"The user asks: {dossier.cut(exchange.question, QUESTION)}"
        return await talk.ask(question, Advice, dialogue.has_notes)

    def _keep(self, exchange: Exchange, what: ConsultEvent) -> asyncio.Future[None]:
        event = Event(
            subject=f"consult:{exchange.id}",
            kind=f"consult/{what}",
            summary=f"Exchange {exchange.id} {what}",
            at=datetime.now(UTC),
            data={"taskId": exchange.task_id},
        )
        record = Record(KIND, exchange.id, exchange, _about(exchange))
        return self.intake.store.commit([event], [record])


def _about(exchange: Exchange) -> str:
    return exchange.task_id or exchange.repository


def _folder_of(task: Task) -> str:
    worktree = task.run and task.run.worktree
    return worktree if worktree and Path(worktree).is_dir() else task.cwd


def _settled(exchange: Exchange) -> Exchange:
    """One that is stored as running, and is not, was cut off."""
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
