import shlex
import subprocess
import sys
import uuid

from tests.support.shop import CHECK, OBJECTIVE, RIGHT, WRONG

PLAN = '[[steps]]\nid = "a"\ntitle = "First"\n[[steps]]\nid = "b"\ntitle = "Second"\n'


def test_a_planned_task_by_hand(world, shop, tmp_path):
    def cli(*arguments, code=0):
        ran = world.cli(*arguments, cwd=shop)
        assert ran.code == code, ran
        return ran.out

    (tmp_path / "plan.toml").write_text(PLAN)
    assert "waits for a plan" in cli("task", "create", OBJECTIVE, "--planned", "--check", CHECK)
    assert "○ b  pending" in cli("task", "plan", tmp_path / "plan.toml")
    assert "▶ a  running" in cli("task", "start")
    shop.write({"prices.py": "syntax error"})
    assert "✗ a  sent back" in cli("task", "submit", code=1)
    shop.write({"prices.py": WRONG})
    cli("task", "submit")
    cli("task", "submit")
    assert "-1800 == 180" in cli("task", "complete", code=1)
    assert "attempt 2" in cli("task", "rework", "The formula is wrong", "--step", "b")
    assert "Paused" in cli("pause")
    cli("resume")
    shop.write({"prices.py": RIGHT})
    cli("task", "submit")
    assert "is complete" in cli("task", "complete")
    assert "Reopened b: The formula is wrong  (you)" in cli("history")


def test_status_lists_this_repositorys_tasks_finished_ones_too(world, client, shop):
    assert "No tasks" in world.cli("status", cwd=shop).out
    ids = [client.call("task/create", cwd=shop, objective=f"Job {n}")["id"] for n in range(2)]
    assert world.cli("cancel", cwd=shop).code == 2
    assert world.cli("cancel", ids[0]).code == 0
    listed = world.cli("status", "--json", cwd=shop).json["tasks"]
    assert [(task["id"], task["state"]) for task in listed] == [
        (ids[1], "active"),
        (ids[0], "cancelled"),
    ]


def test_watch_shows_each_change(world, client, shop):
    task = client.call("task/create", cwd=shop, objective="Watched")
    with world.spawn("status", "--watch", cwd=shop, text=True) as watching:
        assert "active" in watching.stdout.readline()
        client.call("task/pause", taskId=task["id"])
        assert any("  paused  " in line for line in watching.stdout)
        watching.terminate()
        assert watching.wait() == 0


def test_stopping_the_daemon(own_world):
    assert own_world.cli("daemon", "stop").out == "No daemon is running.\n"
    pid = own_world.pid()
    assert own_world.cli("daemon", "status", "--json").json["pid"] == pid
    assert own_world.cli("daemon", "stop").out == "Stopped.\n"
    assert own_world.cli("serve", "--standalone").code == 0


def test_the_demo_refuses_then_accepts_and_leaves_nothing(own_world, tmp_path):
    own_world.remove_home()
    ran = own_world.cli("demo", env={"TMPDIR": str(tmp_path)})
    assert ran.code == 0, ran
    story = ["a script", "all tests pass", "Sent back", "AssertionError", "Accepted", "Committed"]
    assert [ran.out.index(words) for words in story] == sorted(map(ran.out.index, story))
    assert "Was this meant for another window?" in ran.out
    assert "The agent now has what you moved here: “Run the migration" in ran.out
    run, untested, tested = ran.out.split("$ waypost verify")
    assert run.count("Proven: ") == 1
    assert "ran none of" in untested
    assert tested.splitlines()[-1].strip().startswith("Proven: ")
    assert (list(tmp_path.iterdir()), own_world.home.exists()) == ([], False)


def test_the_cli_loads_nothing_heavy():
    script = "import sys, waypost.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic", "pygls", "asyncio", "rich", "waypost_server"} & set(loaded)


def test_a_task_is_named_alone_or_with_a_flag(world, client, shop):
    def cli(*arguments):
        return world.cli(*arguments, cwd=shop)

    one, other = (
        client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=[CHECK])["id"]
        for _ in range(2)
    )
    assert "has no review yet" in cli("review", one).err
    assert "Name one" in cli("cancel", one, "--task", other).err
    assert cli("task", "edit", other, "--objective", "Else", "--json").json["objective"] == "Else"
    shop.write({"prices.py": WRONG})
    assert cli("task", "submit", one, "--step", "main").code == 1
    assert cli("task", "submit", "--task", other).code == 1
    assert cli("review", one, "--json").json["taskId"] == one
    assert cli("task", "accept", one, "--json").json["state"] == "complete"
    assert "No repair or replan is proposed" in cli("task", "dismiss").err
    assert cli("task", "repair", "Too hasty", "--task", one).code == 0
    assert "repair" not in cli("task", "dismiss", "--json").json
    assert cli("cancel", "--task", other, "--json").json["id"] == other


def test_a_session_is_named_by_the_start_of_its_id(world, client, shop):
    session = f"{uuid.uuid4()}"
    world.connect("harness").call("session/open", sessionId=session, cwd=shop)
    client.call("task/create", cwd=shop, objective=OBJECTIVE)

    assert world.cli("task", "attach", "mistyped", cwd=shop).code == 2
    assert f"Session   {session}" in world.cli("task", "attach", session[:8], cwd=shop).out
    assert session in world.cli("guard", "status", session[:8]).out
    assert session in world.cli("session", "show", "--session", session[:8]).out


def test_a_run_whose_daemon_stops_says_how_to_go_on(own_world, shop):
    arguments = ("run", OBJECTIVE, "--check", "true", "--agent-command", "sleep 600")
    with own_world.spawn(*arguments, cwd=shop, text=True) as running:
        id = running.stdout.readline().split()[1]
        assert any("Attempt 1 started" in line for line in running.stdout)
        own_world.cli("daemon", "stop")
        said = running.communicate()[1]

    assert (running.returncode, f"{id} is paused. `waypost resume {id}`" in said) == (3, True)
    assert "paused: interrupted" in own_world.cli("status", id).out


def test_the_only_queued_task_needs_no_name(own_world, shop):
    def queue(*arguments):
        return own_world.cli("queue", *arguments, "--json", cwd=shop).json

    add = ("add", OBJECTIVE, "--check", "true", "--agent-command", "true")
    assert queue("remove")["error"]["reason"] == "notFound"
    first = own_world.connect().call("task/create", cwd=shop, objective="First")["id"]
    waiting = queue(*add, "--after", first)["id"]
    removed = queue("remove")
    assert (removed["id"], "queued" in removed) == (waiting, False)


def test_a_task_that_has_ended_offers_no_replan(world, shop):
    agent = shlex.join(["echo", '{"steps": [{"id": "a", "title": "First"}]}'])
    terms = (OBJECTIVE, "--planned", "--check", "true", "--agent-command", agent, "--json")
    id = world.cli("run", *terms, cwd=shop).json["id"]
    assert (ran := world.cli("step", "edit", "a", "--title", "Mine", "--task", id)).code == 0, ran

    assert "Replan proposed" in world.cli("replan", id, "--preview").out
    assert "Replan proposed" in world.cli("status", id).out
    assert "Replan proposed" not in world.cli("cancel", id).out
