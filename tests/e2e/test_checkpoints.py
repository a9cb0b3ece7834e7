"""The line about discarded work, in agents' real terminals. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import re

import pytest

from tests.e2e.agent_clis import agent_env, scripted_model
from tests.e2e.attached import agent, bare
from tests.e2e.scripted_model import Say, Shell
from tests.e2e.test_terminals import INTERFACES, terminal_of


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_person_sees_what_went_and_restores_it(agent, harness):
    agent.project.write({"prices.py": "# a day of work\n"})
    agent.will(Shell("git reset --hard"), Say("The tree is clean now."))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type("Start again from the last commit")
        terminal.shows("The tree is clean now.")
        terminal.shows("discarded uncommitted work in prices.py")
        [id] = re.findall(r"waypost restore (\w+)", terminal.screen)

    assert "waypost restore" not in agent.context
    assert "Restored prices.py" in agent.waypost("restore", id).out
    assert (agent.project.path / "prices.py").read_text() == "# a day of work\n"
