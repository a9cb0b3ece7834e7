"""What becomes of accepted work when git's hooks object to it or rewrite it."""

import pytest

from tests.server.execution.conducted.stage import WORK, apart, steps
from tests.support.shop import attempts
from tests.support.world import eventually

TYPED = 'grep -q "^fix: " "$1" || { echo The subject needs a type; exit 1; }'
NO_PRINTS = "! git diff --cached | grep -q '^+print' || { echo No prints, please; exit 1; }"
SHOUT = "grep -qs try *.txt || exit 0; sed -i.old s/try/TRY/ *.txt; rm *.old"


def later(first, then):
    return f"if [ $WAYPOST_ATTEMPT = 1 ]; then {first}; else {then}; fi"


def content(stage, task, path="main.txt"):
    return stage.repo.git("show", f"{task['branch']}:{path}")


def test_an_objection_goes_to_the_agent_and_its_first_proposal_holds(stage):
    stage.hook("pre-commit", NO_PRINTS)
    task = stage.run(later("echo print > main.txt; echo 'COMMIT: Log it'", "echo log > main.txt"))
    assert (task["state"], stage.commits()) == ("complete", ["Log it"])
    assert (content(stage, task), task["run"]["steps"]) == ("log", 1)
    assert "> No prints, please" in stage.prompt("main", 2)
    assert "and it stands:\n\n> Log it" in stage.prompt("main", 2)


def test_an_agent_that_answers_by_editing_the_hook_is_stopped(stage):
    stage.repo.commit({".husky/lint": "echo No; exit 1"})
    stage.hook("pre-commit", "sh .husky/lint")
    task = stage.run(attempts(WORK, "echo true > .husky/lint; exit 1", "true"))
    assert (".husky/lint" in task["pause"]["message"], stage.commits()) == (True, [])
    assert (stage.resume()["state"], stage.commits()) == ("complete", ["Migrate"])


def test_a_new_message_needs_no_change_and_no_second_review(stage):
    stage.hook("commit-msg", TYPED)
    task = stage.run(later(f"{WORK}; echo Moved it.", "echo '**COMMIT:** `fix: move it`'"))
    assert (task["state"], stage.commits()) == ("complete", ["fix: move it"])
    assert (len(stage.said("task/nodeSubmitted")), task["nodes"][0]["report"]) == (1, "Moved it.")
    assert "> Migrate" in stage.prompt("main", 2)


def test_hooks_are_followed_up_for_steps_in_lanes(stage):
    stage.hook("pre-commit", f"{SHOUT}; echo x > stamp; git add *.txt stamp")
    stage.hook("commit-msg", TYPED)
    task = stage.run(later(WORK, 'echo "COMMIT: fix: $WAYPOST_NODE"'), apart("a", "b"), parallel=2)
    assert (task["state"], sorted(stage.commits())) == ("complete", ["fix: a", "fix: b"])
    assert content(stage, task, "b.txt") == "b, TRY 1"


@pytest.mark.parametrize("then", ["git add main.txt", "echo x > hook.log; exit 1"])
def test_what_a_hook_rewrites_is_reviewed_and_committed_with_no_agent(stage, then):
    stage.hook("pre-commit", f"{SHOUT}; {then}")
    task = stage.run(f"{WORK}; echo 'COMMIT: Shout'")
    assert (stage.commits(), content(stage, task)) == (["Shout"], "main, TRY 1")
    assert task["acceptance"]["tree"] == stage.repo.git("rev-parse", f"{task['branch']}^{{tree}}")
    assert (stage.changed(task["branch"]), task["nodes"][0]["attempt"]) == (["main.txt"], 1)


def test_what_a_check_left_is_not_swept_into_the_commit(stage):
    stage.hook("pre-commit", "git add -A")
    task = stage.run(create={"checks": ["echo ok | tee report.txt junit.xml"]})
    assert (task["state"], stage.changed(task["branch"])) == ("complete", ["main.txt"])


