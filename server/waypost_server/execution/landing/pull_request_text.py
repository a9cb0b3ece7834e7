"""Writes a pull request's title and description. Pure.

Waypost's part of the description lies between two comments, each on a line of its own. No line of
anybody else's text begins at the margin, so none can pass for such a comment or for a heading.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from waypost_protocol.errors import Refusal
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_server.agents.command_reviewer import COMMAND_REVIEWER
from waypost_server.execution.landing import pull_request_account
from waypost_server.execution.landing.pull_request_account import NO_TEST
from waypost_server.execution.landing.pull_request_privacy import publisher
from waypost_server.reviews import finding_order
from waypost_server.reviews.check_results import describe_result
from waypost_server.reviews.markdown_text import code, escaped
from waypost_server.reviews.waivers import WAIVED
from waypost_server.tasks import proof_text
from waypost_server.tasks.lifecycle import was_read
from waypost_server.tasks.proposed_messages import without_proposal
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import bullets, headline, one_line, place
from waypost_server.workspace.processes import Env

# GitHub's limits.
MAX_BODY_CHARS = 65_536
MAX_TITLE_CHARS = 256

END = "<!-- waypost: end -->"
_PART = re.compile(
    r"^<!-- waypost: task (?P<task>\S+), title (?P<title>\w+)\.[^\n]*\n"
    rf"(?:(?!<!-- waypost: )[^\n]*\n)*{END}(?=[ \t\r]*$)",
    re.MULTILINE,
)


class Description(NamedTuple):
    title: str
    body: str


class Size(NamedTuple):
    account_chars: int
    items: int
    item_chars: int


SIZES = (Size(6000, 10, 400), Size(2000, 5, 200), Size(300, 2, 100))
"""The first that fits beside what a person wrote is used."""


def describes(body: str, task_id: str) -> bool:
    return any(part["task"] == task_id for part in _PART.finditer(body))


def describe(
    task: TaskRecord,
    reviews: Sequence[Review],
    subjects: Sequence[str],
    env: Env,
    old: Description | None = None,
) -> Description:
    """Returns the text for a branch with these commits. What a person made of `old` is kept."""
    public = publisher(task, env)
    # The first commit of a task with no plan is the work, and later ones mend it.
    subject = subjects[0] if subjects and not (task.planned and subjects[1:]) else None
    title = one_line(public(subject or "") or headline(public(task.objective)), MAX_TITLE_CHARS)
    body = old.body if old else ""
    part = next((each for each in _PART.finditer(body) if each["task"] == task.id), None)
    before = body[: part.start()] if part else f"{body.rstrip()}\n\n" if body.strip() else ""
    after = body[part.end() :] if part else ""
    start = (
        f"<!-- waypost: task {task.id}, title {_digest(title)}. "
        "Waypost rewrites this part, so write above or below it. -->"
    )
    if old and not (part and part["title"] == _digest(old.title)):
        title = old.title
    for size in SIZES:
        blocks = _Sections(task, reviews, public, size).blocks()
        text = before + "\n\n".join([start, *filter(None, blocks), END]) + after
        if len(text.encode("utf-16-le", errors="replace")) <= 2 * MAX_BODY_CHARS:
            is_same = text.replace("\r\n", "\n") == body.replace("\r\n", "\n")
            return Description(title, body if is_same else text)
    raise Refusal("limit", "The pull request's description is too long to add to. Shorten it.")


@dataclass(frozen=True)
class _Sections:
    task: TaskRecord
    reviews: Sequence[Review]
    public: Callable[[str], str]
    size: Size

    def blocks(self) -> Iterator[str]:
        task = self.task
        yield f"**Asked for:** {self._text(task.objective, 2)}"
        account, warnings = self._account()
        if account:
            yield "## What changed and why"
            yield "In the agent's own words, which nothing has checked:"
            yield "\n".join(f"> {line}".rstrip() for line in account.split("\n"))
        if task.no_test_reason and not any(w.startswith(NO_TEST) for w in warnings):
            warnings.append(f"{NO_TEST}: {task.no_test_reason}")
        sections = {
            "The agent's warnings": [self._text(warning, 2) for warning in warnings],
            "Proof": list(self._proof()),
            "Not verified": list(self._unverified()),
            "Overruled by a person": list(self._overruled()),
            "Notes from the review": list(self._notes()),
        }
        for title, items in sections.items():
            if items := list(dict.fromkeys(items)):
                more = len(items) - self.size.items
                shown = [*items[: self.size.items], *[f"and {more} more"] * (more > 0)]
                yield f"## {title}\n\n{bullets(shown)}"
        tip = task.run.tip.commit if task.run and task.run.tip else None
        as_of = f", as of {code(tip[:12])}. It does not cover later commits" if tip else ""
        yield f"Written by Waypost for task {code(task.id)}{as_of}."

    @property
    def _whole(self) -> Review | None:
        """The review that the work as a whole was accepted on."""
        id = self.task.acceptance and self.task.acceptance.review_id
        return next((review for review in self.reviews if review.id == id), None)

    def _account(self) -> tuple[str, list[str]]:
        """Returns what the agents said, in order, and their warnings."""
        task = self.task
        titles: dict[str, str | None] = dict.fromkeys(task.internal.earlier_reports)
        for node in task.nodes:
            titles[node.report or ""] = node.title if task.planned else None
        titles.setdefault(task.report or "")
        said = {report: title for report, title in titles.items() if report.strip()}
        share = max(self.size.account_chars // max(len(said), 2), self.size.item_chars)
        texts, warnings = list[str](), list[str]()
        for report, title in said.items():
            account = pull_request_account.read(self.public(without_proposal(report)), share)
            warnings += account.warnings
            if account.markdown and not any(text.endswith(account.markdown) for text in texts):
                label = f"Step: {self._text(title)}" if title else "Later:" if texts else ""
                texts.append(f"*{label}*\n\n{account.markdown}" if label else account.markdown)
        most = self.size.account_chars // share
        more = [f"[and {len(texts) - most} more]"] if texts[most:] else []
        return "\n\n".join([*texts[:most], *more]), warnings

    def _proof(self) -> Iterator[str]:
        task, whole = self.task, self._whole
        if (proof := task.proof) and proof.level in ("proven", "exercised", "noCode"):
            yield self._text(proof.summary)
            if any(test.rpartition("::")[2] not in proof.summary for test in proof.tests):
                yield f"Failing without the change, and passing with it: {self._names(proof.tests)}"
        for result in whole.checks if whole else ():
            if result.status == "passed":
                yield f"{self._code(result.check.run)} {describe_result(result)}"
        if task.acceptance and task.acceptance.by == "review" and task.reviewer and was_read(task):
            summary = f": {self._text(whole.summary)}" if whole and whole.summary else ""
            model = f"A model, {self._code(task.reviewer)},"
            who = "A command" if task.reviewer == COMMAND_REVIEWER else model
            yield f"{who} reviewed the change{summary}"

    def _unverified(self) -> Iterator[str]:
        task, whole = self.task, self._whole
        if not was_read(task):
            yield "No reviewer read the change, so nothing has compared it with what was asked for"
        if not (proof := task.proof):
            yield "It was not measured whether any test depends on the change"
        elif proof.level in ("unexercised", "unknown"):
            yield self._text(proof.summary)
        for result in whole.checks if whole else ():
            if result.tolerated:
                failure = f"{self._code(result.check.run)} {describe_result(result)}"
                yield f"{failure}, as it did before the change"
        for criterion in whole.criteria if whole else ():
            is_told = not was_read(task) and criterion.text in task.objective
            if criterion.status == "unverified" and not is_told:
                yield f"{self._text(criterion.text)} ({self._text(criterion.reason)})"
        measured = proof_text.details(proof.model_copy(update={"tests": []}), 5) if proof else {}
        for title, items in measured.items():
            yield f"{title}: {'; '.join(map(self._text, items))}"

    def _overruled(self) -> Iterator[str]:
        marks = [self.task.acceptance, *(node.acceptance for node in self.task.nodes)]
        by_person = {mark.review_id for mark in marks if mark and mark.by == "human"}
        for review in self.reviews:
            is_overruled = review.id in by_person
            objections = [
                self._finding(finding)
                for finding in review.findings
                if finding.waived == WAIVED["waived"] or (is_overruled and finding.blocking)
            ] + [
                f"{self._text(criterion.text)} ({self._text(criterion.reason)})"
                for criterion in review.criteria
                if is_overruled and criterion.status == "failed"
            ]
            yield from objections
            if is_overruled and not objections:
                yield self._text(review.summary or "The review's objection")

    def _notes(self) -> Iterator[str]:
        """Yields the notes on the whole, but for those that honest work draws too."""
        for finding in self._whole.findings if self._whole else ():
            is_routine = finding.rule in finding_order.ROUTINE and not finding.waived
            if not (finding.blocking or is_routine or finding.waived == WAIVED["waived"]):
                yield f"{self._finding(finding)} {self._text(finding.waived or '')}".rstrip()

    def _finding(self, finding: Finding) -> str:
        where = f"{self._code(place(finding.path, finding.line))}: " if finding.path else ""
        return where + self._text(finding.message)

    def _names(self, names: Sequence[str]) -> str:
        more = f" and {len(names) - 5} more" if names[5:] else ""
        return ", ".join(map(self._code, names[:5])) + more

    def _text(self, text: str, length: int = 1) -> str:
        return escaped(one_line(self.public(text), length * self.size.item_chars))

    def _code(self, text: str) -> str:
        return code(one_line(self.public(text), self.size.item_chars))


def _digest(title: str) -> str:
    return hashlib.sha256(title.strip().encode(errors="replace")).hexdigest()[:8]
