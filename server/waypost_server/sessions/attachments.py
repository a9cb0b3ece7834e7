"""A session's task, and the news of it that its agent and its person have yet to hear."""

from dataclasses import dataclass

from waypost_protocol.sessions import Notice
from waypost_protocol.tasks import Task
from waypost_server.runtime import facts
from waypost_server.runtime.matching import digest
from waypost_server.runtime.modes import Setting
from waypost_server.sessions import briefs, continuation
from waypost_server.sessions.journal import Entry
from waypost_server.sessions.records import Attachment, Window
from waypost_server.sessions.rulebook import Rules
from waypost_server.tasks.lifecycle import UNFINISHED
from waypost_server.tasks.registry import Tasks

MOST_WAITING_NOTICES = 10


@dataclass(frozen=True)
class Attached:
    task: Task
    counters: Attachment

    @property
    def unfinished(self) -> bool:
        return self.task.state in UNFINISHED

    def brief(self, always: bool = False) -> str | None:
        """For the agent, between turns: the whole brief, if any of it is news."""
        task, counters = self.task, self.counters
        if not self.unfinished or task.pause:
            verdict = self.verdict()
            return briefs.brief(task) if always and self.unfinished else verdict
        known = (counters.briefed, counters.verdicts)
        self.mark_briefed()
        news = always or known != (counters.briefed, counters.verdicts)
        return briefs.brief(task) if news else None

    def mark_briefed(self) -> None:
        self.counters.briefed = briefs.requirements_mark(self.task)
        self.counters.verdicts = briefs.verdicts_mark(self.task)

    def verdict(self) -> str | None:
        """For the agent: a verdict that it has not heard."""
        mark, counters = briefs.verdicts_mark(self.task), self.counters
        if mark == counters.verdicts or self.task.state in ("reviewing", "cancelled"):
            return None
        counters.verdicts, counters.window = mark, Window()
        return briefs.verdict(self.task) if mark else None

    def report(self) -> str | None:
        """For the person: that the task has ended, or waits for them, unless they know."""
        task = self.task
        waits = task.state in ("paused", "awaitingApproval", "complete")
        mark = digest(task.state, task.pause, briefs.verdicts_mark(task)) if waits else None
        news, self.counters.reported = mark != self.counters.reported, mark
        return briefs.standing(task) if news and waits else None

    def start_afresh(self) -> None:
        """A person has stepped in, so the bounds start again."""
        counters = self.counters
        counters.mark, counters.waiting_turn, counters.window = None, None, Window()
        counters.stalls = counters.unsubmitted = counters.strikes = 0


async def attached(entry: Entry, tasks: Tasks) -> Attached | None:
    """The session's unfinished task; or its last one, until both have heard how that ended."""
    state = entry.state
    counters = state.attachment
    if task := tasks.of_session(state.id):
        if not counters or counters.task_id != task.id:
            counters = state.attachment = Attachment(task_id=task.id)
        if counters.waiting_turn not in (None, state.turn):
            counters.waiting_turn = None
            if task.pause:
                task = await tasks.change(task.id, continuation.end_silence)
        return Attached(task, counters)
    if counters:
        task = await tasks.get(counters.task_id)
        ended = Attached(task, counters.model_copy())
        if task.session_id == state.id and (ended.verdict() or ended.report()):
            return Attached(task, counters)
        state.attachment = None
    return None


def defer(entry: Entry, notice: Notice) -> None:
    """Keep a notice for the agent's next event."""
    entry.state.notices = [*entry.state.notices[1 - MOST_WAITING_NOTICES :], notice]


def waiting_notices(entry: Entry, setting: Setting) -> list[Notice]:
    """Those that were deferred, and one for each awaited fact that has changed."""
    state = entry.state
    notices, state.notices = state.notices, []
    known = entry.facts if state.awaited else {}
    for path, before in list(state.awaited.items()):
        if (fact := known.get(path)) and facts.mark(fact, entry.at) != before:
            del state.awaited[path]
            if "delta" in setting.switches:
                text = f"`{path}` is now {facts.described(facts.as_of(fact, entry.at))}."
                notices.append(Notice(kind="delta", text=text))
    return notices


def told(entry: Entry, notices: list[Notice], call_id: str | None = None) -> list[Notice]:
    """Notices as they leave for the model, each with its line in the log."""
    notices = [Notice(kind=notice.kind, text=entry.redact(notice.text)) for notice in notices]
    for notice in notices:
        summary = f"Told the agent ({notice.kind}): {notice.text.partition(chr(10))[0][:300]}"
        entry.log("notice", summary, "waypost", callId=call_id, notice=notice)
    return notices


def warning(entry: Entry, rules: Rules) -> str | None:
    """For the person, once: that some of the configuration is not in effect."""
    mark = rules.warning and digest(rules.warning)
    news, entry.state.warned = mark != entry.state.warned, mark
    if news and rules.warning:
        entry.log("warning", rules.warning, "waypost")
    return rules.warning if news else None


def joined(*parts: str | None) -> str | None:
    return "\n\n".join(filter(None, parts)) or None
