"""Accepted work reaches its target only as a reviewed tree, and nothing of the person's is lost."""

import pytest

from tests.server.execution.conducted.stage import by_step, steps
from tests.support.shop import CHECK, RIGHT, writes
from waypost import WaypostError

LIST = "one\ntwo\nthree\n"
ADD = "echo task > task.txt"
# Edits the second line. Given a conflict there, it keeps both sides.
EDIT = "sed -i -e s/two/TWO/ -e '/^[<=>]/d' list.txt"


@pytest.fixture(autouse=True)
def project(stage):
    stage.repo.commit({"list.txt": LIST, ".gitignore": "*.local\n"}, "Add a list")


def land(stage, **params):
    stage.call("land", **params)
    return stage.wait()


def log(stage, *options):
    return stage.repo.git("log", "--format=%s", *options, "main").splitlines()


def read(stage, name):
    return (stage.repo.path / name).read_text()


def attempts(stage):
    return len(list(stage.folder.glob("*.prompt")))


def test_work_on_a_main_that_has_not_moved_lands_as_it_is_and_only_once(stage):
    tip = stage.run(ADD)["run"]["tip"]["commit"]
    reviews = len(stage.said("task/accepted"))
    for _ in range(2):
        task = land(stage)
        assert (task["standing"]["code"], task["landing"]["commit"]) == ("landed", tip)
        assert (stage.repo.git("rev-parse", "main"), read(stage, "task.txt")) == (tip, "task\n")
    assert (len(stage.said("task/accepted")), task["warnings"]) == (reviews, [])
    assert stage.repo.git("status", "--porcelain") == ""


def test_a_main_that_has_moved_is_reviewed_with_the_work_and_needs_no_agent(stage):
    seen = stage.folder / "seen"
    stage.run(ADD, create={"checks": [f"echo *.txt >> {seen}"]})
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    task = land(stage)
    assert log(stage, "-3") == ["Migrate", "Other", "Add a list"]
    assert "list.txt other.txt task.txt" in seen.read_text()
    assert (attempts(stage), task["warnings"], task["run"]["steps"]) == (1, [], 1)
    assert task["acceptance"]["tree"] == stage.repo.git("rev-parse", "main^{tree}")
    assert task["nodes"][0]["commit"] == stage.repo.git("rev-parse", "main")
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1


def test_a_landing_runs_in_the_environment_of_whoever_asks(stage):
    seen = stage.folder / "seen"
    stage.run(ADD, create={"checks": [f"echo $ASKER > {seen}"]})
    stage.repo.commit({"other.txt": ""})
    assert (stage.cli("land", env={"ASKER": "me"}).code, seen.read_text()) == (0, "me\n")


def test_a_conflict_goes_to_the_agent_and_history_stays_linear(stage):
    stage.run(EDIT)
    stage.repo.commit({"list.txt": LIST.replace("two", "2")}, "Use a digit")
    assert land(stage)["standing"]["code"] == "landed"
    assert (read(stage, "list.txt"), log(stage, "-2")) == (
        "one\n2\nTWO\nthree\n",
        ["Migrate", "Use a digit"],
    )
    assert all(text in stage.prompt("main", 2) for text in ("Use a digit", "in list.txt"))


def test_an_unresolved_conflict_pauses_with_the_branch_as_it_was_and_land_goes_on(stage):
    resolve = stage.folder / "resolve"
    agent = f"if [ $WAYPOST_ATTEMPT = 1 -o -e {resolve} ]; then {EDIT}; fi"
    accepted = stage.run(agent)
    stage.repo.commit({"list.txt": LIST.replace("two", "2")}, "Use a digit")
    task = land(stage)
    assert "Conflict markers are left in list.txt" in task["pause"]["message"]
    assert stage.repo.git("rev-parse", task["branch"]) == accepted["run"]["tip"]["commit"]
    assert log(stage, "-1") == ["Use a digit"]
    resolve.touch()
    assert land(stage)["standing"]["code"] == "landed"
    assert read(stage, "list.txt") == "one\n2\nTWO\nthree\n"


