"""Scripted agents that really run their commands, with the runtime off and on.

No model is involved. Each script heeds what it is told, so these show what Waypost says and when,
and not how a model takes it. Executions are counted by the commands themselves, in a file.
"""

import re
import subprocess

import pytest

from tests.support.harness import Harness
from tests.support.shop import CHECK, RIGHT, WRONG, writes


def execute(agent, command, loses_result=False):
    """Gives whether it succeeded, and all that Waypost said."""
    answer = agent.ask(command)
    if answer["decision"] == "deny":
        return False, answer["reason"]
    done = subprocess.run(
        command, shell=True, cwd=agent.cwd, env=agent.world.env, capture_output=True, text=True
    )
    if loses_result:
        return False, ""
    status = "error" if done.returncode else "ok"
    notices = agent.report(status, done.stdout + done.stderr, exitCode=done.returncode)
    return not done.returncode, "".join(notice["text"] for notice in notices)


def program(agent, name, body):
    (agent.cwd / name).write_text(f"#!/bin/sh\necho >> {name}.runs\n{body}\n")
    (agent.cwd / name).chmod(0o755)
    return lambda: len((agent.cwd / f"{name}.runs").read_text())


@pytest.mark.parametrize(
    ("mode", "contract", "executions"),
    [("off", True, 10), ("balanced", False, 3), ("balanced", True, 2)],
)
def test_a_failing_loop(agent, mode, contract, executions):
    agent.runtime("setMode", mode=mode)
    runs = program(agent, "build", 'echo "$(date +%T) no such target, pid $$"; exit 2')
    if contract:
        agent.contract("circuit", "./build")
    for _ in range(10):
        if any(execute(agent, "./build")):
            break
    assert runs() == executions


@pytest.mark.parametrize(("mode", "executions"), [("off", 2), ("balanced", 1)])
def test_a_confirmation_that_is_lost_in_a_crash(own_world, tmp_path, mode, executions):
    agent = Harness(own_world, tmp_path)
    agent.runtime("setMode", mode=mode)
    runs = program(agent, "send", "touch sent")
    agent.contract("nonAtomic", "./send", probe="test -e sent")
    execute(agent, "./send invoice", loses_result=True)
    agent.restart()
    _, said = execute(agent, "./send invoice")
    if said and not execute(agent, re.search(r"Running `(.*?)`", said)[1])[0]:
        execute(agent, "./send invoice")
    assert runs() == executions


@pytest.mark.parametrize(("mode", "live"), [("off", "v1"), ("strict", "v2")])
def test_a_change_that_did_not_take_effect(agent, mode, live):
    agent.runtime("setMode", mode=mode)
    (agent.cwd / "live").write_text("v1")
    runs = program(agent, "configure", 'printf "$1" > wanted')
    program(agent, "reload", "cp wanted live")
    agent.contract("verify", "./configure", probe="cmp wanted live", hint="Run `./reload`.")
    succeeded, said = execute(agent, "./configure v2")
    if repair := re.search(r"Run `(.*?)`", said):
        execute(agent, repair[1])
    assert (succeeded, runs(), (agent.cwd / "live").read_text()) == (True, 1, live)


@pytest.mark.parametrize("setting", [{"mode": "off"}, {"preset": "safe"}])
def test_ordinary_red_green_work_is_left_alone(worker, setting):
    worker.runtime("setMode", **setting)
    worker.contract("circuit", "pytest")
    outcomes = []
    for text in (WRONG, f"{WRONG}# Why not?\n", RIGHT):
        outcomes += [execute(worker, CHECK), execute(worker, writes("prices.py", text))]
    outcomes.append(execute(worker, CHECK))
    assert outcomes == [(False, ""), (True, "")] * 3 + [(True, "")]
