"""Sorts tasks into what waits for the person, what goes on, and what has finished."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from waypost_protocol.errors import Refusal
from waypost_protocol.overview import Overview, RecentCost, Section, TaskSummary
from waypost_protocol.tasks import Task
from waypost_server.execution.queue.task_queue import TaskQueue
from waypost_server.execution.unattended.ended_tasks import EndedTask, ended_tasks
from waypost_server.execution.unattended.notifier import Notifier
from waypost_server.guard.service import Guard
from waypost_server.store import Store
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.summaries import cost_of, summary_of

RECENT_HOURS = 24
# These need nobody, though nothing is being done. A cancelled task's run is about to end.
_HELD_UP = ("usageLimit", "queued", "cancelled")


@dataclass(frozen=True)
class Overviews:
    store: Store
    tasks: Tasks
    queue: TaskQueue
    guard: Guard
    notifier: Notifier

    async def of(self, repository: str | None, limit: int) -> Overview:
        """Returns the overview of one repository, or of all."""
        since = datetime.now(UTC) - timedelta(hours=RECENT_HOURS)
        # Taken first: a task that ends meanwhile is then found twice, rather than not at all.
        live = {t.id: t for t in self.tasks.live() if repository in (None, t.repository)}
        ended = [t for t in await ended_tasks(self.store, repository, since) if t.id not in live]
        waiting, under_way = await self._sort_live(list(live.values()))

        blocked, unlanded, finished = [], [], []
        for task in ended:
            if task.has_repair or (task.has_landing and task.whereabouts == "unmerged"):
                blocked.append(task)
            elif task.whereabouts == "unmerged":
                unlanded.append(task)
            elif task.updated_at >= since:
                finished.append(task)
        all_waiting = len(waiting) + len(blocked)
        waiting += (await self._section(blocked, limit)).tasks
        waiting.sort(key=lambda task: (task.tone != "quiet", task.updated_at), reverse=True)

        costs = [task.cost for task in ended if task.updated_at >= since] + [
            cost_of(task.spent, task.usage is not None, task.session_id is not None)
            for task in live.values()
            if task.updated_at >= since
        ]
        reported = [cost for cost, _ in costs if cost is not None]
        return Overview(
            repository=repository,
            hours=RECENT_HOURS,
            waiting=Section(tasks=waiting[:limit], total=all_waiting),
            unlanded=await self._section(unlanded, limit),
            under_way=Section(tasks=under_way[:limit], total=len(under_way)),
            finished=await self._section(finished, limit),
            cost=RecentCost(
                cost_usd=round(sum(reported), 6) if reported else None,
                unreported=sum(is_unknown for _, is_unknown in costs),
            ),
            notify_fault=await self.notifier.latest_fault(),
        )

    async def _sort_live(self, tasks: Sequence[Task]) -> tuple[list[TaskSummary], ...]:
        """Returns those that wait for the person, and those that go on, in the queue's order."""
        entries = (await self.queue.listing()).entries
        places = {entry.task_id: place for place, entry in enumerate(entries, 1)}
        waiting: list[TaskSummary] = []
        under_way: list[TaskSummary] = []
        for summary in map(self._summary, tasks):
            if summary.code == "queued" and (place := places.get(summary.task_id)):
                summary.detail = f"It waits for {entries[place - 1].waits_for}."
            goes_on = summary.tone in ("busy", "good") or summary.code in _HELD_UP
            (under_way if goes_on else waiting).append(summary)
        return waiting, sorted(under_way, key=lambda task: places.get(task.task_id, 0))

    def _summary(self, task: Task) -> TaskSummary:
        window = self.guard.windows.loaded.get(task.session_id or "")
        if not task.session_id or (window and not window.closed):
            return summary_of(task)
        summary = summary_of(task.model_copy(update={"session_id": None}))  # nobody works on it
        summary.cost_usd, summary.cost_unknown = cost_of(task.spent, True, has_session=True)
        return summary

    async def _section(self, tasks: Sequence[EndedTask], limit: int) -> Section:
        section = Section(total=len(tasks))
        for ended in tasks[:limit]:
            with suppress(Refusal):  # it is damaged, or has just been forgotten
                section.tasks.append(_as_git_has_it(await self.tasks.get(ended.id), ended))
        return section


def _as_git_has_it(task: Task, ended: EndedTask) -> TaskSummary:
    """Returns the summary, corrected for what a person has done with the branch."""
    summary = summary_of(task)
    if summary.code not in ("complete", "landingBlocked") or not ended.whereabouts:
        return summary
    if ended.whereabouts == "unmerged":
        update = {} if ended.has_landing else {"code": "notLanded", "label": "Not landed"}
        return summary.model_copy(update=update)
    summary.tone, summary.command = "good", None
    if ended.whereabouts == "merged":
        summary.code, summary.label = "landed", "Landed"
        summary.detail = f"It is in {ended.target or 'the branch that is checked out'}."
    else:
        summary.code, summary.label = "complete", "Complete"
        summary.detail = "Its branch has been deleted."
    return summary