def test_landing_again_starts_from_main_as_it_is_then(stage):
    stage.run(f"[ $WAYPOST_ATTEMPT != 1 ] || {EDIT}")
    stage.repo.commit({"list.txt": LIST.replace("two", "2")}, "Use a digit")
    assert land(stage)["state"] == "paused"
    before = attempts(stage)
    stage.repo.commit({"list.txt": LIST}, "Use a word after all")
    assert (land(stage)["standing"]["code"], attempts(stage)) == ("landed", before)


def test_an_agent_that_resets_the_worktree_does_not_undo_mains_commits(stage):
    stage.run(f"if [ $WAYPOST_ATTEMPT = 2 ]; then git reset -q --hard; else {EDIT}; fi")
    stage.repo.commit({"list.txt": LIST.replace("two", "2"), "other.txt": "other\n"})
    assert land(stage)["standing"]["code"] == "landed"
    assert "It undid what main has changed in list.txt, other.txt" in stage.prompt("main", 3)
    assert (read(stage, "list.txt"), read(stage, "other.txt")) == (
        "one\n2\nTWO\nthree\n",
        "other\n",
    )


def test_a_main_that_fails_by_itself_is_not_the_agents_to_mend(stage):
    stage.run(writes("prices.py", RIGHT), create={"checks": [CHECK]})
    stage.repo.commit({"test_other.py": "def test_other():\n    assert 1 == 2\n"})
    pause = land(stage)["pause"]
    assert (pause["reason"], attempts(stage)) == ("decision", 1)
    assert "main fails by itself, without this work: test_other.py::test_other" in pause["message"]
    stage.repo.commit({"test_other.py": "def test_other():\n    assert 1 == 1\n"})
    assert (land(stage)["standing"]["code"], attempts(stage)) == ("landed", 1)


def test_a_fix_that_main_defeats_is_a_new_failure(stage):
    agent = f"{writes('prices.py', RIGHT)}; rm -f conftest.py"
    stage.run(agent, create={"checks": [CHECK]})
    stage.repo.commit({"conftest.py": "import prices\nprices.discounted = int.__sub__\n"})
    land(stage)
    assert "test_ten_percent" in stage.prompt("main", 2)


def test_a_person_may_resolve_the_conflict_by_rebasing(stage):
    branch = stage.run(f"[ $WAYPOST_ATTEMPT != 1 ] || {{ {EDIT}; }}")["branch"]
    stage.repo.commit({"list.txt": LIST.replace("two", "2")}, "Use a digit")
    worktree, before = land(stage)["run"]["worktree"], attempts(stage)
    stage.repo.git("-C", worktree, "rebase", "-q", "-X", "theirs", "main")
    assert land(stage)["standing"]["code"] == "landed"
    assert (read(stage, "list.txt"), attempts(stage)) == (LIST.replace("two", "TWO"), before)
    assert stage.repo.git("rev-parse", "main") == stage.repo.git("rev-parse", branch)


def test_a_plan_keeps_its_commits_through_a_conflict_and_a_new_failure(stage):
    mend = f"{EDIT}; touch adapted"
    agent = by_step(mend, a=EDIT, b=ADD)
    stage.run(agent, steps("a", "b"), create={"checks": ["test ! -e new -o -e adapted"]})
    stage.repo.commit({"list.txt": LIST.replace("two", "2"), "new": ""}, "Use a digit")
    task = land(stage)
    assert log(stage, "-4")[1:] == ["Do b", "Do a", "Use a digit"]
    assert [stage.changed(f"main~{n}") for n in (2, 1, 0)] == [
        ["list.txt"],
        ["task.txt"],
        ["adapted"],
    ]
    assert [n["commit"] for n in task["nodes"]][::-1] == log(stage, "-3", "--format=%H")


