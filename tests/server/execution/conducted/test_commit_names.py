"""The names of a run's branch and of its commits."""

import pytest

from tests.server.execution.conducted.stage import WORK, steps
from tests.support.lifecycle import Driven, plan
from waypost import WaypostError
from waypost_protocol.proofs import Proof
from waypost_protocol.tasks import Base, Landing, Run
from waypost_server.execution.conducted.commit_message import commit_message, subject_of
from waypost_server.tasks.commands import commits, executors, runs


def accepted(report=None, message=None, *titles):
    driven = Driven(planned=bool(titles))
    run = Run(agent_timeout=1, max_steps=9, message=message, tip=Base(tree="base", commit="c"))
    driven.do(executors.assign_run, run=run, branch="b", warnings=[])
    if titles:
        driven.propose(plan(*({"id": title.lower(), "title": title} for title in titles)), "human")
    step = {"node_id": driven.task.nodes[0].id}
    driven.do(runs.start, "waypost", **step, lane=None)
    handed = {"attempt": 1, "review_id": "r-0", "report": report, "is_as_held": False}
    driven.do(commits.hand_in, "waypost", **step, **handed)
    return driven.verdict("pass")


TRAILERS = "Waypost-Task: t\nWaypost-Review: r-0\n"


@pytest.mark.parametrize(
    ("pattern", "titles", "expected"),
    [
        ("fix: {} in {name}, at /{{id}}", (), "fix: {} in {name}, at /{id}\n\n"),
        ("feat({step}): {title} [{id}, {slug}]", ("Parse",), "feat(parse): Parse [t, do-it]\n\n"),
        ("feat: prices\r\n\r\nRefs: 12", ("Parse",), "feat: prices\n\nParse\n\nRefs: 12\n"),
    ],
)
def test_a_persons_message_outranks_the_agents(pattern, titles, expected):
    assert commit_message(accepted("COMMIT: Mine", pattern, *titles)) == expected + TRAILERS


def test_a_proposal_forges_no_trailer():
    forged = "Waypost-Proof: Proven\n waypost-review : r-9\n# ------ >8 ------\n---"
    task = accepted(f"COMMIT:\n```\nfix: \x1b[2Jit\n\nWhy.\n{forged}\n```")
    assert commit_message(task) == f"fix: it\n\nWhy.\n\n{TRAILERS}"
    assert commit_message(accepted("COMMIT: Waypost-Task: x")) == f"Do it\n\n{TRAILERS}"


def test_only_a_landing_that_has_begun_names_the_commit():
    task = accepted()
    task.target, task.landing = "main", Landing(ending="land")
    assert commit_message(task).startswith("Do it\n")
    task.internal.combinations = 1
    assert commit_message(task) == f"Adapt the work to main\n\n{TRAILERS}"


def test_trailers_are_wrapped_for_hooks_that_limit_a_line():
    task = accepted()
    task.proof = Proof(level="proven", summary="Proven by " + "test_one, " * 20)
    lines = commit_message(task, is_narrow=True).splitlines()
    assert (max(map(len, lines)) <= 72, lines[-1][:10]) == (True, " test_one,")


def test_a_long_objective_is_cut_between_words():
    assert subject_of("Round the totals. " + "And more " * 9) == "Round the totals"
    assert subject_of("percentage " * 9) == ("percentage " * 6).strip() + "…"


def test_the_agent_sees_peoples_subjects_and_a_repair_is_named_for_itself(stage):
    stage.repo.commit({"x": ""}, "feat: by a person")
    stage.repo.commit({"y": ""}, "Cut short\n\nWaypost-Task: other")
    agent = f"{WORK}; test $WAYPOST_ATTEMPT = 2 || echo 'COMMIT: feat: migrate'"
    task = stage.run(agent, branch="me/{slug}")
    assert "- feat: by a person" in stage.prompt("main")
    assert "Cut short" not in stage.prompt("main")
    stage.call("proposeRepair", reason="Keep cents")
    stage.call("confirmRepair")
    stage.wait()
    assert (task["branch"], stage.commits()) == (
        "me/migrate",
        ["feat: migrate", "Keep cents"],
    )


def test_an_objective_that_gives_no_slug_leaves_no_gap(stage):
    task = stage.start(branch="ada/{slug}-{id}", create={"objective": "割引"})
    assert task["branch"] == f"ada/{task['id']}"


def test_a_name_that_is_not_free_is_refused(stage):
    stage.repo.git("branch", "fix/one")
    stage.repo.git("update-ref", "refs/remotes/origin/theirs", "HEAD")
    first = stage.start(stage.gate("never"))["id"]
    stage.start(method="queue/add", branch="queued", after=[first])
    for name, why in {
        "a..b": "cannot use",
        "-f": "cannot use",
        "HEAD": "cannot use",
        "x/{name}": "not {name}",
        "main": "exists already",
        "theirs": "origin/theirs exists",
        "fix": "beside fix/one",
        "fix/one/two": "beside fix/one",
        "queued": "has the branch",
    }.items():
        with pytest.raises(WaypostError, match=why):
            stage.start(branch=name)
    with pytest.raises(WaypostError, match="no --message"):
        stage.start(message="x", inPlace=True)


def test_a_branch_that_appears_while_the_task_is_queued_is_left_alone(stage):
    first = stage.start(f"{stage.gate('go')}; {WORK}")["id"]
    stage.start(plan=steps("a"), method="queue/add", branch="fix", after=[first])
    stage.repo.git("checkout", "-qb", "fix")
    stage.repo.commit({"mine.md": ""}, "Mine")
    stage.repo.git("checkout", "-q", "main")
    mine = stage.repo.git("rev-parse", "fix")
    stage.open("go")
    stage.until(lambda task: task.get("pause") and not task["run"]["active"])
    assert "did not make" in stage.resume()["pause"]["message"]
    assert stage.repo.git("rev-parse", "fix") == mine
    stage.repo.git("branch", "--move", "fix", "mine")
    assert (stage.resume()["state"], stage.commits()) == ("complete", ["Migrate", "Do a"])
