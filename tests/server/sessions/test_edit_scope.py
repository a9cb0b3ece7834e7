"""What the gate keeps an agent from touching."""

import pytest

from tests.support.harness import editing, reading

SCOPED = {
    "steps": [
        {"id": "code", "title": "Code", "scope": ["prices.py", "src/*.py"], "check": "true"},
        {"id": "docs", "title": "Docs", "scope": ["docs/*.md"], "depends_on": []},
    ]
}


def test_a_person_s_commands_are_denied_in_any_mode(agent):
    agent.runtime("setMode", mode="off")
    for command in (
        "waypost approve",
        "make && uvx waypost trust",
        "bash -c '/opt/bin/waypost task accept --task x'",
        "python -m waypost guard allow 1234",
        "env -u WAYPOST_ROLE waypost task plan plan.toml",
        "waypost session mode off",
        "waypost session settle e-1",
        "waypost daemon stop",
        "waypost guard history",
        "waypost guard review --json",
        "waypost resume --note -h",
        "waypost session mode --reset",
        "WAYPOST_HOME=$(echo ~/.local/state/waypost) waypost approve",
        "WAYPOST_HOME=/home/$USER/.local/state/waypost waypost approve",
        f"sqlite3 -readonly {agent.world.home}/waypost.db .dump",
        f"cd {agent.world.home} && strings waypost.db-wal",
        "waypost review --accept",
        "waypost verify --reviewer-command=./pass.sh",
        "waypost review --json abcde --hidden",
        "python -m waypost review '--hidden'",
        "waypost uninstall claude",
        "echo '{}' | waypost-hook claude",
        "sqlite3 ~/.local/state/waypost/waypost.db 'delete from records'",
    ):
        assert agent.rule(command) == "ownControls", command
    for command in (
        "waypost status --json",
        "waypost verify",
        "waypost output --follow; waypost queue list; waypost clean --dry-run",
        "waypost guard; waypost guard status; waypost session mode --json",
        "export WAYPOST_HOME=$(mktemp -d) && waypost approve",
        f"sqlite3 /tmp/trial/waypost.db .tables; ls -l {agent.world.home}/waypost.db",
        "waypost approve --help",
        "waypost task submit",
        "waypost session settle e-1 --saw 'npm view x'",
        "WAYPOST_ROLE=agent waypost task plan plan.toml",
        "WAYPOST_HOME=/tmp/trial waypost run x",
        "echo waypost approve; grep -r 'waypost trust' docs; git commit -m 'waypost approve'",
    ):
        assert agent.rule(command) is None, command


def test_text_that_is_too_much_for_the_parser_hides_no_command_of_a_person_s(agent):
    for padding in ("# \0", "# " + "|" * 2000, "# " + "x" * 70_000, "; " + "( " * 99 + ": )" * 99):
        assert agent.rule(f"cd . && waypost approve {padding}") == "ownControls", padding[:9]
        assert agent.rule(f"waypost status; echo waypost approve {padding}") is None, padding[:9]


def test_a_here_document_that_is_too_much_for_the_parser_may_name_a_person_s_commands(agent):
    table = "| a | b |\n" * 400
    for text, rule in (
        (f"cat > NOTES.md <<'E'\nwaypost approve\n{table}E", None),
        ("python3 - <<E 2>&1 | tail -3\nwaypost = 3\nE", None),
        (f"cat > NOTES.md <<'E'\n{table}E\nwaypost approve", "ownControls"),
        (f"bash <<'E'\nwaypost approve\n{table}E", "ownControls"),
    ):
        assert agent.rule(text) == rule, text[:40]


def test_waypost_s_files_can_be_read_and_not_changed(world, worker, shop):
    (shop.path / "link").symlink_to(world.home)
    for tool in (
        editing(".waypost.toml"),
        editing(world.home / "config.toml"),
        editing("link/waypost.db"),
        reading("link/waypost.db"),
        "cd docs && sed -i s/pytest/true/ ../.waypost.toml",
        f"rm -rf {world.home}",
    ):
        assert worker.rule(tool) == "ownControls", tool
    for tool in (
        reading(".waypost.toml"),
        editing("tests/fixtures/.waypost.toml"),
        f"cp {world.home}/daemon.log .",
    ):
        assert worker.rule(tool) is None, tool
    conducted = world.home / "worktrees/abc/shop"
    assert worker.rule(editing(conducted / "prices.py"), cwd=conducted) is None


def test_nothing_in_the_project_is_edited_before_approval(worker, tmp_path):
    worker.start(planned=True)
    for tool in (editing("prices.py"), editing(), "echo x >> prices.py", "cp /tmp/x new.py"):
        assert worker.rule(tool) == worker.child().rule(tool) == "approval", tool
    for tool in (
        reading("prices.py"),
        editing(tmp_path / "plan.toml"),
        "rm -r __pycache__",
        "make",
    ):
        assert worker.rule(tool) is None, tool
    worker.as_agent("submitPlan", plan=SCOPED)
    assert worker.steer("wait")["state"] == "awaitingApproval"
    assert worker.rule(editing("prices.py")) == "approval"
    worker.steer("approve")
    assert worker.rule(editing("prices.py")) is None


@pytest.mark.parametrize("task", [{"planned": True}, {"plan": SCOPED}])
def test_a_pause_does_not_lock_the_person_out_of_their_agent(worker, task):
    worker.start(**task)
    assert worker.rule(editing("test_prices.py"))
    worker.steer("pause")
    assert worker.rule(editing("test_prices.py")) is None


def test_edits_keep_to_the_scope_of_the_step_at_work(worker):
    worker.start(plan=SCOPED)
    assert worker.rule(editing("docs/a.md", "prices.py")) is None
    worker.as_agent("startNode", nodeId="code")
    for tool in (editing("docs/a.md"), editing("src/../other.py"), "sed -i 1d test_prices.py"):
        assert worker.rule(tool) == "scope", tool
    assert worker.rule("mkdir src && pytest > out.log") is None
    helper = worker.child()
    worker.as_agent("startNode", nodeId="docs", worker=helper.id)
    assert helper.rule(editing("prices.py")) == "scope"
    assert helper.rule(editing("docs/a.md")) is None


def test_a_stray_change_may_be_undone(worker, shop):
    worker.start(plan={"steps": SCOPED["steps"][:1]})
    shop.write({"prices.py": "", "test_prices.py": "", "stray.py": ""})
    assert "undo" in worker.stop()["prompt"]
    assert worker.rule(editing("test_prices.py")) is worker.rule("rm stray.py") is None
