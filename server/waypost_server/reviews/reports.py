"""An account of a task or a review, fit for a pull request. Nobody's text becomes markup."""

import re
from collections.abc import Iterator, Sequence

from waypost_protocol.base import Usage
from waypost_protocol.methods.review import Report
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Acceptance, Node, Task
from waypost_server.redaction import Redactor
from waypost_server.reviews.check_results import describe_result
from waypost_server.tasks import proof_text
from waypost_server.tasks.lifecycle import was_read
from waypost_server.text import bullets
from waypost_server.workspace.processes import Env

MAX_REVIEWS = 50
MAX_PROOF_ITEMS = 20
VERDICT_WORDS = {"pass": "accepted", "revise": "not accepted", "needsUser": "waiting for a person"}


def decisive_review_ids(task: Task) -> list[str]:
    """Returns the ids of the reviews behind the task's state, the whole's first."""
    parts: list[Task | Node] = [task, *reversed(task.nodes)]
    marks = [m for t in parts for m in (t.acceptance, t.objection) if m]
    return list(dict.fromkeys(m.review_id for m in marks if m.review_id))[:MAX_REVIEWS]


def report(task: Task | None, reviews: Sequence[Review], env: Env) -> Report:
    plain = Report(markdown="", task=task, reviews=list(reviews)).model_dump(mode="json")
    safe = Report.model_validate(Redactor(env).within(plain))
    safe.markdown = markdown(safe.task, safe.reviews)
    return safe


def markdown(task: Task | None, reviews: Sequence[Review]) -> str:
    blocks = list(_task(task)) if task else []
    accepting = task.acceptance.review_id if task and task.acceptance else None
    for review in reviews:
        is_told = task and review.id == accepting and proof_text.of_task(task)
        proof_line = None if is_told else proof_text.of_review(review)
        blocks += _review(review, "###" if task else "##", proof_line)
    return "\n\n".join(block for block in blocks if block) + "\n"


def _task(task: Task) -> Iterator[str]:
    yield f"## Waypost task {task.id}: {task.state}"
    yield _code_block(task.objective)
    facts = []
    if acceptance := task.acceptance:
        facts += [_grounds(task, acceptance), f"Tree: `{acceptance.tree}`"]
    if task.state == "complete":
        shown = (proof_text.of_task(task), proof_text.no_test_reason(task))
        facts[1:1] = [_escaped(line) for line in shown if line]
    if task.pause:
        facts.append(f"Paused ({task.pause.reason}): {_escaped(task.pause.message)}")
    if task.branch:
        facts.append(f"Branch: {_code(task.branch)}")
    facts += [f"Checks: {', '.join(_code(check.run) for check in task.checks) or 'none'}"]
    yield bullets([*facts, f"Agents and reviewers together: {_usage(task.usage)}"])
    if task.planned:
        yield bullets(
            [
                f"{_code(node.id)} {node.state}, attempt {node.attempt}"
                f"{f', commit `{node.commit[:12]}`' if node.commit else ''}: {_escaped(node.title)}"
                for node in task.nodes
            ]
        )


def _grounds(task: Task, acceptance: Acceptance) -> str:
    if acceptance.by == "human":
        return "Accepted by a person, over the review's objection"
    if task.reviewer and was_read(task):
        return f"Accepted by its reviewer, {_code(task.reviewer)}"
    return "Accepted on its checks alone: no reviewer read it"


def _review(review: Review, level: str, proof_line: str | None) -> Iterator[str]:
    result = VERDICT_WORDS.get(review.verdict or "", review.state)
    if review.accepted_at:
        result = "accepted by a person, over its objection"
    step = f" of {_code(review.node_id)}" if review.kind == "node" and review.node_id else ""
    yield f"{level} {review.kind.capitalize()} review{step} ({review.id}): {result}"
    yield _code_block(review.objective) if review.objective else ""
    is_repeated = any(finding.message == review.summary for finding in review.findings)
    yield "" if is_repeated else _escaped(review.summary or "")
    yield _escaped(proof_line or "")
    reviewer = "none, checks only"
    if review.reviewer:
        reviewer = f"{_code(review.reviewer)}, {review.reviewer_seconds} s, {_usage(review.usage)}"
    tree = f"Tree: `{review.tree}`, against `{review.base}`; files changed: {review.change_count}"
    yield bullets([*([tree] if review.tree else []), f"Reviewer: {reviewer}"])
    checks = [
        f"{_code(r.check.run)} {describe_result(r)}" + (", tolerated" if r.tolerated else "")
        for r in review.checks
    ]
    criteria = [
        f"**{c.status}**: {_escaped(c.text)} — {_escaped(c.reason)}"
        + "".join(
            f"\n  - {_escaped(cited.evidence)}: {_code(cited.quote)}" for cited in c.citations
        )
        for c in review.criteria
    ]
    findings = [
        f"**{'blocking' if f.blocking else 'note'}**"
        f"{f' {_code(f.path)}' if f.path else ''}{f', line {f.line}' if f.line else ''}: "
        f"{_escaped(f.message)} {_escaped(f.waived or '')}".rstrip()
        for f in review.findings
    ]
    stages = [f"{stage.name}: {_escaped(stage.text)}" for stage in review.stages]
    measured = proof_text.details(review.proof, MAX_PROOF_ITEMS) if review.proof else {}
    sections = {
        "Checks": checks,
        **{title: [_escaped(item) for item in items] for title, items in measured.items()},
        "Criteria": criteria,
        "Findings": findings,
        "Inspection": stages,
    }
    for name, items in sections.items():
        yield f"**{name}**\n\n{bullets(items)}" if items else ""


def _usage(usage: Usage | None) -> str:
    usage = usage or Usage()
    tokens = "tokens unknown"
    if usage.input_tokens is not None and usage.output_tokens is not None:
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    cost = "cost unknown" if usage.cost_usd is None else f"{usage.cost_usd:.4f} USD"
    return f"{tokens}, {cost}"


def _escaped(text: str) -> str:
    """Returns one line, in which nothing but code spans can be markup, a link or a mention."""
    parts = re.split(r"`([^`]+)`", " ".join(text.split()))
    line = "".join(
        _code(part)
        if n % 2
        else re.sub(r"[\\`*_\[\]<>&|~$#!]|:(?=//)|(?<=www)\.", r"\\\g<0>", part).replace(
            "@", "@\u200b"
        )
        for n, part in enumerate(parts)
    )
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", line)


def _code(text: str) -> str:
    line = " ".join(text.split())
    fence = "`" * (_longest_backticks(line) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _code_block(text: str) -> str:
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}text\n{text}\n{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
