"""Formats a review for the terminal."""

from collections.abc import Iterator, Sequence

from waypost.cli import proof_view
from waypost.cli.terminal import Line, field, headline, indented
from waypost.client import Json
from waypost_protocol.words import review_name, state_name, step_phrase

VERDICTS = {
    "pass": ("✓ ", "green"),
    "revise": ("✗ Not accepted: ", "red"),
    "needsUser": ("? ", "yellow"),
}
CRITERIA = {"satisfied": ("✓", "green"), "failed": ("✗", "red"), "unverified": ("?", "yellow")}
READ_FROM_THE_TOP = ("reviewerObjects", "counterexampleUnchanged")
"""Their evidence begins with a command. In a check's output, the end says most."""


def verdict(review: Json) -> Line:
    state = state_name(review["state"]).capitalize()
    mark, colour = VERDICTS.get(review.get("verdict", ""), (f"{state}: ", "yellow"))
    return Line(f"{mark}{review.get('summary', 'no verdict yet')}", colour)


def findings(review: Json, max_lines: int | None = None, with_ids: bool = False) -> Iterator[Line]:
    """Yields the findings, blocking ones first, with `max_lines` of their evidence."""
    for finding in sorted(review["findings"], key=lambda finding: not finding["blocking"]):
        place = ":".join(str(finding[key]) for key in ("path", "line") if key in finding)
        line = Line("  ✗ ", "red") if finding["blocking"] else Line("  note: ", "yellow")
        yield line.add(f"{place}: " if place else "", "bold").add(finding["message"])
        if "waived" in finding:
            yield Line(indented(finding["waived"], 6), "dim")
        elif with_ids and "id" in finding:
            yield Line(indented(f"id: {finding['id']}", 6), "dim")
        evidence = finding.get("evidence", "").splitlines()
        if max_lines is not None and not (max_lines and finding["blocking"]):
            continue
        if max_lines and len(evidence) > max_lines:
            more = f"… `waypost review {review['id']}` has more"
            from_top = finding["rule"] in READ_FROM_THE_TOP
            evidence = [*evidence[:max_lines], more] if from_top else [more, *evidence[-max_lines:]]
        if evidence:
            yield Line(indented("\n".join(evidence), 6), "dim")


def outcome(review: Json, max_lines: int | None = None) -> Iterator[Line]:
    """Yields the findings, the verdict and the proof. A verdict about the proof is said once."""
    summary, shown = review.get("summary", ""), review["findings"]
    if "proof" in review and proof_view.tells(summary, review["proof"]):
        shown = [finding for finding in shown if finding["message"] != summary]
    yield from findings(review | {"findings": shown}, max_lines, with_ids=True)
    yield verdict(review)
    yield from proof_view.beside_verdict(review)


def how_to_accept(review: Json) -> Iterator[str]:
    """Yields the way to overrule a review, if all that blocks is a matter of judgement."""
    blocking = [finding for finding in review["findings"] if finding["blocking"]]
    if blocking and all("id" in finding for finding in blocking):
        edits = "those edits are" if blocking[1:] else "that edit is"
        yield (
            f"If {edits} intended: `waypost review {review['id']} --accept`, "
            "or on any machine add `--accept ID` to this command."
        )


def unmatched(review: Json, ids: Sequence[str]) -> Iterator[Line]:
    """Yields a line for each id that a person gave, and that no finding has."""
    known = {finding.get("id") for finding in review["findings"]}
    for id in dict.fromkeys(ids if review["state"] == "done" else ()):
        if id not in known:
            yield Line(
                f"No finding of this review has the id {id}, so it accepts nothing.", "yellow"
            )


def details(review: Json) -> Iterator[Line]:
    yield Line(review["id"], "bold").add(f"  {review_name(review['kind'])}")
    if "taskId" in review:
        # The whole work's review names the one step of a task with no plan.
        step = step_phrase(review["nodeId"]) if review["kind"] == "node" else None
        attempt = f"attempt {review['attempt']}" if "attempt" in review else None
        yield field("Task", ", ".join(filter(None, [review["taskId"], step, attempt])))
    changes = [f"{change['status']:<9}{change['path']}" for change in review["changes"]]
    if more := review["changeCount"] - len(changes):
        changes.append(f"and {more} more")
    if changes:
        yield field("Changes", "\n".join(changes))
    for result in review["checks"]:
        yield field("Check", f"{result['check']['run']}: {_outcome(result)}")
    yield from proof_view.details(review)
    if tests := review["blindTests"]:
        yield field("Blind", "\n".join(map(_blind_test, tests)))
    yield field("Reviewer", review.get("reviewer", "none: checks only"))
    if "usage" in review:
        yield field("Usage", usage(review["usage"]))
    for criterion in review["criteria"]:
        mark, colour = CRITERIA[criterion["status"]]
        yield Line(f"  {mark} ", colour).add(headline(criterion["text"]))
        yield Line(indented(f"{criterion['status']}: {criterion['reason']}", 6), "dim")
        for cited in criterion["citations"]:
            yield Line(f"      {cited['evidence']}: {headline(cited['quote'], 100)}", "dim")
    for stage in review["stages"]:
        yield field(stage["name"].capitalize(), stage["text"])
    yield from outcome(review)
    if "acceptedAt" in review:
        yield Line("A person has accepted what it objected to.", "green")


def accepted(review: Json) -> Iterator[Line]:
    """Yields what a person has just accepted, and what still stands."""
    yield from findings(review, max_lines=0)
    if "acceptedAt" in review or not any(finding["blocking"] for finding in review["findings"]):
        yield Line(f"✓ You accepted the findings of review {review['id']}.", "green")
    else:
        yield Line("What is marked ✗ is no matter of judgement, and still stands.", "yellow")


def usage(used: Json) -> str:
    """Returns the usage in words. A figure that is not known is said to be unknown."""
    tokens = "tokens unknown"
    if "inputTokens" in used and "outputTokens" in used:
        tokens = f"{used['inputTokens']:,} tokens in, {used['outputTokens']:,} out"
    cost = f"${used['costUsd']:.4f}" if "costUsd" in used else "cost unknown"
    requests = [f"requests: {used['requests']}"] if "requests" in used else []
    return "; ".join([tokens, cost, *requests])


def _blind_test(test: Json) -> str:
    said = f"{test['id']} {test.get('name', '(hidden)')} ({test['kind']}): {test['state']}"
    return f"{said}. {test['reason']}" if "reason" in test else said


def _outcome(result: Json) -> str:
    parts = ["fails, as expected" if "expectedFailures" in result else state_name(result["status"])]
    if tests := result.get("tests"):
        parts.append(", ".join(f"{tests[n]} {n}" for n in ("passed", "failed", "skipped")))
    parts.append("reused" if result["reused"] else f"{result['seconds']:.1f} s")
    return "; ".join(parts)