def test_a_branch_that_was_pushed_is_merged_and_never_rewritten(stage):
    task = stage.run(EDIT)
    remote = stage.folder / "remote.git"
    stage.repo.git("init", "-q", "--bare", remote)
    stage.repo.git("remote", "add", "origin", remote)
    stage.repo.git("push", "-q", "origin", task["branch"])
    stage.repo.commit({"list.txt": LIST.replace("two", "2")}, "Use a digit")
    parents = [task["run"]["tip"]["commit"], stage.repo.git("rev-parse", "main")]
    land(stage)
    assert stage.repo.git("rev-parse", "main^@").split() == parents
    assert read(stage, "list.txt") == "one\n2\nTWO\nthree\n"


@pytest.mark.parametrize("name", ["list.txt", "task.txt", "settings.local"])
def test_uncommitted_work_in_the_way_blocks_the_landing_and_stays(stage, name):
    stage.run(f"{EDIT}; {ADD}; : > .gitignore; echo task > settings.local")
    stage.repo.git("config", "merge.autoStash", "true")
    stage.repo.write({name: "mine\n", "notes.txt": "notes\n"})
    blocked = stage.cli("land")
    assert (blocked.code, log(stage, "-1"), read(stage, name)) == (1, ["Add a list"], "mine\n")
    assert f"uncommitted work in {stage.repo.path}: {name}." in blocked.out
    stage.repo.write({name: LIST if name == "list.txt" else None})
    assert (stage.cli("land").code, read(stage, "notes.txt")) == (0, "notes\n")


def test_a_checkout_that_a_killed_git_left_half_changed_is_finished(stage):
    stage.run(f"{EDIT}; {ADD}; echo more > more.txt")
    stage.repo.write({"list.txt": LIST.replace("two", "TWO"), "task.txt": "task\n"})
    assert land(stage)["standing"]["code"] == "landed"
    assert stage.repo.git("status", "--porcelain") == ""


def test_base_names_the_branch_to_start_from_and_to_land_on(stage):
    stage.repo.git("branch", "stable")
    stage.repo.commit({"other.txt": ""}, "Other")
    task = stage.run(f"test ! -e other.txt && {ADD}", base="stable", ending="land")
    assert (task["target"], task["standing"]["code"]) == ("stable", "landed")
    assert stage.repo.git("log", "-2", "--format=%s", "stable") == "Migrate\nAdd a list"
    assert (log(stage, "-1"), stage.repo.git("status", "--porcelain")) == (["Other"], "")


def test_a_commit_that_main_has_dropped_does_not_come_back(stage):
    stage.repo.commit({"mistake.txt": ""}, "Mistake")
    stage.run(ADD)
    stage.repo.git("reset", "-q", "--hard", "HEAD^")
    land(stage)
    assert log(stage, "-2") == ["Migrate", "Add a list"]


def test_work_that_was_squashed_into_main_has_landed(stage):
    stage.repo.git("merge", "-q", "--squash", stage.run(ADD)["branch"])
    stage.repo.commit({}, "Squashed")
    assert (land(stage)["standing"]["code"], log(stage, "-1")) == ("landed", ["Squashed"])


def test_a_persons_later_commit_on_the_branch_is_checked_before_it_lands(stage):
    agent = f"{ADD}; rm -f broken"
    branch = stage.run(agent, create={"checks": ["test ! -e broken"]})["branch"]
    stage.repo.git("switch", "-q", branch)
    stage.repo.commit({"broken": ""}, "Mine")
    assert "is checked out in" in land(stage)["landing"]["problem"]
    stage.repo.git("switch", "-q", "main")
    assert land(stage)["standing"]["code"] == "landed"
    assert ("Mine" in log(stage), (stage.repo.path / "broken").exists()) == (True, False)


