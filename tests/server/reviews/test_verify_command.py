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


@pytest.mark.parametrize("conflicts", [True, False])
def test_whoever_merges_answers_only_for_their_own_edits(world, tmp_path, conflicts):
    repo = Repo(tmp_path, FILES | {"prices.py": RIGHT})
    repo.git("branch", "topic")
    repo.commit({"notes": "main", "test_prices.py": TESTS.partition("\n\ndef test_ten")[0]})
    repo.git("switch", "-q", "topic")
    repo.commit({"notes" if conflicts else "other": "topic"})
    hooks = hooked(repo).path / ".git/hooks"
    (hooks / "pre-merge-commit").symlink_to("pre-commit")
    merge = ["git", "merge", "--no-edit", "main"]
    assert subprocess.run(merge, cwd=repo, env=world.env).returncode == conflicts
    if conflicts:
        kept = (repo.path / "test_prices.py").read_text()
        repo.write({"notes": "both", "test_prices.py": "def test_nothing():\n    pass\n"})
        assert commit(world, repo, "-a").returncode == 1
        repo.write({"test_prices.py": kept})
        assert commit(world, repo, "-a").returncode == 0


def test_a_change_may_not_break_the_configuration_that_it_is_not_judged_by(world, shop):
    def verify(base):
        return world.cli("verify", "--base", base, "--config-from", "good", cwd=shop)

    shop.commit({".waypost.toml": 'checks = ["true"]\n'})
    shop.git("branch", "good")
    shop.commit({".waypost.toml": 'checks = ["true"]\ntolerate_failling = true\n'})
    broken = verify("good")
    assert (broken.code, "tolerate_failling" in broken.err) == (2, True)
    shop.write({"prices.py": RIGHT})
    assert verify("HEAD").code == 0
