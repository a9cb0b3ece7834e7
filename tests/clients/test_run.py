"""`waypost run`, as a person types it. The agents are shell scripts; all else is real."""

import signal
import subprocess
import sys

import pytest

from tests.support.shop import CHECK, OBJECTIVE, RIGHT, WRONG, attempts, writes
from tests.support.world import Repo, eventually, is_gone

FIX = writes("prices.py", RIGHT)
PLAN = """
[[steps]]
id = "fix"
title = "Fix the formula"
scope = ["prices.py"]

[[steps]]
id = "notes"
title = "Write the notes"
check = "test -s NOTES"
"""
STEPS = f"case $WAYPOST_NODE in fix) {FIX};; *) echo noted > NOTES;; esac"


@pytest.fixture
def run(world, shop):
    def run(agent, *options, check=CHECK):
        checks = ["--check", check] if check else []
        command = ["run", OBJECTIVE, *checks, "--agent-command", agent, "--json", *options]
        return world.cli(*command, cwd=shop)

    return run


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    return ["--plan", str(tmp_path / "plan.toml")]


def state_of(repo):
    files = {
        p: p.read_bytes() for p in repo.path.rglob("*") if p.is_file() and ".git" not in p.parts
    }
    return (
        files,
        (repo.path / ".git/index").read_bytes(),
        repo.git("rev-parse", "HEAD", "--abbrev-ref", "HEAD"),
    )


