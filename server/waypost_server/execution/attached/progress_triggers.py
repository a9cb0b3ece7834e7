"""Advisory reviews of an attached task: what triggers one, and what comes of it.

Advice fails open. A review that breaks is logged, and changes nothing.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.reviews import Review
from waypost_protocol.sessions import Notice
from waypost_protocol.tasks import PauseReason, Task
from waypost_server.execution.attached import attachments
from waypost_server.execution.attached.attachments import Attached
from waypost_server.reviews.scheduler import Reviews
from waypost_server.runtime.circuit import label_of
from waypost_server.sessions.notices import queue_notice
from waypost_server.sessions.records import Activity, Call
from waypost_server.sessions.session_config import SessionConfig
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.commands import controls
from waypost_server.tasks.registry import Tasks

log = logging.getLogger(__name__)

RESULTS = 24
BUSY_SECONDS = 300
LONGEST_BUSY_GAP = 120
"""More than this between two results counts as idle."""
ERRORS = 3
CONTINUATIONS = 3
STRIKES = 2
POLLS_BEFORE_PAUSE = 50
"""Well past the notice, which the agent has then ignored."""


def count_result(window: Activity, failed: bool, at: datetime) -> None:
    gap = (at - window.last_result_at).total_seconds() if window.last_result_at else 0
    window.seconds += min(max(gap, 0), LONGEST_BUSY_GAP)
    window.results += 1
    window.errors = window.errors + 1 if failed else 0
    window.last_result_at = at


def trigger(window: Activity, setting: str) -> str | None:
    triggers = {
        f"{ERRORS} tool errors in a row": window.errors >= ERRORS,
        f"{CONTINUATIONS} continuations with no submission": window.continuations >= CONTINUATIONS,
        f"{RESULTS} tool results": setting == "activity" and window.results >= RESULTS,
        "5 minutes of tool activity": setting == "activity" and window.seconds >= BUSY_SECONDS,
    }
    return next((why for why, fired in triggers.items() if fired and setting != "off"), None)


async def pause(
    tasks: Tasks, attached: Attached, reason: PauseReason, message: str, next: str | None = None
) -> Attached:
    """Only a person ends it, so the bounds start afresh with it."""
    task = attached.task
    next = next or f"`/task resume` here, or `waypost resume {task.id}`, continues it."
    attached.start_afresh()
    with suppress(Refusal):
        await tasks.change(
            task.id, partial(controls.pause, reason=reason, message=message, next=next)
        )
    return Attached(await tasks.get(task.id), attached.counters)


class Advice:
    def __init__(self, session_log: SessionLog, tasks: Tasks, reviews: Reviews) -> None:
        self._session_log = session_log
        self._tasks = tasks
        self._reviews = reviews
        self._running: dict[str, asyncio.Task[None]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    async def close(self) -> None:
        for review in (running := list(self._running.values())):
            review.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def after_tool(
        self, entry: Entry, rules: SessionConfig, call: Call, failed: bool
    ) -> list[Notice]:
        if not (attached := await attachments.attached(entry, self._tasks)):
            return []
        texts = [attached.verdict()]
        if not call.refused:
            count_result(attached.counters.window, failed, entry.at)
            self.consider(entry, attached, rules.keys.advisory_reviews)
        last = entry.live.circuit.steps[-1:]
        polls = last and last[0].streak >= POLLS_BEFORE_PAUSE and call.tool
        on = "circuit" in rules.for_session(entry)[0].switches
        if call.tool and polls and on and attached.task.state in ("planning", "active"):
            message = (
                f"{label_of(call.tool)} returned the same result {last[0].streak} times running."
            )
            await pause(self._tasks, attached, "stalled", message)
            entry.outside_change()
            texts.append(f"{message} Task {attached.task.id} is paused for the user.")
        return [Notice(kind="review", text=text) for text in texts if text]

    def consider(self, entry: Entry, attached: Attached, setting: str) -> None:
        task = attached.task
        if (
            not task.reviewer
            or task.state not in ("planning", "active")
            or task.id in self._running
        ):
            return
        if why := trigger(attached.counters.window, setting):
            attached.counters.window = Activity()
            self._running[task.id] = asyncio.create_task(self._advise(entry.state.id, task, why))
            self._running[task.id].add_done_callback(lambda _: self._running.pop(task.id))

    async def _advise(self, session_id: str, task: Task, why: str) -> None:
        try:
            # Waits for the event that triggered it, which the review must be able to read.
            async with self._session_log.amend(session_id) as entry:
                entry.log("advice", f"Asking for a review, after {why}", taskId=task.id)
            planning = task.state == "planning"
            review = await self._reviews.advise(task, "planning" if planning else "progress", why)
            async with self._session_log.amend(session_id) as entry:
                await self._take(entry, task, review)
        except Exception:
            log.exception("The advisory review of task %s failed", task.id)

    async def _take(self, entry: Entry, asked: Task, review: Review) -> None:
        attached = await attachments.attached(entry, self._tasks)
        summary = review.summary or "No reason was given."
        if review.state != "done" or not attached or _moved(asked, attached.task):
            entry.log("advice", f"The review was passed over: {summary}", reviewId=review.id)
            return
        entry.log("advice", summary, reviewId=review.id, verdict=review.verdict)
        counters = attached.counters
        counters.window = Activity()
        counters.strikes = counters.strikes + 1 if review.verdict == "revise" else 0
        if review.verdict == "needsUser":
            await pause(self._tasks, attached, "escalated", summary)
            summary += " The task is paused for the user."
        elif counters.strikes >= STRIKES:
            message = f"{STRIKES} reviews in a row found no progress. {summary}"
            await pause(self._tasks, attached, "stalled", message)
            summary += " The task is paused for the user."
        if review.verdict != "pass":
            queue_notice(entry, Notice(kind="review", text=summary))


def _moved(asked: Task, now: Task) -> bool:
    before, after = (
        (t.id, t.state, t.requirements_version, t.plan_version, t.accepted_tree)
        for t in (asked, now)
    )
    return before != after
