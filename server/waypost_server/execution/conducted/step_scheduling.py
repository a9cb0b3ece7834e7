"""Chooses the step that is started next, and its worktree. Pure."""

import itertools

from waypost_protocol.tasks import Node, Task
from waypost_server.tasks import plan_graph, scope_globs
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import FINISH_STEP, combination_of


def under_way(task: Task) -> list[Node]:
    return [node for node in task.nodes if node.state in ("running", "reviewing")]


def next_start(task: Task) -> tuple[Node, bool] | None:
    """Returns a step, and whether it goes into a lane. Work that has begun is finished first."""
    run, busy, ready = run_of(task), under_way(task), plan_graph.ready(task.nodes)
    if combination_of(task):  # it lies in the task's own worktree alone
        ready.sort(key=lambda node: node.id != run.occupant)
        return (ready[0], False) if ready and not busy else None
    begun = [node for node in ready if node.lane or node.id == run.occupant]
    at_work = [node for node in busy if not (node.lane and node.lane.done)]
    for node in begun:
        if len(at_work) < run.parallel and not _overlaps(node, at_work):
            return node, node.lane is not None
    placed = [*busy, *begun]
    # A step under review has left its lane, and needs no agent.
    if sum(node.state != "reviewing" or run.parallel == 1 for node in placed) >= run.parallel:
        return None
    for node in ready:
        if node not in begun and not _overlaps(node, placed):
            company = (
                other for other in ready if other is not node and not _overlaps(node, [other])
            )
            return node, bool(placed) or (run.parallel > 1 and any(company))
    return None


def free_lane(task: Task) -> int:
    taken = {node.lane.number for node in task.nodes if node.lane}
    return next(number for number in itertools.count(1) if number not in taken)


def to_combine(task: Task) -> Node | None:
    done = (n for n in task.nodes if n.state == "running" and n.lane and n.lane.done)
    return None if run_of(task).occupant else next(done, None)


def to_evict(task: Task) -> str | None:
    """Returns the step in the worktree, if it was removed, has passed or cannot go on for now."""
    occupant = run_of(task).occupant
    stays = any(node.id == occupant for node in (*under_way(task), *plan_graph.ready(task.nodes)))
    return None if stays else occupant


def given_up(task: Task) -> Node | None:
    """Returns a step that has run out of revisions, and whose work still lies in a worktree."""
    spent = (n for n in task.nodes if n.revisions > task.limits.revisions)
    return next((n for n in spent if n.lane or n.id == run_of(task).occupant), None)


def needs_direction_check(task: Task, node: Node) -> bool:
    run = run_of(task)
    between = (
        node.id not in (FINISH_STEP, run.occupant) and not node.lane and run.steps > run.steered_at
    )
    return between and task.planned and run.checks_direction and task.reviewer is not None


def _overlaps(node: Node, others: list[Node]) -> bool:
    return any(scope_globs.may_overlap(node.scope, other.scope) for other in others)