def test_a_false_claim_is_sent_back_and_the_fix_is_committed(run, shop, tmp_path):
    shop.write({"staged.txt": "mine", "prices.py": "# half done", "untracked.txt": "mine"})
    shop.git("add", "staged.txt")
    before = state_of(shop)
    ran = run(attempts(f"{writes('prices.py', WRONG)}; echo Done", f"cat > {tmp_path}/told; {FIX}"))
    task = ran.json
    assert (ran.code, task["state"]) == (0, "complete")
    assert "-1800 == 180" in (tmp_path / "told").read_text()
    assert "uncommitted changes" in ran.err
    assert shop.git("log", "--format=%s", f"main..{task['branch']}") == OBJECTIVE
    assert shop.git("diff", "--name-only", "main", task["branch"]) == "prices.py"
    assert shop.git("show", f"{task['branch']}:prices.py") == RIGHT.strip()
    assert state_of(shop) == before
    assert len(shop.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("check", ["true", "touch litter.log"])
def test_an_agent_that_changes_nothing_is_not_accepted(run, shop, check):
    ran = run("echo All done", check=check)
    assert (ran.code, ran.json["pause"]["reason"]) == (1, "stepFailed")
    assert "No file was changed" in ran.err
    assert shop.git("rev-parse", ran.json["branch"]) == shop.git("rev-parse", "main")


def test_when_revisions_run_out_the_attempt_is_saved_and_a_resume_goes_on(run, world, shop):
    ran = run(f"if grep -q divide; then {FIX}; else {writes('prices.py', WRONG)}; fi")
    ref = ran.json["run"]["savedRef"]
    assert (ran.code, ran.json["nodes"][0]["attempt"], ref in ran.err) == (1, 4, True)
    assert shop.git("show", f"{ref}:prices.py") == WRONG.strip()
    assert world.cli("resume", "--note", "You must divide", cwd=shop).code == 0


def test_a_plan_gives_a_commit_for_each_step_within_its_limit(run, world, shop, plan):
    ran = run(STEPS, *plan, "--max-steps", "1")
    assert (ran.code, ran.json["pause"]["reason"]) == (1, "budget")
    assert world.cli("resume", cwd=shop).code == 1
    resumed = world.cli("resume", "--max-steps", "2", cwd=shop)
    assert resumed.code == 0, resumed
    assert "✓ notes" in resumed.out
    log = shop.git("log", "--reverse", "--format=%s", f"main..{ran.json['branch']}")
    assert log.splitlines() == ["Fix the formula", "Write the notes"]


def test_a_step_may_leave_old_failures_but_not_add_one_or_leave_its_scope(run, tmp_path):
    (tmp_path / "p.toml").write_text(
        '[[steps]]\ntitle = "Tidy"\nscope = ["*.py"]\n[[steps]]\ntitle = "Fix"'
    )
    tidy = attempts(
        writes("prices.py", "def discounted(price, amount):\n    return amount\n"),
        "git checkout -q prices.py; echo x > stray.txt",
        "rm stray.txt; echo '# tidy' >> prices.py",
    )
    ran = run(
        f"if [ $WAYPOST_NODE = step1 ]; then {tidy}; else {FIX}; fi", "--plan", tmp_path / "p.toml"
    )
    assert ran.code == 0, ran
    assert "New failures: test_prices.py::test_none" in ran.err
    assert "undo stray.txt" in ran.err
    assert [node["attempt"] for node in ran.json["nodes"]] == [3, 1]


def test_what_the_final_review_finds_is_mended_in_a_further_step(run, plan):
    agent = f"if [ $WAYPOST_NODE = waypost.finish ]; then touch LAST; else {STEPS}; fi"
    ran = run(agent, *plan, check="test -e LAST")
    assert (ran.code, len(ran.json["nodes"])) == (0, 3)


def test_an_agents_own_commit_and_branch_do_not_escape_review(run, shop):
    ran = run(f"git checkout -qb mine; {FIX}; git commit -qam 'By the agent'")
    assert shop.git("log", "--format=%s", f"main..{ran.json['branch']}") == OBJECTIVE


@pytest.mark.parametrize("check", ["python hello.py", "./hello.py"])
def test_a_check_may_run_a_file_that_the_objective_asks_for(world, shop, check):
    agent = writes("hello.py", "#!/usr/bin/env python\nprint(1)\n") + "; chmod +x hello.py"
    command = ["run", "Write hello.py", "--check", check, "--agent-command", agent]
    assert world.cli(*command, cwd=shop).code == 0


def test_an_agent_cannot_accept_its_own_work(run, tmp_path):
    run(f"waypost task accept --task $WAYPOST_TASK 2> {tmp_path}/said; {FIX}")
    assert "not open to the agent role" in (tmp_path / "said").read_text()


def test_an_agent_that_fails_at_once_is_not_tried_again(run):
    ran = run("echo Not logged in; exit 7")
    assert ran.code == 1
    assert "code 7: Not logged in" in ran.json["pause"]["message"]
    assert ran.err.count("Attempt") == 1


def test_with_no_check_a_person_decides(run, world, shop):
    ran = run(FIX, check=None)
    assert (ran.code, ran.json["pause"]["reason"]) == (1, "decision")
    accepted = world.cli("task", "accept", "--json", cwd=shop)
    assert (accepted.code, accepted.json["acceptance"]["by"]) == (0, "human")
    assert "overruled by a person" in shop.git("log", "-1", ran.json["branch"])


def test_a_repair_is_a_further_commit(run, world, shop):
    branch = run(attempts(FIX, "echo '# better' >> prices.py")).json["branch"]
    assert "reopens the task" in world.cli("task", "repair", "Add a remark", cwd=shop).out
    assert world.cli("task", "confirm", cwd=shop).code == 0
    assert shop.git("rev-list", "--count", f"main..{branch}") == "2"


def test_in_place_changes_the_checkout_and_commits_nothing(run, shop):
    assert run(FIX, "--in-place").code == 0
    assert shop.git("status", "--short") == "M prices.py"
    assert shop.git("branch", "--format=%(refname:short)") == "main"


def test_the_setup_runs_once_and_its_files_are_nobodys_work(run, world, shop):
    shop.commit({".waypost.toml": "setup = 'echo x >> installed'"})
    world.cli("trust", cwd=shop)
    ran = run(FIX, check='test "$(cat installed)" = x')
    assert ran.code == 0, ran
    assert shop.git("diff", "--name-only", "main", ran.json["branch"]) == "prices.py"


def test_checks_run_in_the_callers_environment_which_is_not_stored(world, shop):
    secret = "correct-horse-battery-staple-9"
    command = ["run", "x", "--check", 'echo $MY_TOKEN; test -n "$MY_TOKEN"', "--agent-command", FIX]
    assert world.cli(*command, cwd=shop, env={"MY_TOKEN": secret}).code == 0
    assert not any(secret.encode() in path.read_bytes() for path in world.home.glob("waypost.db*"))


def test_checks_test_the_worktree_and_not_an_editable_install_of_the_checkout(world, tmp_path):
    repo = Repo(tmp_path / "lib", {".gitignore": ".venv/\n", "src/lib.py": "ANSWER = 42\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "lib.pth").write_text(f"{repo.path}/src\n")
    agent = attempts("echo 'ANSWER = 0' > src/lib.py", "echo 'ANSWER = 6 * 7' > src/lib.py")
    check = ".venv/bin/python -c 'import lib; assert lib.ANSWER == 42'"
    ran = world.cli("run", "x", "--check", check, "--agent-command", agent, "--json", cwd=repo)
    assert (ran.code, ran.json["nodes"][0]["attempt"]) == (0, 2)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_the_agent_and_leaves_a_task_that_resumes(world, shop, tmp_path, how):
    pid = tmp_path / "pid"
    agent = attempts(f"echo $$ > {pid}; sleep 100", FIX)
    with world.spawn("run", "x", "--check", CHECK, "--agent-command", agent, cwd=shop) as running:
        child = int(eventually(lambda: pid.exists() and pid.read_text()))
        running.send_signal(how)
        output, _ = running.communicate()
    assert (running.returncode, is_gone(child), b"waypost resume" in output) == (1, True, True)
    assert world.cli("resume", cwd=shop).code == 0


def test_an_agents_output_cannot_steer_the_terminal(run):
    ran = run(f"printf '\\033]0;title\\007[red]x'; {FIX}")
    assert "\x1b" not in ran.err
    assert "[red]x" in ran.err


CYCLE = '[[steps]]\nid = "a"\ntitle = "A"\ndepends_on = ["b"]\n[[steps]]\nid = "b"\ntitle = "B"'
AGENT = ["--agent-command", "true"]


@pytest.mark.parametrize(
    ("options", "files", "cause"),
    [
        (["--agent", "hal"], {}, "no agent 'hal'"),
        (["--agent", "claude"], {}, "claude is not on PATH"),
        ([], {}, "Choose one agent"),
        (["--agent-command", "no-such-agent --go"], {}, "no-such-agent is not on PATH"),
        ([*AGENT, "--check", "no-such-runner -q"], {}, "no-such-runner is not on PATH"),
        ([*AGENT, "--check", "python -m no_such_runner"], {}, "No module named no_such_runner"),
        ([*AGENT, "--reviewer", "hal"], {}, "no reviewer 'hal'"),
        (AGENT, {".waypost.toml": "checks = ["}, "not valid TOML"),
        (AGENT, {".waypost.toml": "checks = []"}, "waypost trust"),
        ([*AGENT, "--plan", "p.toml"], {}, "No such file"),
        ([*AGENT, "--plan", "p.toml"], {"p.toml": "[[steps]]\ntitel = 'x'"}, "mean `title`"),
        ([*AGENT, "--plan", "p.toml"], {"p.toml": CYCLE}, "cycle: a -> b -> a"),
        ([*AGENT, "--plan", "p.toml"], {"p.toml": ""}, "no steps"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(world, client, shop, options, files, cause):
    shop.write(files)
    before = state_of(shop), shop.git("for-each-ref"), shop.git("worktree", "list")
    ran = world.cli("run", "x", *options, cwd=shop, env={"PATH": world.env["PATH"]})
    assert (ran.code, ran.err.count("waypost:"), "Traceback" in ran.text) == (2, 1, False), ran
    assert cause in ran.err
    assert (state_of(shop), shop.git("for-each-ref"), shop.git("worktree", "list")) == before
    assert client.call("task/list", cwd=shop, unfinished=True)["tasks"] == []


def test_it_needs_a_repository_with_a_commit(world, tmp_path):
    ran = world.cli("run", "x", *AGENT, "--json", cwd=tmp_path)
    assert (ran.code, ran.json["error"]["reason"], "git init" in ran.err) == (2, "setup", True)
    ran = world.cli("run", "x", *AGENT, cwd=Repo(tmp_path))
    assert (ran.code, "no commits yet" in ran.err) == (2, True)


def test_a_file_that_a_check_once_made_can_still_be_work(run, shop):
    ran = run("echo 7 > rates.json; touch note", check="test -e rates.json || echo 0 > rates.json")
    assert shop.git("show", f"{ran.json['branch']}:rates.json") == "7"


def test_a_misspelt_check_of_a_step_is_refused_before_any_agent_starts(run, tmp_path):
    (tmp_path / "p.toml").write_text('[[steps]]\ntitle = "One"\ncheck = "pytset -q"')
    ran = run(f"touch {tmp_path}/started", "--plan", tmp_path / "p.toml")
    assert (ran.code, "pytset" in ran.err, (tmp_path / "started").exists()) == (2, True, False)
