"""Decides, at the end of a turn, whether the task waits, is submitted, or sends the agent on."""

from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import TurnEndParams, TurnEndResult
from waypost_protocol.tasks import Node, PauseReason, Task
from waypost_server.execution.attached import (
    chat_messages,
    question_detection,
    stop_requests,
    turn_rules,
)
from waypost_server.execution.attached.attached_task import Attached, AttachedTasks
from waypost_server.execution.attached.background_watchdog import BackgroundWatchdog
from waypost_server.execution.attached.progress_reviews import ProgressReviews
from waypost_server.execution.attached.work_location import WorkLocation
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.guard.service import Guard
from waypost_server.sessions.notices import log_notices, take_notices
from waypost_server.sessions.records import Activity
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.commands import later_words, notes
from waypost_server.tasks.environments import Environments
from waypost_server.tasks.lifecycle import AGENT_STATES
from waypost_server.tasks.registry import Tasks, review_id
from waypost_server.text import counted, headline, lines, paragraphs


@dataclass(frozen=True)
class TurnDecisions:
    session_log: SessionLog
    configs: SessionConfigs
    guard: Guard
    tasks: Tasks
    updates: TaskUpdates
    attached_tasks: AttachedTasks
    environments: Environments
    location: WorkLocation
    progress_reviews: ProgressReviews
    watchdog: BackgroundWatchdog

    async def decide(
        self, entry: Entry, attached: Attached, params: TurnEndParams, report: str | None
    ) -> TurnEndResult | None:
        """Decides whether the agent stops or goes on. Returns None while a review is awaited."""
        task, counters = attached.task, attached.counters
        stop, said = turn_rules.stop_kind(params.stop_reason), params.last_message or ""
        was_asked, counters.side_question = counters.side_question, False
        if task.state not in ("planning", "active", "reviewing"):
            return self.stop(entry, attached)
        if stop == "interrupted":
            return self.stop(entry, await self._set_waiting(attached, True))
        if task.is_told_to_stop or params.plan_mode:
            if waiting := await self._hold_back(entry, attached, said, params.plan_mode):
                return waiting
            attached = Attached(await self.tasks.get(task.id), counters)
        attached = await self._set_waiting(attached, False)
        counters.may_resume = counters.offered_to_clear_up = False
        if waiting := await self._wait_for_jobs(entry, attached):
            return waiting
        resumed, counters.resumed = counters.resumed, False
        if task.state == "reviewing":
            return None
        attached, edited_elsewhere = await self.location.follow(entry, attached)
        task = attached.task
        tree = await self.location.snapshot(task)
        unchanged = tree == (counters.start_tree or task.base.tree)
        unreviewed = turn_rules.is_unreviewed(task, tree)
        # The person was told that `/task resume` brings the review, whatever the agent says now.
        is_due = resumed and (counters.waits_for == "question" or (unchanged and unreviewed))
        counters.start_tree = tree
        counters.waits_for = counters.waits_for if unchanged else None
        if stop == "ordinary" and not is_due:
            if unchanged and was_asked and unreviewed:
                return await self._wait(entry, attached, "sideQuestion", unreviewed)
            if unchanged and was_asked:
                entry.log("waits", "Nothing changed, so the task waits for the user", "waypost")
                return self.stop(entry, await self._set_waiting(attached, True))
            if turn_rules.asks_the_person(task, said, tree, unchanged):
                return await self._wait(entry, attached, "question", unreviewed)
            if unchanged and edited_elsewhere:
                return await self._wait(entry, attached, "elsewhere", unreviewed)
        counters.waits_for = None
        answers = turn_rules.answers_a_review(task, said)
        stalled = not answers and counters.mark == turn_rules.progress_digest(task, tree)
        counters.stalls = counters.stalls + 1 if stalled else 0
        if counters.stalls >= (await self.configs.at(task.cwd)).keys.max_continuations:
            times = counted(counters.stalls, "time")
            message = f"The agent was continued {times} and changed nothing."
            return await self._pause(entry, attached, "stalled", message)
        has_news = chat_messages.verdicts_digest(task) != counters.verdicts
        unheard = has_news and bool(task.internal.unheard or turn_rules.was_judged(task, tree))
        if stop == "ordinary" and not unheard and turn_rules.is_submission(task, counters, tree):
            await self._submit(entry, attached, report and report.strip())
            return None
        counters.unsubmitted += 1
        counters.window.continuations += 1
        if counters.unsubmitted > turn_rules.MAX_UNSUBMITTED:
            message = (
                f"The agent was continued {counters.unsubmitted - 1} times and submitted nothing."
            )
            return await self._pause(entry, attached, "stalled", message)
        return await self._continue(entry, attached, tree, cut_off=stop == "cutOff")

    async def _hold_back(
        self, entry: Entry, attached: Attached, said: str, plan_mode: bool
    ) -> TurnEndResult | None:
        """Waits, in plan mode or after a request to stop. Returns None if work has begun again."""
        counters, before = attached.counters, attached.counters.start_tree
        if attached.task.state != "reviewing":
            attached, _ = await self.location.follow(entry, attached)
        task = attached.task
        tree = await self.location.snapshot(task)
        may_resume = counters.may_resume and not plan_mode
        if may_resume and before and await self.location.has_new_work(task, before, tree):
            await self.updates.apply(task.id, later_words.go_on)
            counters.resumed_by_work = True
            return None
        questions = question_detection.closing_questions(said) if task.is_told_to_stop else []
        counters.offered_to_clear_up = any(map(stop_requests.offers_to_clear_up, questions))
        # A plan that is asked for after the agent has stopped may be for something else.
        had_stopped = task.is_told_to_stop and counters.waits_for == "toldToStop"
        why: chat_messages.Wait = "planMode" if plan_mode and not had_stopped else "toldToStop"
        return await self._wait(entry, attached, why, turn_rules.is_unreviewed(task, tree))

    async def _wait(
        self, entry: Entry, attached: Attached, why: chat_messages.Wait, unreviewed: bool
    ) -> TurnEndResult:
        """Lets the agent stop with no review. Says so once, or each time if work is unreviewed."""
        await self._set_waiting(attached, True)
        message = chat_messages.waiting(attached.task, why)
        entry.log("waits", message, "waypost")
        shows = unreviewed or attached.counters.waits_for != why
        attached.counters.waits_for = why
        return TurnEndResult(decision="stop", message=message if shows else None)

    async def _set_waiting(self, attached: Attached, waits: bool) -> Attached:
        task = attached.task
        if waits != task.internal.waits_in_chat and task.state != "reviewing":
            task = await self.updates.apply(task.id, partial(later_words.set_waiting, waits=waits))
        return Attached(task, attached.counters)

    async def _wait_for_jobs(self, entry: Entry, attached: Attached) -> TurnEndResult | None:
        state, task, counters = entry.state, attached.task, attached.counters
        counters.awaited_jobs = [*state.background, *await self.session_log.busy_children(state.id)]
        jobs = [job for job in counters.awaited_jobs if job not in counters.standing_jobs]
        if not jobs and not turn_rules.waits_for_jobs(task):
            return None
        changed = await self.updates.apply(task.id, partial(turn_rules.wait_for_jobs, jobs=jobs))
        if not jobs:
            return None
        counters.waiting_turn = state.turn
        self.watchdog.start(state.id)
        message = f"Task {task.id} waits for background work ({', '.join(jobs[:10])})."
        news = changed.revision != task.revision
        return TurnEndResult(decision="stop", message=message if news else None)

    async def _submit(self, entry: Entry, attached: Attached, report: str | None) -> None:
        task = attached.task
        if not self.environments.is_known(task.id):
            await self.environments.renew(task.id, entry.env)
        counters = attached.counters
        counters.unsubmitted, counters.strikes, counters.window = 0, 0, Activity()
        command = partial(turn_rules.submit_current, review_id=review_id(), report=report or None)
        heard = partial(notes.mark_heard, shown=task.internal.unheard)
        await self.updates.apply(task.id, heard, command)

    async def after_verdict(self, entry: Entry, attached: Attached) -> TurnEndResult | None:
        task = attached.task
        if task.state == "reviewing":
            return None
        if task.state not in AGENT_STATES or entry.state.outcome or task.is_told_to_stop:
            return self.stop(entry, attached)
        all_passed = all(node.state == "passed" for node in task.nodes)
        if task.state == "active" and all_passed and not task.objection:
            await self._submit(entry, attached, None)
            return None
        if attached.counters.resumed_by_work:
            return await self._wait_again(entry, attached)
        return await self._continue(entry, attached, await self.location.snapshot(task))

    async def _wait_again(self, entry: Entry, attached: Attached) -> TurnEndResult:
        """Gives the person the verdict, since their last word on the task was to stop."""
        counters, verdict = attached.counters, chat_messages.status_message(attached.task)
        counters.resumed_by_work, counters.waits_for = False, None
        task = await self.updates.apply(attached.task.id, later_words.stop)
        waiting = await self._wait(entry, Attached(task, counters), "toldToStop", unreviewed=False)
        message = lines(entry.redact(verdict), waiting.message)
        return TurnEndResult(decision="stop", message=message, review_id=_last_review(task))

    async def _continue(
        self, entry: Entry, attached: Attached, tree: str, cut_off: bool = False
    ) -> TurnEndResult:
        task, counters = attached.task, attached.counters
        # Every change ends in the budget check. Time passes even where nothing was submitted.
        if (task := await self.updates.apply(task.id)).pause:
            return self.stop(entry, Attached(task, counters))
        in_effect = await self.configs.at(task.cwd)
        standing, review = entry.redact(chat_messages.status_message(task)), _last_review(task)
        counters.start_tree = tree
        message = lines(standing, attached.how_to_tolerate())
        if not in_effect.keys.auto_continue or self.guard.denial(entry.state.id):
            return TurnEndResult(decision="stop", message=message, review_id=review)
        node = chat_messages.current_step(task)
        counters.mark, counters.sent_to = (
            turn_rules.progress_digest(task, tree),
            node.id if node else None,
        )
        attached.mark_briefed()
        self.progress_reviews.consider(entry, attached, in_effect.keys.advisory_reviews)
        notices = take_notices(entry, in_effect.for_session(entry)[0])
        more = [notice.text for notice in log_notices(entry, notices)]
        entry.log("continued", f"Continued: {standing}", "waypost", taskId=task.id)
        prompt = paragraphs(entry.redact(chat_messages.continuation(task, cut_off)), *more)
        return TurnEndResult(decision="continue", prompt=prompt, message=message, review_id=review)

    def stop(self, entry: Entry, attached: Attached | None) -> TurnEndResult:
        if not attached:
            return TurnEndResult(decision="stop")
        if attached.task.pause:
            attached.reset_bounds()
        if message := attached.report():
            message = entry.redact(message)
            entry.log("stopped", headline(message, 300), "waypost", taskId=attached.task.id)
        if attached.task.state == "complete":
            # The agent believes that it is done, so that is no news to it.
            attached.mark_briefed()
        review = _last_review(attached.task) if message else None
        return TurnEndResult(decision="stop", message=message, review_id=review)

    async def _pause(
        self, entry: Entry, attached: Attached, reason: PauseReason, message: str
    ) -> TurnEndResult:
        return self.stop(entry, await self.attached_tasks.pause(attached, reason, message))

    async def after_error(
        self, entry: Entry, attached: Attached, error: Exception
    ) -> TurnEndResult:
        """Pauses the task. Whatever went wrong, the agent may stop and nothing is accepted."""
        if isinstance(error, Refusal) and error.reason == "unavailable":
            raise error
        task = await self.tasks.get(attached.task.id)
        if task.state not in AGENT_STATES:
            return self.stop(entry, Attached(task, attached.counters))
        return await self._pause(entry, attached, "setup", f"The work cannot be reviewed. {error}")


def _last_review(task: Task) -> str | None:
    """Returns the id of the review behind the task's standing."""
    targets: list[Task | Node] = [task, *task.nodes]
    objections = (each.objection for each in targets)
    if id := next((o.review_id for o in objections if o and o.review_id), None):
        return id
    accepted = [each.acceptance for each in targets if each.acceptance]
    return max(accepted, key=lambda a: a.at).review_id if accepted else None
