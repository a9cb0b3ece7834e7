"""The command that moves a task on top of a person's own commits."""

from collections.abc import Mapping, Sequence

from waypost_protocol.tasks import Base
from waypost_server.tasks.commands.requirements import void_completion
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.commands.submissions import reopen
from waypost_server.tasks.lifecycle import Draft, awaits_commit
from waypost_server.text import listed


def adopt(
    draft: Draft,
    tip: Base,
    base: Base,
    paths: Sequence[str],
    combined: Mapping[str, str],
    saved: str | None,
) -> None:
    """Makes `tip` the last good commit, and `base` what the whole is counted from.

    `combined` has each tree that was reviewed, with the person's versions of `paths`.
    """
    task, run = draft.task, run_of(draft.task)
    assert run.tip
    old, accepted = run.tip.tree, task.accepted_tree if awaits_commit(task) else None
    notice = f"The user has since committed changes to {listed(paths, 20)}. Keep them."
    is_outdated = task.internal.combination is not None
    if accepted and (is_outdated or combined.get(accepted) != accepted or accepted == tip.tree):
        draft.targets |= {"active"}
        # What passed lacks the person's changes, so its commit would undo them.
        waiting = [n for n in task.nodes if n.acceptance and n.acceptance.tree == accepted]
        reopen(task, [n.id for n in waiting], "The work passed, and is to be reviewed once more.")
        void_completion(task)
        for node in waiting:
            node.recheck = True
        run.steps -= len(waiting)
        accepted = None
    for node in task.nodes:
        if node.state != "passed" and node.base == old and not node.lane:
            node.base, node.recheck = tip.tree, True  # their commit may hold all of the step
    for objection in (task.objection, *(node.objection for node in task.nodes)):
        if objection:
            objection.text = f"{objection.text}\n\n{notice}" if paths else objection.text
            objection.tree = combined.get(objection.tree or "")
    task.internal.first_base = task.internal.first_base or task.base.tree
    task.base = base
    run.tip, task.accepted_tree = tip, accepted or tip.tree
    kept = f". Work that they replace is saved as {saved}" if saved else ""
    draft.record("adopted", f"Continuing from your commits on {tip.branch}{kept}")
