"""A task and its graph, for a person to read."""

from collections.abc import Iterator, Sequence

from waypost.cli import review_view
from waypost.cli.terminal import Line, field, headline, indented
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


def opening(task: Json) -> Iterator[Line]:
    """What Waypost will run and who will judge it: a person sees this before the work."""
    yield Line(f"Task {task['id']}", "bold").add(f"  {headline(task['objective'])}")
    yield from _terms(task)


def in_full(task: Json) -> Iterator[Line]:
    yield from listing([task])
    if task["objective"] != headline(task["objective"], 60):
        yield field("Objective", task["objective"])
    yield from _terms(task)
    if not task["planned"] and task["criteria"][1:]:
        yield field("Checklist", "\n".join(c["text"] for c in task["criteria"][1:]))
    yield from graph(task)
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
        line = Line(f"  {mark} {node['id']:<{width}}  {node['state']:<13}  ", colour)
        details = [
            f"after {', '.join(node['dependsOn'])}" if node["dependsOn"] else "",
            f"attempt {node['attempt']}" if node["attempt"] > 1 else "",
            f"with {node['worker']}" if "worker" in node else "",
            node.get("commit", "")[:7],
        ]
        line.add(headline(node["title"], 60))
        yield line.add("".join(f"  {detail}" for detail in details if detail), "dim")


def closing(task: Json) -> Iterator[Line]:
    """How it stands, and what a person can do next."""
    run, id = task.get("run", {}), task["id"]
    if task.get("usage"):
        yield field("Usage", review_view.usage(task["usage"]))
    if repair := task.get("repair"):
        yield Line(f"Repair proposed: {repair['reason']}", "yellow")
        yield Line(f"It reopens {', '.join(repair['affected'])}.")
        yield Line(f"`waypost task confirm --task {id}` goes ahead; `dismiss` drops it.")
    elif pause := task.get("pause"):
        yield Line("Paused: ", "yellow").add(indented(pause["message"], 2).lstrip())
        if "savedRef" in run and pause["reason"] == "stepFailed":
            yield Line(f"The last attempt that was set aside is at {run['savedRef']}.")
        yield Line(pause["next"])
    elif task["state"] == "complete":
        by = "by you" if task["acceptance"]["by"] == "human" else "by its review"
        where = f"`git merge {task['branch']}` takes it in." if "branch" in task else ""
        yield Line(f"Task {id} is complete, accepted {by}. ", "green").add(where)
    elif task["state"] == "cancelled":
        yield Line(run.get("fault") or f"Task {id} is cancelled.")
    elif task["state"] == "awaitingApproval":
        yield Line(f"`waypost approve {id}` lets it start, and lets Waypost run those checks.")
    elif task["state"] == "planning":
        yield Line(f"It waits for a plan: an agent's, or `waypost task plan FILE --task {id}`.")
    elif task["state"] == "active" and run and not run["active"]:
        yield Line(f"`waypost resume {id}` continues it.")
    elif task["state"] == "active" and not run and "sessionId" not in task:
        yield Line(f"`waypost run --task {id}` has an agent work on it.")


def _terms(task: Json) -> Iterator[Line]:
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
    if "branch" in task:
        yield field("Branch", task["branch"])
    if "worktree" in run and task["state"] == "paused":
        yield field("Worktree", run["worktree"])
    for warning in task["warnings"]:
        yield Line(f"  {warning}", "yellow")


def _state(task: Json) -> str:
    return f"paused: {task['pause']['reason']}" if "pause" in task else str(task["state"])
