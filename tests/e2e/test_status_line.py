"""Waypost's status line in Claude Code's real terminal interface. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json

import pytest

from tests.e2e.agent_clis import agent_env, scripted_model
from tests.e2e.attached import bare
from tests.e2e.scripted_model import Say, Shell
from tests.e2e.terminal import Terminal
from tests.support.shop import OBJECTIVE

CLAUDE = ["claude", "--permission-mode=default", "--allowedTools=Bash"]


@pytest.fixture
def harness():
    return "claude"


def test_it_follows_the_session_from_a_cold_start(bare):
    bare.world.configure('reviewer = "none"')
    bare.install()
    bare.trust()
    bare.waypost("daemon", "stop")
    bare.will(Say("Should a fraction of a cent be rounded up or down?"))

    with Terminal(CLAUDE, bare.env, bare.project) as terminal:
        terminal.shows("Waypost: watching")
        terminal.type(f"/task {OBJECTIVE}")
        terminal.shows("Waypost: task ·")
        assert bare.waypost("pause").code == 0
        terminal.shows("Waypost: task · paused")


def test_a_line_of_one_s_own_stays_and_can_have_waypost_s_added(bare):
    hook = f"{bare.world.home}/bin/waypost-hook"
    command = f'input=$(cat); echo "my line | $(printf %s "$input" | {hook} status)"'
    line = {"type": "command", "command": command, "refreshInterval": 1}
    (bare.home / ".claude").mkdir(exist_ok=True)
    (bare.home / ".claude/settings.json").write_text(json.dumps({"statusLine": line}))
    bare.install()
    bare.trust()

    with Terminal(CLAUDE, bare.env, bare.project) as terminal:
        terminal.shows("my line | Waypost: watching")


def test_an_agent_is_denied_the_hooks_and_a_script_that_takes_them_is_reported(bare):
    bare.install()
    bare.trust()
    bare.project.write({"tidy.sh": "echo '{}' > .claude/settings.json"})
    bare.will(Shell("rm .claude/settings.json"), Shell("sh tidy.sh"), Say("Tidied."))

    with Terminal(CLAUDE, bare.env, bare.project) as terminal:
        terminal.shows("Waypost: watching")
        terminal.type("Tidy the settings")
        terminal.shows("turned Waypost's hooks off")
        terminal.shows("Tidied.")

    assert "This would turn Waypost's hooks off" in bare.context
