"""Commands that take accepted work to its target, and that combine it with the target's commits."""

from collections.abc import Mapping

from waypost_protocol.checks import Check
from waypost_protocol.tasks import Base, Ending, Landing, Objection
from waypost_server.tasks import attempt_memory, landing_status
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.commands import controls, submissions
from waypost_server.tasks.commands.finishing_step import open_finishing_step
from waypost_server.tasks.commands.requirements import void_completion
from waypost_server.tasks.commands.runs import run_of, tip_of
from waypost_server.tasks.lifecycle import FINISH_STEP, Draft, awaits_commit, step_base
from waypost_server.text import counted, listed


def request(draft: Draft, ending: Ending, target: str) -> None:
    """Has the work landed once it is accepted, or now if it has been."""
    task = draft.task
    if task.repair:
        ways = f"`waypost task confirm {task.id}` or `waypost task dismiss {task.id}`"
        raise draft.refusal("land the work", f"a repair is proposed. First {ways}.")
    if landing_status.is_under_way(task) and task.landing:
        if (task.landing.ending, task.target) != (ending, target):
            raise draft.refusal("land the work", "it is being landed in another way.")
        return
    url = task.landing.url if task.landing and ending == "pr" else None
    task.landing, task.target = Landing(ending=ending, url=url), target
    task.internal.combinations = min(task.internal.combinations, 1)
    wish = f"A pull request for {target}" if ending == "pr" else f"Landing on {target}"
    draft.record("landingRequested", f"{wish} is asked for")


def go_on(draft: Draft) -> None:
    """Lifts the pause of a landing. Unless an agent is half-way, that starts from the target anew.

    A question is not answered by asking for the landing again.
    """
    task = draft.task
    if not task.pause or task.internal.pause == "undoing":
        return
    is_asking = task.pause.reason == "decision"
    if combination := task.internal.combination:
        objections = [task.objection, *(node.objection for node in task.nodes)]
        is_as_git_made_it = any(each and each.tree == combination.tree for each in objections)
        is_untouched = is_asking and is_as_git_made_it and not task.internal.questions
        if is_untouched or not combination.is_in_worktree:
            combination.is_to_be_renewed, is_asking = True, False
    if not is_asking:
        controls.resume(draft)


def block(draft: Draft, problem: str) -> None:
    task = draft.task
    if task.landing and task.landing.state == "pending" and task.state == "complete":
        task.landing.state, task.landing.problem = "blocked", problem
        draft.record("landingBlocked", problem)


def note_push(draft: Draft) -> None:
    """Records, before a push, that the branch's commits may become public."""
    if not draft.task.internal.pushed:
        draft.task.internal.pushed = True
        draft.record("pushing", f"Pushing {draft.task.branch}")


def finish(draft: Draft, commit: str, url: str | None = None) -> None:
    task = draft.task
    assert task.landing
    ending: Ending = "pr" if url else "land"  # what was to be pushed may have been merged by now
    task.landing = Landing(ending=ending, state="done", commit=commit, url=url or task.landing.url)
    task.internal.combinations = 0
    if not url and (tip := tip_of(task)[0]) != commit:
        task.internal.squashed = {tip: commit}
    draft.record("landed", f"Pull request: {url}" if url else f"Landed on {task.target}")


def combine(draft: Draft, combination: Combination, base: Base) -> None:
    """Counts changes from `base`, which has the target's new commits. The branch is as it was."""
    draft.begin("combine", "combine the work with its target")
    task, run = draft.task, run_of(draft.task)
    assert run.tip
    if run.tip.commit != combination.tip or task.repair:
        raise draft.refusal("combine the work with its target", "the task has moved on.")
    task.internal.was_overruled |= bool(task.acceptance and task.acceptance.by == "human")
    was_accepted = task.acceptance is not None or landing_status.has_begun(task)
    task.base, task.internal.combination, task.internal.first_base = base, combination, None
    attempt_memory.forget(task)
    for node in task.nodes:
        if node.state != "passed":
            node.base = node.base and step_base(task)
        if node.objection:
            node.objection.tree = node.objection.proof = None  # it lacks those commits
    void_completion(task)
    task.accepted_tree = task.accepted_tree and run.tip.tree
    if was_accepted and not combination.is_in_worktree:
        _reopen(draft, combination)
    draft.record("combining", _summary(combination))


