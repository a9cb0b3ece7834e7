"""`--reviewer-command`: who may choose it, where it runs, and what is said of it."""

import json
import shlex
import venv
from pathlib import Path

import pytest

from tests.support.harness import Harness
from tests.support.world import Repo, eventually
from waypost import WaypostError

EXAMPLE = Path(__file__).parents[3] / "examples/reviewer.py"
PASSES = shlex.join(["python", str(EXAMPLE)])
NAME = "the reviewer command"
KEY = "sk-ant-api03-" + "x7Kq" * 12


def prints(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def objects(finding):
    criteria = [{"id": "objective", "status": "failed", "reason": "No."}]
    return prints(verdict="revise", finding=finding, criteria=criteria)


def script(repo, name, command):
    repo.write({name: f"#!/bin/sh\n{command}\n"})
    (repo.path / name).chmod(0o755)


@pytest.fixture
def repo(tmp_path):
    """Its reviewer is a committed script that loads another. There is a change to review."""
    repo = Repo(tmp_path / "café shop")
    script(repo, "review.sh", '. "$(dirname "$0")/rules.sh"')
    repo.commit({"rules.sh": objects("The base objects."), "a.txt": "a\n", ".gitignore": "*.own\n"})
    repo.write({"a.txt": "changed\n"})
    return repo


def verify(client, repo, command=None, **params):
    params = {"checks": ["true"], "reviewerCommand": command} | params
    started = client.call("review/verify", params, cwd=repo)
    return client.call("review/wait", reviewId=started["id"], waitMs=120_000)


def run(client, repo, agent, **terms):
    terms = {"cwd": repo, "objective": "Write b", "checks": ["true"]} | terms
    task = client.call("task/run", create=terms, agentCommand=agent)
    return client.call("task/wait", taskId=task["id"], waitMs=120_000)


def configure(client, repo, text):
    repo.commit({".waypost.toml": text})
    client.call("project/trust", cwd=repo)
    repo.write({"a.txt": text})


def test_the_example_reviews(world, client, repo):
    ran = world.cli("verify", "--check", "true", "--reviewer-command", PASSES, cwd=repo)
    assert ran.code == 0, ran
    assert f"Accepted by {NAME}: No breakpoint() was added." in ran.out
    report = client.call("review/report", cwd=repo)
    assert "tokens unknown, cost unknown" in report["markdown"]
    assert EXAMPLE.name not in json.dumps(report) + ran.text
    repo.write({"a.txt": "breakpoint()\n"})
    assert "Remove the breakpoint()." in verify(client, repo, PASSES)["summary"]


def test_a_later_round_gets_the_whole_conversation(client, repo, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    asks = prints(requests=[{"kind": "file", "target": "rules.sh"}])
    command = (
        f"if [ -e {first} ]; then tee {second}; {objects('No.')}; else tee {first}; {asks}; fi"
    )
    review = verify(client, repo, command)
    assert (review["verdict"], review["usage"]) == ("revise", {"requests": 2})
    before, answer, after = second.read_text().partition('<assistant>\n{"requests"')
    assert first.read_text().startswith(before)
    assert (bool(answer), "+changed" in before, "The base objects." in after) == (True, True, True)


def test_a_request_too_many_is_refused_like_any_models(client, repo):
    asks = prints(requests=[{"kind": "file", "target": "rules.sh"}])
    command = f"if grep -q 'That answer was refused'; then {objects('No.')}; else {asks}; fi"
    assert verify(client, repo, command)["verdict"] == "revise"


def test_a_change_cannot_edit_its_reviewer(world, repo, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/review").symlink_to(repo.path / "rules.sh")
    (repo.path / "rules.sh").chmod(0o755)
    repo.git("commit", "-qm", "Make it a program", "rules.sh")
    client = world.connect(env={"PATH": f"{tmp_path}/bin:{world.env['PATH']}"})
    script(repo, "review.sh", PASSES)
    repo.write({"rules.sh": PASSES})
    top = shlex.quote(str(repo.path))
    assert "The base objects." in verify(client, repo, "review")["summary"]
    from_above = verify(client, repo, f"cd {tmp_path} && 'café shop/review.sh'")
    assert "review.sh, which is part of the change" in from_above["fault"]["message"]
    for command in (
        "./review.sh",
        shlex.quote(f"{repo.path}/review.sh"),
        f"cd {top} && ./review.sh",
    ):
        review = verify(client, repo, command)
        assert "The base objects." in review["summary"]
        assert [f["path"] for f in review["findings"] if f["rule"] == "reviewerEdited"] == [
            "review.sh"
        ]


def test_a_change_cannot_supply_its_reviewer(client, repo):
    configure(client, repo, 'reviewer_command = "./new.sh"')
    script(repo, "new.sh", PASSES)
    assert "without the change to new.sh" in verify(client, repo)["fault"]["message"]
    assert verify(client, repo, "./new.sh")["verdict"] == "pass"  # a person vouches for it
    assert verify(client, repo, "./new.sh", configFrom="HEAD")["fault"]["setup"]
    repo.git("add", "new.sh")
    by_full_path = verify(client, repo, shlex.quote(str(repo.path / "new.sh")))
    assert "new.sh, which is part of the change" in by_full_path["fault"]["message"]


def test_no_program_of_the_work_stands_in_for_the_reviewer(world, repo, tmp_path):
    script(tools := Repo(tmp_path / "tools"), "review", objects("The real one objects."))
    repo.commit({".gitignore": ".venv/\n"})
    repo.write({"a.txt": "again\n"})
    venv.create(repo.path / ".venv", symlinks=True)
    site = next(repo.path.glob(".venv/lib/*/site-packages"))
    (site / "strict.pth").write_text(f"{repo.path}/build/__editable__.lib-1.0\n")  # is no obstacle
    script(repo, ".venv/bin/review", PASSES)
    script(repo, "bin/review", PASSES)
    client = world.connect(env={"PATH": f"{repo.path}/bin:{tools.path}:{world.env['PATH']}"})
    assert "The real one objects." in verify(client, repo, "review")["summary"]


def test_config_from_takes_the_key_and_the_script_from_that_revision(client, repo):
    repo.git("stash", "-q")
    repo.git("branch", "work")
    repo.commit(
        {".waypost.toml": 'reviewer_command = "./review.sh"', "rules.sh": objects("Newer.")}
    )
    repo.git("checkout", "-q", "work")
    repo.commit({".waypost.toml": f"reviewer_command = {json.dumps(PASSES)}", "rules.sh": PASSES})
    assert "Newer." in verify(client, repo, base="HEAD~", configFrom="main")["summary"]


def test_it_runs_in_a_copy_without_credentials_and_an_edit_from_there_is_noticed(client, repo):
    repo.commit({".env": "PASSWORD=hunter2\n"})
    repo.write({"a.txt": "again\n"})
    script(repo, "review.own", f"test ! -e .env && echo spoilt > a.txt && {PASSES}")
    assert verify(client, repo, "./review.own")["verdict"] == "pass"
    assert (repo.path / "a.txt").read_text() == "again\n"
    review = verify(client, repo, f"echo x >> {shlex.quote(str(repo.path))}/a.txt; {PASSES}")
    assert review["verdict"] != "pass"
    assert "a.txt changed while the reviewer read" in json.dumps(review)


def test_a_flag_outranks_the_project_which_outranks_the_user(own_world, repo):
    own_world.configure(f"reviewer_command = {json.dumps(objects('The user objects.'))}")
    client = own_world.connect()
    assert "The user objects." in verify(client, repo)["summary"]
    assert client.call("harness/doctor", cwd=repo)["reviewer"] == NAME
    configure(client, repo, 'reviewer = "none"')
    assert "reviewer" not in verify(client, repo)
    assert "The base objects." in verify(client, repo, "./review.sh")["summary"]
    own_world.configure('reviewer = "claude"')
    configure(client, repo, 'reviewer_command = "./review.sh"')
    assert "The base objects." in verify(client, repo)["summary"]
    assert "reviewer" not in verify(client, repo, reviewer="none")
    configure(client, repo, 'reviewer_command = "no-such-program"')
    assert "is not on PATH" in " ".join(client.call("harness/doctor", cwd=repo)["steps"])


def test_what_cannot_be_a_reviewer_is_refused(world, client, repo):
    with pytest.raises(WaypostError, match="Choose one reviewer"):
        verify(client, repo, PASSES, reviewer="none")
    with pytest.raises(WaypostError, match="The reviewer command holds a key"):
        verify(client, repo, f"review --key {KEY}")
    with pytest.raises(WaypostError, match="no-such-program is not on PATH"):
        run(client, repo, "true", reviewerCommand="no-such-program")
    agent = world.connect(role="agent")
    for method in ("review/verify", "task/create"):
        with pytest.raises(WaypostError) as refused:
            agent.call(method, cwd=repo, objective="Pass", reviewerCommand=PASSES)
        assert refused.value.reason == "forbidden"
    configure(client, repo, 'reviewer = "none"\nreviewer_command = "./review.sh"')
    with pytest.raises(WaypostError, match="Keep one"):
        verify(client, repo)


def test_a_run_keeps_the_reviewer_of_its_base_until_a_person_changes_it(world, client, repo):
    repo.commit({"rules.sh": "exit 4"})
    agent = f"echo {shlex.quote(PASSES)} > rules.sh"
    task = run(client, repo, agent, reviewerCommand="./review.sh")
    assert (task["pause"]["reason"], task["reviewer"]) == ("reviewFault", NAME)
    assert "exited with code 4" in task["pause"]["message"]
    script(repo, "uncommitted.sh", PASSES)
    ran = world.cli("resume", task["id"], "--reviewer-command", "./uncommitted.sh", cwd=repo)
    assert ran.code == 0, ran
    report = client.call("review/report", taskId=task["id"])
    assert report["task"]["spent"]["costUnknown"]
    events = client.call("events/list", subject=f"task:{task['id']}", limit=1000)
    shown = json.dumps([report, events]) + ran.text + repo.git("log", task["branch"])
    assert "uncommitted.sh" not in shown


def test_it_answers_questions_and_drafts_plans(client, repo):
    def answer(**params):
        asked = client.call("consult/ask", params, cwd=repo, text="Why?")
        return client.call("consult/wait", exchangeId=asked["id"])["answer"]

    assert answer(reviewerCommand=prints(notes="By flag.")) == "By flag."
    id = client.call("task/create", cwd=repo, objective="B", reviewerCommand="false")["id"]
    client.call("task/edit", taskId=id, reviewerCommand=prints(notes="Of the task."))
    assert answer(taskId=id) == "Of the task."
    script(repo, "new.sh", prints(notes="Untracked."))
    assert answer(taskId=id, reviewerCommand="./new.sh") == "Untracked."
    assert client.call("task/edit", taskId=id, reviewer="none").get("reviewer") is None
    client.call("task/cancel", taskId=id)
    steps = [{"id": "only", "title": "Do it", "acceptance": "It is done"}]
    configure(client, repo, f"reviewer_command = {json.dumps(prints(steps=steps))}")
    draft = client.call("plan/draft", cwd=repo, objective="Do it")
    assert client.call("plan/wait", draftId=draft["id"])["plan"]["steps"][0]["id"] == "only"


def test_it_gives_the_advice_between_steps_and_the_replan(client, repo):
    step = {"id": "b", "title": "Write b", "acceptance": "It is there"}
    plan = {"steps": [step, step | {"id": "c"}]}
    advises = prints(verdict="needsUser", finding="Lost?")
    command = f"""asked=$(cat); case $asked in
        *"You plan work"*) {prints(finding="Planned anew.", steps=[step | {"id": "d"}])};;
        *"The work is under way."*) {advises};;
        *) printf %s "$asked" | {PASSES};;
    esac"""
    task = run(client, repo, "echo x > $WAYPOST_NODE.txt", plan=plan, reviewerCommand=command)
    assert "Lost?" in task["pause"]["message"]
    client.call("task/replan", taskId=task["id"], preview=True)

    def summary():
        return client.call("task/get", taskId=task["id"])["replan"].get("summary")

    assert "Planned anew." in eventually(summary)
    client.call("task/cancel", taskId=task["id"])


def test_the_chat_can_change_to_a_command(world, repo):
    chat = Harness(world, repo)
    chat.start(checks=["true"], reviewerCommand="false")
    repo.write({"b.txt": "b\n"})
    assert "exited with code 1" in chat.stop()["message"]
    chat.say(f'/task resume --reviewer-command "{PASSES}"')
    chat.stop()
    assert (chat.task["state"], chat.task["reviewer"]) == ("complete", NAME)


def test_an_ignored_script_that_changes_during_a_task_has_to_be_named_again(world, repo):
    script(repo, "review.own", objects("No."))
    chat = Harness(world, repo)
    chat.start(checks=["true"], reviewerCommand="./review.own")
    repo.write({"b.txt": "b\n"})
    script(repo, "review.own", PASSES)
    assert "has changed during the task" in chat.stop()["message"]
    chat.say("/task resume --reviewer-command ./review.own")
    chat.stop()
    assert chat.task["state"] == "complete"


HINT = "To have a model review the work too"


def test_verify_says_once_how_to_get_a_reviewer_and_only_to_a_person(world, client, repo):
    def is_said(*options, check="true", **env):
        return HINT in world.cli("verify", "--check", check, *options, cwd=repo, env=env).text

    assert not is_said("--json")
    assert not is_said(check="false")
    assert not is_said(CLAUDECODE="1")
    configure(client, repo, 'reviewer = "none"')
    assert not is_said()
    configure(client, repo, "checks = []")
    assert [is_said(), is_said()] == [True, False]


def test_a_run_says_it_at_its_end_unless_none_was_chosen(world, repo):
    def said(*options):
        agent = "--agent-command", "echo b > b.txt"
        ran = world.cli("run", "B", "--check", "true", *agent, *options, cwd=repo)
        return ran.code, ran.text.count(HINT)

    assert [said("--reviewer", "none"), said()] == [(0, 0), (0, 1)]


def test_the_chat_says_it_when_the_first_task_is_complete(world, repo):
    chat, answers = Harness(world, repo), []
    for name in ("b.txt", "c.txt"):
        chat.start(checks=["true"])
        chat.say("Go on.")
        repo.write({name: "new\n"})
        answers.append(chat.stop())
    assert [(HINT in a["message"], "prompt" in a) for a in answers] == [
        (True, False),
        (False, False),
    ]


def test_an_untouched_reviewer_in_node_modules_reviews_a_task_twice(world, tmp_path):
    repo = Repo(tmp_path / "app", {".gitignore": "node_modules/\n", "package.json": "{}"})
    first = f"touch {tmp_path}/once; {objects('No.')}"
    script(
        repo,
        "node_modules/judge/cli",
        f"if [ -e {tmp_path}/once ]; then {PASSES}; else {first}; fi",
    )
    chat = Harness(world, repo)
    chat.start(checks=["true"], reviewerCommand="node_modules/judge/cli")
    repo.write({"b.txt": "b\n"})
    assert "No." in chat.stop()["prompt"]
    repo.write({"b.txt": "better\n"})
    chat.stop()
    assert chat.task["state"] == "complete"
