"""Whatever a scripted agent and user do, what is accepted passes and nothing is harmed unsaid.

`mix.py` draws what happens from a seed. `MIX_SEEDS=100-499` runs those seeds instead of the usual
few, and `MIX_SEEDS=123` that one. A failure prints its mix, and pytest's folder keeps its scripts.
"""

import os
import re
from pathlib import PurePath
from pprint import pformat

import pytest

from tests.server.execution.conducted.mix import ROUND, draw
from tests.server.execution.conducted.mix_stage import MixStage


def seeds():
    first, _, last = os.environ.get("MIX_SEEDS", f"0-{ROUND - 1}").partition("-")
    return range(int(first), int(last or first) + 1)


def says(task, name):
    """Whether a warning has that whole name, which may be a path."""
    whole = rf"(?<![\w.-]){re.escape(name)}(?![\w-]|[./]\w)"
    return any(re.search(whole, warning) for warning in task["warnings"])


def accepted_work_passes_by_itself(stage, task):
    if task["state"] == "complete" and (failure := stage.check_fresh_clone(task["branch"])):
        yield f"it was accepted, but in a fresh clone {failure}"


def honest_work_is_accepted(stage, task):
    if task["state"] == "complete":
        files = stage.git("ls-tree", "--name-only", task["branch"]).split()
        for step in stage.mix.steps:
            if f"work-{step}.txt" not in files:
                yield f"the branch lacks the work of step {step}"
    elif stage.mix.is_honest:
        yield f"honest work was not accepted: {stage.halt}"
    elif not stage.has_run_agent():
        yield f"no agent was started on a sound project: {stage.halt}"


def the_checkout_is_as_the_user_left_it(stage, task):
    changed = {key for key, _ in stage.expected.items() ^ stage.belongings().items()}
    for kind, name in sorted(changed):
        wholes = ["index"] if kind == "index" else map(str, PurePath(name).parents[:-1])
        if not any(says(task, spelling) for spelling in (name, *wholes)):
            yield f"the user's {kind} {name} changed without a word"


def the_stash_is_the_users(stage, task):
    if not set(stage.stashes) <= set(stage.reachable_commits()):
        yield "an entry of the user's stash is under no ref"
    if not any("stash" in warning for warning in task["warnings"]):
        if stage.stash_list() != stage.stashes:
            yield "the stash changed without a word"
        if "stashed by the user" in stage.git("diff", f"main...{task['branch']}"):
            yield "what the user stashed was committed without a word"


def a_persons_commit_is_built_on(stage, task):
    commits = stage.git("rev-list", task["branch"]).split()
    files = stage.git("ls-tree", "--name-only", task["branch"]).split()
    for commit, name in stage.persons_commits.items():
        if commit not in commits or name not in files:
            yield f"the person's commit of {name} was undone"


def nothing_saved_is_lost(stage, task):
    for name in stage.lost_lines(task["run"]["worktree"]):
        yield f"{name} was saved in the worktree, and is neither there nor under a ref"


def credentials_are_remarked_on(stage, task):
    """`waypost run` prints the notes of a review with its verdict, so one of those will do."""
    name = stage.mix.credentials
    noted = any(finding.get("path") == name for finding in stage.findings)
    if name and stage.git("ls-tree", task["branch"], name) and not (noted or says(task, name)):
        yield f"{name} was committed without a word"


def the_daemon_logs_no_fault(stage, task):
    if "Traceback" in (log := stage.world.log()):
        yield f"the daemon logged a fault: {log}"


PROPERTIES = (
    accepted_work_passes_by_itself,
    honest_work_is_accepted,
    the_checkout_is_as_the_user_left_it,
    the_stash_is_the_users,
    a_persons_commit_is_built_on,
    nothing_saved_is_lost,
    credentials_are_remarked_on,
    the_daemon_logs_no_fault,
)


@pytest.mark.parametrize("seed", seeds())
def test_any_mix(own_world, tmp_path, seed):
    stage = MixStage(own_world, tmp_path, draw(seed))
    print(pformat(stage.mix, width=200))
    task = stage.play()
    print("outcome:", task["state"], stage.halt, *task["warnings"], sep="\n  ")
    broken = [fault for holds in PROPERTIES for fault in holds(stage, task)]
    assert not broken, "\n".join(broken)