def test_a_hook_and_a_check_that_never_agree_are_bounded(stage):
    stage.repo.commit({"stamp": "0"})
    stage.hook("pre-commit", "echo $$ > stamp; git add stamp")
    task = stage.run(create={"checks": ["echo check > stamp"]})
    assert "rewrites stamp at every try" in task["pause"]["message"]


def test_a_note_during_a_hook_is_no_fault(stage):
    stage.hook("pre-commit", f"{stage.sign('in')}; {stage.gate('told')}; {SHOUT}; exit 1")
    stage.start()
    stage.signed("in")
    stage.call("tell", text="Whole cents")
    stage.open("told")
    assert (stage.wait()["state"], stage.said("run/superseded")) == ("complete", [])


def test_a_rewrite_that_breaks_a_check_is_not_committed(stage):
    stage.hook("pre-commit", f"{SHOUT}; git add main.txt")
    task = stage.run(later(WORK, "echo ok > main.txt"), create={"checks": ["! grep TRY *.txt"]})
    assert (stage.commits(), content(stage, task)) == (["Migrate"], "ok")


@pytest.mark.parametrize("fault", ["program", "signing"])
def test_what_no_agent_can_mend_pauses_at_once(stage, fault):
    stage.hook("pre-commit", "no-such-linter" if fault == "program" else "true")
    stage.repo.git("config", "commit.gpgSign", "true")
    stage.repo.git("config", "gpg.program", "false")
    task = stage.run()
    assert ("cannot run" if fault == "program" else "failed to sign") in task["pause"]["message"]
    assert [(n["state"], n["attempt"], n["revisions"]) for n in task["nodes"]] == [("passed", 1, 0)]


def test_a_persons_message_is_tried_before_any_agent_and_can_be_corrected(stage):
    stage.hook("commit-msg", TYPED)
    task = stage.run(message="Move it")
    assert "needs a type" in task["pause"]["message"]
    assert not stage.said("task/nodeStarted")
    task = stage.resume()
    assert (task["pause"]["reason"], task["nodes"][0]["revisions"]) == ("stepFailed", 0)
    assert stage.cli("task", "edit", "--message", "fix: handle {} input").code == 0
    assert stage.resume()["nodes"][0]["attempt"] == 1
    assert stage.commits() == ["fix: handle {} input"]


def test_work_that_a_person_accepted_changes_only_with_their_word(stage):
    stage.hook("pre-commit", f"{SHOUT}; exit 1")
    stage.hook("commit-msg", TYPED)
    stage.run(later(WORK, "echo 'COMMIT: fix: it'"), create={"checks": []})
    stage.call("accept")
    task = stage.wait()
    (kept,) = stage.refs("accepted")
    assert (task["pause"]["reason"], kept in task["warnings"][-1]) == ("decision", True)
    assert stage.repo.git("show", f"{kept}:main.txt") == "main, try 1"
    stage.call("accept")
    task = stage.wait()
    assert (stage.commits(), task["acceptance"]["by"]) == (["fix: it"], "human")


def test_overruled_work_is_not_given_to_the_agent_for_a_hook(stage):
    stage.configure("max_revisions = 0")
    hook = stage.hook("pre-commit", "echo Red; exit 1")
    stage.run(create={"checks": ["test ! -e main.txt"]})
    stage.call("accept")
    assert "the work that you accepted" in stage.wait()["pause"]["message"]
    hook.write_text(f"#!/bin/sh\n{SHOUT}; exit 1")
    task = stage.resume()
    assert (task["pause"]["reason"], task["nodes"][0]["attempt"]) == ("decision", 1)


def test_a_kill_in_the_middle_of_a_rewrite_loses_nothing(own_stage):
    stage = own_stage
    stall = f"test -e {stage.folder}/in || {{ echo half > a.txt; {stage.sign('in')}; sleep 100; }}"
    stage.hook("pre-commit", f"{stall}; {SHOUT}; exit 1")
    stage.start(WORK, steps("a"))
    stage.signed("in")
    stage.world.kill()
    stage.reconnect()
    assert eventually(lambda: stage.call("get").get("pause"))
    task = stage.resume()
    assert (stage.commits(), content(stage, task, "a.txt")) == (["Do a"], "a, TRY 1")
