"""`waypost verify` in a real pre-commit hook."""

import subprocess

import pytest

from tests.support.shop import CHECK, FILES, RIGHT, TESTS, WRONG, writes
from tests.support.world import Repo


def hooked(repo):
    hook = repo.path / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nexec waypost verify --check '{CHECK}'\n")
    hook.chmod(0o755)
    return repo


def commit(world, repo, *options):
    command = ["git", "commit", "-m", "Change", *options]
    return subprocess.run(command, cwd=repo, env=world.env, capture_output=True, text=True)


@pytest.mark.parametrize(("source", "code"), [(RIGHT, 0), (WRONG, 1)])
def test_it_gates_a_commit(world, shop, source, code):
    hooked(shop).write({"prices.py": source})
    assert commit(world, shop, "-a").returncode == code


def test_the_first_commit_is_compared_with_nothing(world, tmp_path):
    repo = hooked(Repo(tmp_path))
    repo.write({**FILES, "prices.py": RIGHT})
    repo.git("add", ".")
    assert commit(world, repo).returncode == 0


def test_a_fix_that_is_not_staged_does_not_let_the_staged_bug_in(world, shop):
    hooked(shop).write({"prices.py": WRONG})
    shop.git("add", ".")
    shop.write({"prices.py": RIGHT})
    done = commit(world, shop)
    assert (done.returncode, "prices.py is not what is on disk" in done.stderr) == (1, True)


def test_it_lets_through_the_commit_of_what_was_accepted(world, shop):
    agent = writes("test_prices.py", TESTS.replace("180", "190"))
    assert (
        world.cli("run", "x", "--check", CHECK, "--agent-command", agent, cwd=hooked(shop)).code
        == 1
    )
    accepted = world.cli("task", "accept", cwd=shop)
    assert accepted.code == 0, accepted


def test_a_check_that_runs_it_is_told_so_at_once(world, shop):
    ran = world.cli("verify", "--check", "waypost verify", cwd=shop)
    assert (ran.code, "would wait for itself" in ran.out) == (1, True)


def test_fresh_reuses_nothing(world, shop, tmp_path):
    for options in ([], [], ["--fresh"]):
        world.cli("verify", "--check", f"echo >> {tmp_path}/runs", *options, cwd=shop)
    assert (tmp_path / "runs").read_text() == "\n\n"
