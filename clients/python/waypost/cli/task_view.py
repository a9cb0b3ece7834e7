"""A task and its graph, for a person to read."""

from collections.abc import Iterator, Sequence

from waypost.cli import review_view
from waypost.cli.terminal import Line, clock, field, headline, indented
from waypost.client import Json

COLOURS = {
    "complete": "green",
    "paused": "yellow",
    "awaitingApproval": "yellow",
    "cancelled": "dim",
}
NODES = {
    "pending": ("○", "dim"),
    "running": ("▶", "cyan"),
    "reviewing": ("◆", "cyan"),
    "needsRevision": ("✗", "red"),
    "awaitingUser": ("?", "yellow"),
    "passed": ("✓", "green"),
}
WORDS = {
    "needsRevision": "sent back",
    "awaitingUser": "needs you",
    "awaitingApproval": "needs approval",
}


def listing(tasks: Sequence[Json]) -> Iterator[Line]:
    if not tasks:
        yield Line('No tasks here yet. `waypost run "OBJECTIVE"` starts one.')
    width = max((len(_state(task)) for task in tasks), default=0)
    for task in tasks:
        passed = sum(node["state"] == "passed" for node in task["nodes"])
        steps = f"  {passed}/{len(task['nodes'])}" if task["planned"] else ""
        line = Line(task["id"], "bold")
        line.add(f"  {_state(task):<{width}}  ", COLOURS.get(task["state"], "cyan"))
        yield line.add(headline(task["objective"], 60)).add(steps, "dim")


def opening(task: Json, *, warn: bool = True) -> Iterator[Line]:
    """What Waypost will run and who will judge it: a person sees this before the work."""
    yield Line(f"Task {task['id']}", "bold").add(f"  {headline(task['objective'])}")
    yield from _terms(task, warn=warn)


def in_full(task: Json) -> Iterator[Line]:
    yield from listing([task])
    if task["objective"] != headline(task["objective"], 60):
        yield field("Objective", task["objective"])
    yield from _terms(task)
    if not task["planned"] and task["criteria"][1:]:
        yield field("Checklist", "\n".join(c["text"] for c in task["criteria"][1:]))
    if task["invariants"]:
        yield field("Keeps to", "\n".join(task["invariants"]))
    yield from (
        _steps(task) if task["state"] == "awaitingApproval" and task["planned"] else graph(task)
    )
    for target in (*task["nodes"], task):
        if objection := target.get("objection"):
            review = (
                f" (`waypost review {objection['reviewId']}`)" if "reviewId" in objection else ""
            )
            yield field("Objection", headline(objection["text"].removeprefix("- "), 200) + review)
    yield from closing(task)


def graph(task: Json) -> Iterator[Line]:
    width = max((len(node["id"]) for node in task["nodes"]), default=0)
    for node in task["nodes"]:
        mark, colour = NODES[node["state"]]
        state = WORDS.get(node["state"], node["state"])
        line = Line(f"  {mark} {node['id']:<{width}}  {state:<9}  ", colour)
        details = [
            f"after {', '.join(node['dependsOn'])}" if node["dependsOn"] else "",
            f"attempt {node['attempt']}" if node["attempt"] > 1 else "",
            f"with {node['worker']}" if "worker" in node else "",
            node.get("commit", "")[:7],
        ]
        line.add(headline(node["title"], 60))
        yield line.add("".join(f"  {detail}" for detail in details if detail), "dim")


def proposal(task: Json) -> Iterator[Line]:
    """An agent's plan, with all that approving it would let Waypost run."""
    yield from _terms(task, warn=False)
    yield from _steps(task)


def replan(task: Json) -> Iterator[Line]:
    found, id = task["replan"], task["id"]
    for text in found["diff"].splitlines()[2:]:
        yield Line(f"  {text}", {"+": "green", "-": "red"}.get(text[:1], "dim"))
    if found["state"] == "applied":
        yield Line("Replanned: " if found["diff"] else "The plan stays: ", "green").add(
            found["summary"]
        )
        return
    yield Line("Replan proposed: ", "yellow").add(found["summary"])
    yield from (Line(f"  {text}") for text in found["needsPerson"])
    yield Line(f"`waypost task confirm {id}` takes it; `waypost task dismiss {id}` drops it.")


def awaits_replan(task: Json) -> bool:
    """A proposal that nobody took stays on a task that has ended, and no longer counts."""
    ended = task["state"] in ("complete", "cancelled")
    return not ended and task.get("replan", {}).get("state") == "proposed"


