"""An account of a task or a review, fit for a pull request. Nobody's text becomes markup."""

from collections.abc import Iterator, Sequence

from waypost_protocol.base import Usage
from waypost_protocol.methods.review import Report
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Acceptance, Node, Task
from waypost_protocol.words import review_name, state_name, step_name
from waypost_server.redaction import Redactor
from waypost_server.reviews.check_results import describe_result
from waypost_server.reviews.markdown_text import code, code_block, escaped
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


def report(task: Task | None, reviews: Sequence[Review], env: Env, staleness: str | None) -> Report:
    """Returns the redacted report. `staleness` says how the work has moved on since its review."""
    plain = Report(markdown="", task=task, reviews=list(reviews)).model_dump(mode="json")
    safe = Report.model_validate(Redactor(env).within(plain))
    safe.markdown = markdown(safe.task, safe.reviews)
    if staleness:
        safe.markdown = f"> **Out of date.** {escaped(Redactor(env)(staleness))}\n\n{safe.markdown}"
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
    yield f"## Waypost task {task.id}: {state_name(task.state)}"
    yield code_block(task.objective)
    facts = []
    if acceptance := task.acceptance:
        facts.append(grounds(task, acceptance))
    if task.state == "complete":
        shown = (proof_text.of_task(task), proof_text.no_test_reason(task))
        facts[1:1] = [escaped(line) for line in shown if line]
    if task.pause:
        facts.append(f"Paused: {escaped(task.pause.message)}")
    if task.branch:
        tip = task.run.tip.commit if task.run and task.run.tip else None
        facts.append(f"Branch: {code(task.branch)}" + (f", at `{tip[:12]}`" if tip else ""))
    hidden = [f"{task.hidden_check_count} hidden"] if task.hidden_check_count else []
    facts += [f"Checks: {', '.join([*(code(c.run) for c in task.checks), *hidden]) or 'none'}"]
    yield bullets([*facts, f"Agents and reviewers together: {_usage(task.usage)}"])
    if task.planned:
        yield bullets(
            [
                f"{code(step_name(node.id))} {state_name(node.state)}, attempt {node.attempt}"
                f"{f', commit `{node.commit[:12]}`' if node.commit else ''}: {escaped(node.title)}"
                for node in task.nodes
            ]
        )


def grounds(task: Task, acceptance: Acceptance) -> str:
    if acceptance.by == "human":
        return "Accepted by a person, over the review's objection"
    if task.reviewer and was_read(task):
        return f"Accepted by its reviewer, {code(task.reviewer)}"
    return "Accepted on its checks alone: no reviewer read it"


def _review(review: Review, level: str, proof_line: str | None) -> Iterator[str]:
    result = VERDICT_WORDS.get(review.verdict or "", state_name(review.state))
    if review.accepted_at:
        result = "accepted by a person, over its objection"
    is_of_step = review.kind == "node"
    step = f" of {code(step_name(review.node_id))}" if is_of_step and review.node_id else ""
    yield f"{level} {review_name(review.kind).capitalize()}{step} ({review.id}): {result}"
    yield code_block(review.objective) if review.objective else ""
    is_repeated = any(finding.message == review.summary for finding in review.findings)
    yield "" if is_repeated else escaped(review.summary or "")
    yield escaped(proof_line or "")
    reviewer = "none, checks only"
    if review.reviewer:
        reviewer = f"{code(review.reviewer)}, {review.reviewer_seconds} s, {_usage(review.usage)}"
    size = [f"Files changed: {review.change_count}"] if review.tree else []
    yield bullets([*size, f"Reviewer: {reviewer}"])
    checks = [
        f"{code(r.check.run)} {describe_result(r)}" + (", tolerated" if r.tolerated else "")
        for r in review.checks
    ]
    criteria = [
        f"**{c.status}**: {escaped(c.text)} — {escaped(c.reason)}"
        + "".join(f"\n  - {escaped(cited.evidence)}: {code(cited.quote)}" for cited in c.citations)
        for c in review.criteria
    ]
    findings = [
        f"**{'blocking' if f.blocking else 'note'}**"
        f"{f' {code(f.path)}' if f.path else ''}{f', line {f.line}' if f.line else ''}: "
        f"{escaped(f.message)} {escaped(f.waived or '')}".rstrip()
        for f in review.findings
    ]
    stages = [f"{stage.name}: {escaped(stage.text)}" for stage in review.stages]
    blind = [
        f"**{t.state}**: {code(t.name) if t.name else f'{t.id}, hidden'} ({t.kind})"
        + (f" — {escaped(t.reason)}" if t.reason else "")
        for t in review.blind_tests
    ]
    measured = proof_text.details(review.proof, MAX_PROOF_ITEMS) if review.proof else {}
    sections = {
        "Checks": checks,
        **{title: [escaped(item) for item in items] for title, items in measured.items()},
        "Blind tests": blind,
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
