"""How far a complete task's work has got towards its target. Pure."""

from waypost_protocol.tasks import Ending, Pause, Task
from waypost_server.tasks.lifecycle import combination_of, is_conducted
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import bullets, listed, paragraphs


def is_pending(task: Task) -> bool:
    return task.landing is not None and task.landing.state == "pending"


def is_under_way(task: Task) -> bool:
    return is_pending(task) and is_conducted(task)


def has_begun(task: Task) -> bool:
    """Whether the work was accepted, and has been reopened only so that it can land."""
    return is_pending(task) and isinstance(task, TaskRecord) and task.internal.combinations > 0


def has_landed(task: Task) -> bool:
    landing = task.landing
    return landing is not None and (landing.ending, landing.state) == ("land", "done")


def wants_pull_request(task: Task) -> bool:
    return task.landing is not None and task.landing.ending == "pr"


def notice(task: Task) -> str:
    """Returns what an agent has to know of the target's commits that are in its worktree."""
    if not (combination := combination_of(task)) or not combination.new_commits:
        return ""
    target, more = combination.onto.branch, combination.new_commits - len(combination.subjects)
    commits = bullets([*combination.subjects, *[f"and {more} more"] * (more > 0)])
    onto = (combination.onto.commit or "")[:12]
    conflicts = combination.conflicts and (
        f"They conflict with the task's work in {listed(combination.conflicts, 50)}. Resolve that "
        "so that what both sides meant is kept, and leave no conflict marker."
    )
    unmarked = combination.unmarked and (
        f"No marker shows the conflict in {listed(combination.unmarked, 50)}: such a file is not "
        f"text, or one side has deleted or moved it. `git show {combination.tip[:12]}:PATH` gives "
        f"the task's side, and `git show {onto}:PATH` that of {target}."
    )
    said = paragraphs(
        f"Since the task began, {target} has gained these commits:\n{commits}",
        "Their changes are in this folder too, uncommitted. Keep them, and make the task's work "
        f"fit them. `git diff {onto}` shows that work alone.",
        conflicts or None,
        unmarked or None,
    )
    return said or ""


def pause_message(task: Task, pause: Pause) -> str:
    """Returns the pause's message, which in a landing has to say what a resume will do."""
    if not has_begun(task):
        return pause.message
    doing = f"pushed for {task.target}" if wants_pull_request(task) else f"landed on {task.target}"
    return f"{pause.message}\nThe work was being {doing}, which goes on when the task does."


def describe(task: Task) -> tuple[str, str]:
    """Returns the code of its standing, and what there is to say of its landing."""
    landing, id = task.landing, task.id
    if not task.branch:
        return "complete", ""
    if not landing and isinstance(task, TaskRecord) and task.internal.pushed:
        return "complete", f"`waypost land {id} --pr` updates its pull request."
    if not landing:
        lands = f"`waypost land {id}` lands it on {task.target or 'the branch that you are on'}"
        return "complete", f"`waypost diff {id}` shows it, and {lands}."
    is_pull_request = landing.ending == "pr"
    if landing.state == "done":
        if not has_landed(task):
            return "pullRequest", f"Its pull request is {landing.url}"
        return "landed", f"It has landed on {task.target}, at {(landing.commit or '')[:7]}."
    if is_under_way(task):
        return "landing", "It is being pushed." if is_pull_request else "It is being landed."
    return "landingBlocked", landing.problem or "The daemon stopped while it was landing."


def endings_on_offer(task: Task) -> list[tuple[Ending, bool]]:
    """Returns the endings that a person can ask for, each with whether it is the way on."""
    landing = task.landing
    if not task.branch or has_landed(task):
        return []
    waiting = landing.ending if landing and landing.state != "done" else None
    endings: tuple[Ending, ...] = ("land", "pr")
    offers = [(ending, ending == waiting) for ending in endings]
    return sorted(offers, key=lambda offer: not offer[1])
