"""The end of a turn: submit the work, wait for the verdict, and stop or continue.

The session's lock is held to decide and never to wait, so its other events go on during a review.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from waypost_protocol.base import Role
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import TurnEndParams, TurnEndResult
from waypost_protocol.tasks import Node, PauseReason, Task
from waypost_server.execution.attached import chat_messages, question_detection, turn_rules
from waypost_server.execution.attached.attached_task import Attached, AttachedTasks
from waypost_server.execution.attached.background_watchdog import BackgroundWatchdog
from waypost_server.execution.attached.progress_reviews import ProgressReviews
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.guard.service import Guard
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions import log_excerpts, records, unconfirmed_calls
from waypost_server.sessions.notices import log_notices, take_notices
from waypost_server.sessions.records import Activity, TurnEnding
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks import untested_work
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.lifecycle import AGENT_STATES
from waypost_server.tasks.registry import Tasks, review_id
from waypost_server.text import headline, paragraphs
from waypost_server.workspace.git import GitError
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

MAX_REPLAYS = 20
"""A harness that gives every turn one id must not be continued for ever."""


@dataclass(frozen=True)
class TurnEnds:
    session_log: SessionLog
    configs: SessionConfigs
    guard: Guard
    tasks: Tasks
    updates: TaskUpdates
    attached_tasks: AttachedTasks
    environments: Environments
    snapshots: Snapshots
    progress_reviews: ProgressReviews
    watchdog: BackgroundWatchdog

    async def end(self, params: TurnEndParams, role: Role, env: Env) -> TurnEndResult:
        deadline = asyncio.get_running_loop().time() + params.wait_ms / 1000
        id, ending = await self.session_log.run_to_completion(self._begin(params, role, env))
        while not ending.answer:
            assert ending.task_id
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self.tasks.until(ending.task_id, lambda t: t.state != "reviewing")
            task = await self.tasks.get(ending.task_id)
            if task.state == "reviewing":
                return TurnEndResult(decision="pending", review_id=task.pending_reviews[0].id)
            ending = await self.session_log.run_to_completion(
                self._conclude(params.session_id, id, env)
            )
        return ending.answer

    async def on_user_message(self, attached: Attached, asks: bool) -> None:
        """Starts afresh on a person's message. Their own edits are not this turn's changes."""
        counters = attached.counters
        attached.reset_bounds()
        counters.side_question, counters.standing_jobs = asks, counters.awaited_jobs
        with suppress(Refusal, GitError, OSError):
            counters.start_tree = await self._snapshot(attached.task)

    async def stop_waiting(self, session_id: str) -> None:
        if (task := self.tasks.of_session(session_id)) and turn_rules.waits_for_jobs(task):
            with suppress(Refusal):
                await self.updates.apply(task.id, partial(turn_rules.wait_for_jobs, jobs=[]))

    async def _begin(self, params: TurnEndParams, role: Role, env: Env) -> tuple[str, TurnEnding]:
        async with self.session_log.receive(params, role, env, reopens=False) as entry:
            state, said = entry.state, params.last_message
            if again := await self._redelivered(entry, params):
                return again
            entry.begin_turn()
            self.watchdog.stop(state.id)
            id = f"id {params.turn_id}" if params.turn_id else f"turn {state.turn}"
            state.working, state.ending, state.last_ending = False, id, id
            state.background = [entry.redact(job) for job in params.background]
            report = (
                log_excerpts.excerpt(said, log_excerpts.MESSAGE, entry.redact) if said else None
            )
            entry.log(
                "turnEnd",
                f"Agent: {headline(report, 200)}" if report else "The turn ended",
                turn=state.turn,
                messageIds=state.message_ids,
                lastMessage=report,
                stopReason=params.stop_reason and entry.redact(params.stop_reason[:1000])[:100],
                background=state.background or None,
            )
            if turn_rules.stop_kind(params.stop_reason) == "interrupted":
                unconfirmed_calls.cut_off(entry)
            elif not state.background:
                unconfirmed_calls.never_reported(entry)
            if said:
                await self.guard.add_to_topic(state.id, said, env=env)
            ending = TurnEnding(message=said and digest(said))
            if attached := await self.attached_tasks.of(entry):
                ending.task_id = attached.task.id
                # The review reads the log, so the turn has to be in it first.
                await self.session_log.flush(entry)
                try:
                    ending.answer = await self._decide(entry, attached, params, report)
                except (GitError, OSError, Refusal) as error:
                    ending.answer = await self._after_error(entry, attached, error)
            else:
                ending.answer = TurnEndResult(decision="stop")
            entry.save_record(records.TURN, id, ending)
            return id, ending

    async def _redelivered(
        self, entry: Entry, params: TurnEndParams
    ) -> tuple[str, TurnEnding] | None:
        state = entry.state
        id = f"id {params.turn_id}" if params.turn_id else state.ending
        ending = await self._ending(entry, id) if id else None
        if not id or not ending or (id == state.last_ending and not state.ending):
            return None
        if not ending.answer:
            return (id, ending) if id == state.ending else None
        said = params.last_message
        if not params.turn_id or (said and digest(said) != ending.message):
            return None
        if ending.answer.decision == "continue":
            ending.replays += 1
            attached = await self.attached_tasks.of(entry)
            if attached and ending.replays > MAX_REPLAYS:
                message = f"The same turn has ended {ending.replays} times."
                attached = await self.attached_tasks.pause(attached, "stalled", message)
            if not attached or attached.task.state not in ("planning", "active", "reviewing"):
                ending.answer = self._stop(entry, attached)
            entry.save_record(records.TURN, id, ending)
        return id, ending

    async def _decide(
        self, entry: Entry, attached: Attached, params: TurnEndParams, report: str | None
    ) -> TurnEndResult | None:
        """Decides whether the agent stops or goes on. Returns None while a review is awaited."""
        task, counters = attached.task, attached.counters
        stop = turn_rules.stop_kind(params.stop_reason)
        answers = untested_work.is_answered_by(task, params.last_message)
        asked = counters.side_question or (
            not answers and question_detection.ends_in_question(params.last_message or "")
        )
        counters.side_question = False
        if task.state not in ("planning", "active", "reviewing") or stop == "interrupted":
            return self._stop(entry, attached)
        if waiting := await self._wait_for_jobs(entry, attached):
            return waiting
        if task.state == "reviewing":
            return None
        tree = await self._snapshot(task)
        unchanged = tree == (counters.start_tree or task.base.tree)
        counters.start_tree = tree
        if unchanged and asked and stop == "ordinary":
            entry.log("waits", "Nothing changed, so the task waits for the user", "waypost")
            return self._stop(entry, attached)
        stalled = not answers and counters.mark == turn_rules.progress_digest(task, tree)
        counters.stalls = counters.stalls + 1 if stalled else 0
        if counters.stalls >= (await self.configs.at(task.cwd)).keys.max_continuations:
            message = f"The agent was continued {counters.stalls} times and changed nothing."
            return await self._pause(entry, attached, "stalled", message)
        unheard = chat_messages.verdicts_digest(
            task
        ) != counters.verdicts and turn_rules.was_judged(task, tree)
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
        await self.updates.apply(task.id, command)

    async def _conclude(self, session_id: str, id: str, env: Env) -> TurnEnding:
        async with self.session_log.amend(session_id, env=env) as entry:
            ending = await self._ending(entry, id)
            assert ending
            if ending.answer:
                return ending
            attached = await self.attached_tasks.of(entry)
            if not attached or attached.task.id != ending.task_id or entry.state.ending != id:
                # The session has moved on, and its next event brings the verdict.
                ending.answer = TurnEndResult(decision="stop")
            else:
                try:
                    ending.answer = await self._after_verdict(entry, attached)
                except (GitError, OSError, Refusal) as error:
                    ending.answer = await self._after_error(entry, attached, error)
            entry.save_record(records.TURN, id, ending)
            return ending

    async def _after_verdict(self, entry: Entry, attached: Attached) -> TurnEndResult | None:
        task = attached.task
        if task.state == "reviewing":
            return None
        if task.state not in AGENT_STATES or entry.state.outcome:
            return self._stop(entry, attached)
        all_passed = all(node.state == "passed" for node in task.nodes)
        if task.state == "active" and all_passed and not task.objection:
            await self._submit(entry, attached, None)
            return None
        return await self._continue(entry, attached, await self._snapshot(task))

    async def _continue(
        self, entry: Entry, attached: Attached, tree: str, cut_off: bool = False
    ) -> TurnEndResult:
        task, counters = attached.task, attached.counters
        # Every change ends in the budget check. Time passes even where nothing was submitted.
        if (task := await self.updates.apply(task.id)).pause:
            return self._stop(entry, Attached(task, counters))
        in_effect = await self.configs.at(task.cwd)
        standing, review = entry.redact(chat_messages.status_message(task)), _last_review(task)
        counters.start_tree = tree
        if not in_effect.keys.auto_continue or self.guard.denial(entry.state.id):
            return TurnEndResult(decision="stop", message=standing, review_id=review)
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
        return TurnEndResult(decision="continue", prompt=prompt, message=standing, review_id=review)

    def _stop(self, entry: Entry, attached: Attached | None) -> TurnEndResult:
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
        return self._stop(entry, await self.attached_tasks.pause(attached, reason, message))

    async def _after_error(
        self, entry: Entry, attached: Attached, error: Exception
    ) -> TurnEndResult:
        """Pauses the task. Whatever went wrong, the agent may stop and nothing is accepted."""
        if isinstance(error, Refusal) and error.reason == "unavailable":
            raise error
        task = await self.tasks.get(attached.task.id)
        if task.state not in AGENT_STATES:
            return self._stop(entry, Attached(task, attached.counters))
        return await self._pause(entry, attached, "setup", f"The work cannot be reviewed. {error}")

    async def _ending(self, entry: Entry, id: str) -> TurnEnding | None:
        return await self.session_log.record(entry, records.TURN, id, TurnEnding)

    async def _snapshot(self, task: Task) -> str:
        return await self.snapshots.of(await Repository.find(Path(task.cwd))).take()


def _last_review(task: Task) -> str | None:
    """Returns the id of the review behind the task's standing."""
    targets: list[Task | Node] = [task, *task.nodes]
    objections = (each.objection for each in targets)
    if id := next((o.review_id for o in objections if o and o.review_id), None):
        return id
    accepted = [each.acceptance for each in targets if each.acceptance]
    return max(accepted, key=lambda a: a.at).review_id if accepted else None