@pytest.mark.parametrize("update", ["git rebase main", "git merge --no-edit main"])
def test_commits_of_main_that_the_agent_takes_in_are_not_its_work(stage, update):
    stage.repo.commit({"test_old.py": "def test_old():\n    assert 1\n"})
    own = f"{ADD}; git add -A; git commit -qm Own"
    stage.start(f"{stage.sign('began')}; {stage.gate('moved')}; {own}; {update}")
    stage.signed("began")
    stage.repo.commit({"test_old.py": None}, "Drop a test")
    stage.open("moved")
    task = stage.wait()
    assert (task["state"], attempts(stage)) == ("complete", 1)
    assert (stage.commits(), stage.changed(task["branch"])) == (["Migrate"], ["task.txt"])


def test_a_commit_that_the_agent_puts_on_main_is_still_reviewed(stage):
    stage.repo.commit({"test_old.py": "def test_old():\n    assert 1\n"})
    hide = "git rm -q test_old.py; git commit -qm Own; git update-ref refs/heads/main HEAD"
    assert stage.run(f"{hide}; {ADD}")["state"] == "paused"


def test_mains_submodule_and_ignored_files_are_not_undone(stage):
    stage.add_submodule("library")
    stage.run(EDIT)
    identity = ("-c", "user.name=T", "-c", "user.email=t@example.invalid")
    stage.repo.git("-C", "library", *identity, "commit", "-q", "--allow-empty", "-m", "Newer")
    stage.repo.write({"shared.local": "shared\n"})
    stage.repo.git("add", "-f", "shared.local")
    stage.repo.commit({"list.txt": LIST.replace("two", "2")}, "Use a digit")
    assert land(stage)["standing"]["code"] == "landed"
    assert (stage.changed("main"), log(stage, "-2")) == (["list.txt"], ["Migrate", "Use a digit"])


def test_queued_tasks_land_in_turn_and_none_before_what_it_builds_on(stage):
    first = stage.start(ADD, method="queue/add")["id"]
    stage.start("cp task.txt copy.txt", method="queue/add", after=[first], ending="land")
    blocked = stage.until(lambda task: task["standing"]["code"] == "landingBlocked")
    assert f"task {first}, which has to land first" in blocked["landing"]["problem"]
    stage.repo.commit({"other.txt": ""}, "Other")
    assert [stage.cli("land", id).code for id in (first, stage.id)] == [0, 0]
    assert [stage.changed(f"main~{n}") for n in (1, 0)] == [["task.txt"], ["copy.txt"]]


def test_a_main_that_keeps_moving_ends_the_landing(stage):
    more = f"cd '{stage.repo.path}'; echo more >> list.txt; git commit -qam More"
    task = stage.run(ADD, create={"checks": [more]}, ending="land")
    assert "keeps moving" in task["landing"]["problem"]


def test_only_a_person_lands_and_only_accepted_work(stage, world):
    stage.run(ADD, create={"checks": ["test ! -e task.txt"]}, ending="land")
    with pytest.raises(WaypostError, match="it is not accepted"):
        stage.call("land")
    with pytest.raises(WaypostError) as refused:
        world.connect("agent").call("task/land", taskId=stage.id)
    assert (refused.value.reason, log(stage, "-1")) == ("forbidden", ["Add a list"])
    assert "+task" in stage.cli("diff").out


def test_diff_shows_the_tasks_changes_alone_and_as_text(stage):
    branch = stage.run(r"printf 'a\033[2Jb\n' > task.txt")["branch"]
    stage.repo.commit({"other.txt": "other\n"}, "Other")
    shown = stage.cli("diff").out
    assert ("+a\ufffd[2Jb\n" in shown, "other" in shown) == (True, False)
    stage.repo.git("rebase", "-q", "main", branch)
    stage.repo.git("switch", "-q", "main")
    assert stage.cli("diff").out == shown
    land(stage)
    assert stage.cli("diff").out == shown


def test_with_several_tasks_to_land_one_has_to_be_named(stage):
    ids = [stage.run(f"touch {name}")["id"] for name in ("a", "b", "c")]
    stage.repo.git("merge", "-q", stage.call("get")["branch"])
    refused = stage.cli("land")
    assert (refused.code, [id in refused.err for id in ids]) == (2, [True, True, False])
