"""Formats for the terminal what is kept from a task's worker."""

from collections.abc import Iterator

from waypost.cli.terminal import Line, indented
from waypost.client import Json


def details(hidden: Json, *, with_output: bool) -> Iterator[Line]:
    """Yields each part that the task has. `with_output` shows all that the checks printed."""
    lines = [*_checks(hidden, with_output), *_blind_tests(hidden)]
    yield from lines or [Line(f"Task {hidden['taskId']} has no hidden check and no blind test.")]


def _blind_tests(hidden: Json) -> Iterator[Line]:
    if hidden["blindTests"]:
        yield Line(f"Blind tests of task {hidden['taskId']}", "bold")
    for test in hidden["blindTests"]:
        yield Line(f"  {test['id']} {test['name']} ({test['kind']}): {test['state']}")
        dispute = f"The worker disputes it: {test['dispute']}" if "dispute" in test else None
        for text in filter(None, (test.get("reason"), dispute, f"$ {test['command']}")):
            yield Line(indented(text, 6), "dim")
    for path, text in hidden["blindTestFiles"].items():
        yield from (Line(f"\n{path}", "bold"), Line(indented(text, 2)))


def _checks(hidden: Json, with_output: bool) -> Iterator[Line]:
    if not hidden["checks"]:
        return
    title = f"Hidden checks of task {hidden['taskId']}"
    if "reviewId" in hidden:
        title += f", in review {hidden['reviewId']}"
    elif any("result" in entry for entry in hidden["checks"]):
        title += ", before any change"
    yield Line(title, "bold")
    for entry in hidden["checks"]:
        result = entry.get("result", {})
        mark, colour, outcome = _outcome(entry)
        yield Line(f"  {mark} ", colour).add(entry["check"]["run"])
        yield Line(indented(outcome, 6))
        excerpt = "" if result.get("excerpt", "") in outcome else result["excerpt"]
        if text := (entry.get("output") if with_output else excerpt):
            yield Line(indented(text, 6), "dim")


def _outcome(entry: Json) -> tuple[str, str, str]:
    """Returns a mark, its colour, and a sentence."""
    if "problem" in entry:
        return "✗", "red", entry["problem"]
    if not (result := entry.get("result")):
        return "·", "dim", "Not run. It runs on the whole work, once the other checks pass."
    if result["status"] == "notNeeded":
        return "·", "dim", "Not needed: none of its paths changed."
    if result["status"] != "passed":
        return "·", "dim", "It does not pass yet."
    tests = result.get("tests")
    counts = f": {tests['passed']} passed, {tests['skipped']} skipped" if tests else ""
    return "✓", "green", f"It passed in {result['seconds']:.1f} s{counts}."