def closing(task: Json) -> Iterator[Line]:
    """How it stands, and what a person can do next."""
    run, id = task.get("run", {}), task["id"]
    if task.get("usage") or _known_part(task):
        yield field("Usage", review_view.usage(task["usage"]) + _known_part(task))
    if awaits_replan(task):
        yield from replan(task)
    if until := run.get("waitingUntil"):
        yield Line(f"It waits for a usage limit to end, at {clock(until)}.", "yellow")
    if repair := task.get("repair"):
        yield Line(f"Repair proposed: {repair['reason']}", "yellow")
        yield Line(f"It reopens {', '.join(repair['affected'])}.")
        yield Line(f"`waypost task confirm {id}` goes ahead; `waypost task dismiss {id}` drops it.")
    elif pause := task.get("pause"):
        yield Line("Paused: ", "yellow").add(indented(pause["message"], 2).lstrip())
        if "savedRef" in run and pause["reason"] == "stepFailed":
            yield Line(f"The last attempt that was set aside is at {run['savedRef']}.")
            if any("savedRef" in node and node["state"] != "passed" for node in task["nodes"]):
                yield Line("With `--from-saved`, a resume starts from it.")
        yield Line(pause["next"])
    elif task["state"] == "complete":
        by = "by you" if task["acceptance"]["by"] == "human" else "by its review"
        where = f" `git merge {task['branch']}` takes it in." if "branch" in task else ""
        yield Line(f"Task {id} is complete, accepted {by}.", "green").add(where)
    elif task["state"] == "cancelled":
        yield Line(run.get("fault") or f"Task {id} is cancelled.")
    elif task["state"] == "awaitingApproval":
        yield Line(f"`waypost approve {id}` lets it start, and lets Waypost run those checks.")
    elif "queued" in task:
        yield Line("It is queued. `waypost queue list` shows what it waits for.")
    elif task["state"] == "planning" and not run.get("active"):
        yield Line(f"It waits for a plan: an agent's, or `waypost task plan FILE --task {id}`.")
    elif task["state"] == "active" and run and not run["active"]:
        yield Line(f"`waypost resume {id}` continues it.")
    elif task["state"] == "active" and not run and "sessionId" not in task:
        left = any(node["state"] != "passed" for node in task["nodes"])
        yield Line(
            f"`waypost task {'submit' if left else 'complete'} {id}` has your own work reviewed; "
            f"`waypost run --task {id}` has an agent do it."
        )


def _terms(task: Json, *, warn: bool = True) -> Iterator[Line]:
    run = task.get("run", {})
    checks = [*task["checks"], *(c["check"] for c in task["criteria"] if "check" in c)]
    commands = dict.fromkeys(
        c["run"] + (f"  (in {c['cwd']})" if "cwd" in c else "") for c in checks
    )
    yield field("Checks", "\n".join(commands) or "none")
    mode = ", independent" if task["independent"] else ""
    yield field("Reviewer", task.get("reviewer", "none: checks only") + mode)
    if run:
        yield field("Agent", run.get("agent") or run["agentCommand"])
    if "sessionId" in task:
        yield field("Session", task["sessionId"])
    for name, key in (("Budget", "task"), ("Daily", "day")):
        if budget := task["limits"][key]:
            yield field(name, _budget(budget, task["spent"] if key == "task" else None))
    if "branch" in task:
        yield field("Branch", task["branch"])
    elif run:
        yield field("In place", task["cwd"])
    if "worktree" in run and task["state"] == "paused":
        yield field("Worktree", run["worktree"])
    for warning in task["warnings"] if warn else ():
        yield Line(f"  {warning}", "yellow")


def _steps(task: Json) -> Iterator[Line]:
    criteria = {criterion["id"]: criterion["text"] for criterion in task["criteria"]}
    for node, line in zip(task["nodes"], graph(task), strict=True):
        yield line
        texts = [node.get("objective"), *(criteria[id] for id in node["criteria"])]
        for text in dict.fromkeys(text for text in texts if text and text != node["title"]):
            yield Line(indented(text, 6), "dim")


def _budget(budget: Json, spent: Json | None) -> str:
    parts = []
    if cost := budget.get("maxCost"):
        parts.append(f"${spent['costUsd']:.2f} of ${cost:g}" if spent else f"${cost:g}")
    if tokens := budget.get("maxTokens"):
        used = f"{spent['tokens']:,} of " if spent else ""
        parts.append(f"{used}{tokens:,} tokens")
    if minutes := budget.get("maxMinutes"):
        used = f"{spent['seconds'] / 60:.1f} of " if spent else ""
        parts.append(f"{used}{minutes:g} min")
    return ", ".join(parts)


def _known_part(task: Json) -> str:
    spent = task["spent"]
    parts = [
        f"{spent['tokens']:,} tokens" if spent["tokensUnknown"] and spent["tokens"] else "",
        f"${spent['costUsd']:.4f}" if spent["costUnknown"] and spent["costUsd"] else "",
    ]
    return f" (at least {' and '.join(filter(None, parts))})" if any(parts) else ""


def _state(task: Json) -> str:
    if "queued" in task and "pause" not in task:
        return "queued"
    if "pause" in task:
        return f"paused: {task['pause']['reason']}"
    return WORDS.get(task["state"], str(task["state"]))