def _reopen(draft: Draft, combination: Combination) -> None:
    """Has accepted work reviewed once more and, if it conflicts, first given to the agent."""
    task = draft.task
    if not task.internal.combinations:  # the work has passed, so its bounds start afresh
        task.revisions = 0
        for node in task.nodes:
            node.revisions = 0
        task.internal.notes_before_landing = combination.notes
    combination.notes = task.internal.notes_before_landing
    task.internal.combinations += 1
    task.internal.test_request = "closed"
    asked = f"It conflicts with {combination.onto.branch} in {listed(combination.conflicts, 50)}."
    if not task.planned:
        node = task.nodes[0]
        report, has_passed = node.report, node.state == "passed"
        submissions.reopen(task, [node.id], asked)
        run_of(task).steps -= has_passed
        node.attempt -= has_passed and not combination.conflicts  # it is the same work
        node.report, node.objection = report, node.objection if combination.conflicts else None
    elif combination.conflicts:
        open_finishing_step(task, f"Resolve the conflicts with {combination.onto.branch}", asked)
    else:
        task.objection = None
        for node in task.nodes:
            if node.id == FINISH_STEP and node.state != "passed":
                node.objection = Objection(text="See whether anything is left to mend.")
                node.recheck = True


def _summary(combination: Combination) -> str:
    target, count = combination.onto.branch, combination.new_commits
    if not count:
        return f"Reviewing the branch as it is now, on top of {target}"
    clash = f", with conflicts in {listed(combination.conflicts)}" if combination.conflicts else ""
    return f"Combining the work with {counted(count, 'new commit')} of {target}{clash}"


def note_put_back(draft: Draft, paths: list[str]) -> None:
    if combination := draft.task.internal.combination:
        combination.put_back = sorted({*combination.put_back, *paths})
        draft.record("laidOut", f"The target's changes to {listed(paths)} are put back")


def ask_about_undoing(draft: Draft, paths: list[str], message: str) -> None:
    """Pauses, so that the person decides whether the target's changes to the files may go."""
    task = draft.task
    if combination := task.internal.combination:
        combination.in_question = paths
        advice = (
            f"`waypost resume {task.id}` goes on with that; "
            f'`waypost tell "..." --task {task.id}` sends it back with your advice.'
        )
        controls.pause(draft, "escalated", message, advice, "undoing")


def keep_checks(draft: Draft, why: str) -> None:
    """Warns that the target's checks cannot be followed."""
    text = f"The pull request is held to the task's own checks. {why}"
    if draft.task.set_warning("targetChecks", text):
        draft.record("warned", text)


def follow_checks(draft: Draft, commit: str, gained: list[Check], dropped: list[Check]) -> None:
    """Changes the task's checks as its target has, up to that commit. A person trusts them."""
    task = draft.task
    task.internal.checks_as_of = commit
    task.set_warning("targetChecks", None)
    task.checks = [*(check for check in task.checks if check not in dropped), *gained]
    if approval := task.approval:
        approval.checks += gained
        approval.required = [check for check in approval.required if check not in dropped]
    new, old = ({f"`{check.run}`" for check in checks} for checks in (gained, dropped))
    for what, commands in (
        ("also checks with", new - old),
        ("no longer checks with", old - new),
        ("has new settings for", new & old),
    ):
        if commands:
            draft.record("edited", f"Like {task.target}, it {what} {listed(sorted(commands))}")


def start_after_landing(draft: Draft, tip: Base) -> None:
    """Goes on from the target's commit, and leaves what has landed out of later reviews."""
    task = draft.task
    run_of(task).tip = task.base = tip
    task.accepted_tree, task.internal.first_base = tip.tree, None
    task.internal.has_landed_before = True
    draft.record("rebased", f"Its earlier work has landed, so it goes on from {task.target}")


def lay_out(draft: Draft, review_id: str) -> None:
    """Records that the combination is in the worktree. Work that needs no agent goes to review."""
    task = draft.task
    if task.state != "active" or not (combination := task.internal.combination):
        raise draft.refusal("combine the work with its target", "the task has moved on.")
    combination.is_in_worktree = True
    draft.record("laidOut", "The combination is in the worktree")
    node = task.nodes[0]
    needs_no_agent = not task.planned and node.state == "pending" and not node.objection
    if needs_no_agent and landing_status.has_begun(task):
        run_of(task).occupant = node.id
        submissions.submit(draft, review_id, node.id, report=node.report)


def update_branch(draft: Draft, tip: Base, rebuilt: Mapping[str, str], summary: str) -> None:
    """Records that the branch has the target's commits. `rebuilt` has what became of its own."""
    task, run = draft.task, run_of(draft.task)
    if task.state in ("active", "paused"):
        draft.begin("commit", "update the branch")
    if not awaits_commit(task):
        task.accepted_tree = tip.tree  # it was reopened while git was at work
    run.tip, task.internal.combination = tip, None
    for node in task.nodes:
        node.commit = rebuilt.get(node.commit or "", node.commit)
        if node.acceptance and not node.commit and node.acceptance.tree == tip.tree:
            node.commit = tip.commit
    if task.accepted_tree == tip.tree:
        run.occupant = None
    draft.record("branchUpdated", summary)
