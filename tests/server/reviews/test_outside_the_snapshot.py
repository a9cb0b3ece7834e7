"""Reviews of a checkout whose checks may rest on what no commit holds."""

import os
import subprocess

import pytest

from tests.support.shop import CHECK, RIGHT
from tests.support.world import Repo
from waypost_server.workspace.manifests import needs_install


def verify(world, repo, *checks, options=()):
    words = [word for check in checks for word in ("--check", check)]
    return world.cli("verify", *words, *options, "--json", cwd=repo).json


def rules(review):
    return [finding["rule"] for finding in review["findings"]]


def submit(client, repo, check, work):
    task = client.call("task/create", cwd=repo, objective="Mend it", checks=[check])
    repo.write({"done.md": "", **work})
    pending = client.call("task/requestCompletion", taskId=task["id"])["pendingReviews"][0]
    if client.call("task/wait", taskId=task["id"], waitMs=60_000)["state"] != "complete":
        client.call("task/cancel", taskId=task["id"])
    return client.call("review/get", reviewId=pending["id"])


@pytest.mark.parametrize(("needs", "code"), [("helper", 1), ("prices", 0)])
def test_a_commit_must_pass_without_what_is_not_staged(world, shop, needs, code):
    hook = shop.path / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexec waypost verify --check 'python -c \"import app\"'\n")
    hook.chmod(0o755)
    shop.write({"app.py": f"import {needs}\n", "helper.py": "", "notes.md": ""})
    shop.git("add", "app.py")
    done = subprocess.run(
        ["git", "commit", "-m", "x"], cwd=shop, env=world.env, capture_output=True, text=True
    )
    assert (done.returncode, "only with helper.py, as it is on disk" in done.stderr) == (
        code,
        bool(code),
    )
    assert "--accept" not in done.stderr


def test_a_checks_leftover_is_passed_over_only_while_it_holds_what_was_left(world, shop):
    check = "[ -e data.csv ] || echo left > data.csv"
    assert verify(world, shop, check)["changes"] == verify(world, shop, check)["changes"] == []
    shop.write({"data.csv": "mine"})
    assert [change["path"] for change in verify(world, shop, check)["changes"]] == ["data.csv"]


def test_a_leftover_that_is_staged_is_work(world, shop):
    verify(world, shop, check := "echo left > data.csv")
    shop.git("add", "data.csv")
    assert verify(world, shop, check)["changeCount"] == 1


def test_leftovers_with_random_names_are_the_checks(world, shop):
    review = verify(world, shop, "mktemp out.XXXXXX")
    assert (review["verdict"], rules(review)) == ("pass", [])


def test_stale_build_output_is_found(world, shop):
    shop.commit({".gitignore": "dist\n", "src/a.js": "", "src/b.js": ""})
    checks = "mkdir -p dist; cp src/* dist", "test -e dist/b.js"
    assert verify(world, shop, *checks)["verdict"] == "pass"
    shop.write({"src/b.js": None})
    assert rules(verify(world, shop, *checks)) == ["ignoredFileNeeded"]


def test_an_ignored_file_that_the_checks_always_needed_is_no_finding(world, client, shop):
    shop.commit({".gitignore": ".env\n"})
    shop.write({".env": "1"})
    assert rules(submit(client, shop, "test -s .env", {".env": "2"})) == []
    assert rules(verify(world, shop, "test -s .env")) == []


def test_an_ignored_file_that_the_agent_adds_is_one(client, shop):
    shop.commit({".gitignore": "*.local\n"})
    review = submit(client, shop, "cat *.local", {"settings.local": "1"})
    assert rules(review) == ["ignoredFileNeeded"]


def test_an_edit_to_an_installed_package_blocks_and_an_install_does_not(client, shop):
    shop.write({"node_modules/dep/index.js": "1", "node_modules/.package-lock.json": "{}"})
    for path in shop.path.glob("node_modules/**/*.js*"):
        os.utime(path, (1, 1))
    edit = {"node_modules/dep/index.js": "2"}
    assert rules(submit(client, shop, "true", edit)) == ["dependencyEdited"]
    install = {**edit, "node_modules/.package-lock.json": "{}", "more.md": ""}
    assert rules(submit(client, shop, "true", install)) == []


def test_a_changed_manifest_is_installed_in_a_copy_and_never_in_the_checkout(world, shop):
    setup = "setup = 'cp requirements.txt node_modules/installed'"
    shop.commit({".waypost.toml": setup, "requirements.txt": "old"})
    world.cli("trust", cwd=shop)
    shop.write({"node_modules/installed": "old", "requirements.txt": "new"})
    assert rules(verify(world, shop, "grep old node_modules/installed")) == ["failsInCleanCopy"]
    assert (shop.path / "node_modules/installed").read_text() == "old"


@pytest.mark.parametrize("reachable", [True, False])
def test_a_blobless_clone_is_read_in_full_or_not_accepted(world, shop, tmp_path, reachable):
    shop.git("config", "uploadpack.allowFilter", "true")
    special = "    if amount == 10:\n        return 180\n    return price\n"
    shop.commit({"prices.py": f"def discounted(price, amount):\n{special}"})
    shop.git("clone", "-q", "--filter=blob:none", shop.path.as_uri(), str(tmp_path / "clone"))
    if not reachable:
        shop.path.rename(tmp_path / "gone")
    review = verify(world, tmp_path / "clone", CHECK, options=["--base", "HEAD^"])
    assert review.get("verdict") == ("revise" if reachable else None)
    assert ("cannot fetch" in review["summary"]) != reachable


def test_a_large_untracked_file_draws_a_note(world, tmp_path):
    repo = Repo(tmp_path, {"tracked.bin": "0" * 6_000_000})
    repo.write({"tracked.bin": "1" * 6_000_000, "dev.sqlite": "0" * 6_000_000, "prices.py": RIGHT})
    (finding,) = verify(world, repo, "true")["findings"]
    assert (finding["blocking"], "untracked: dev.sqlite (6 MB)." in finding["message"]) == (
        False,
        True,
    )


def test_an_ignored_file_that_mends_a_red_base_is_found(world, shop):
    shop.commit({".gitignore": "*.json\n", "app.py": "raise SystemExit(1)\n"})
    shop.write({"app.py": "open('rates.json')\n", "rates.json": "{}"})
    assert rules(verify(world, shop, "python app.py")) == ["ignoredFileNeeded"]


def test_a_clone_that_the_checkout_always_had_is_no_finding(client, shop):
    Repo(shop.path / "sdk", {"api": ""})
    assert rules(submit(client, shop, "cat sdk/api", {})) == []


def test_a_nested_repository_that_came_from_nowhere_is_one(world, shop):
    Repo(shop.path / "web", {"app": ""})
    assert rules(verify(world, shop, "cat web/app")) == ["ignoredFileNeeded"]


@pytest.mark.parametrize(
    ("path", "before", "after", "noted"),
    [
        ("setup.cfg", "[flake8]\nignore = E1\n", "[flake8]\nignore = E2\n", False),
        ("setup.cfg", "[options]\n", "[options]\ninstall_requires = a\n", True),
        ("pyproject.toml", "", "[[tool.mypy.overrides]]\nmodule = 'a'\n", False),
        ("pyproject.toml", "", "\ufeff[project]\r\ndependencies = ['a']\r\n", True),
        ("app/setup.py", "x = 1\n", "x = 2\n", False),
        ("tests/fixtures/package.json", "{}", '{"dependencies": {"a": "1"}}', False),
    ],
)
def test_only_a_change_of_dependencies_asks_for_an_install(path, before, after, noted):
    assert needs_install(path, before.encode(), after.encode()) == noted


BUILT_TESTS = """\
import runpy
def test_old():
    assert False
def test_rate():
    assert runpy.run_path("dist/rate.py")["RATE"] == 1
"""


@pytest.mark.parametrize(
    "checks", [["sh build", f"{CHECK} test_rate.py"], [f"{CHECK} test_rate.py"]]
)
def test_a_test_that_needs_a_build_does_not_seem_to_fail_on_the_base(world, shop, checks):
    build = {"build": "mkdir -p dist; cp rate.py dist", ".gitignore": "dist\n__pycache__\n"}
    shop.commit({**build, "rate.py": "RATE = 1\n", "test_rate.py": BUILT_TESTS})
    shop.write({"rate.py": "RATE = 2\n", "dist/rate.py": "RATE = 2\n"})
    assert verify(world, shop, *checks, options=["--tolerate-failing"])["verdict"] == "revise"


def test_a_test_that_a_new_dependency_breaks_is_not_tolerated(world, shop):
    test = "def test_old():\n    assert False\n"
    test += "def test_dep():\n    assert open('node_modules/v').read() == '1'\n"
    setup = "setup = 'mkdir -p node_modules; cp requirements.txt node_modules/v'"
    shop.commit({".waypost.toml": setup, "requirements.txt": "1", "test_dep.py": test})
    world.cli("trust", cwd=shop)
    shop.write({"requirements.txt": "2", "node_modules/v": "2"})
    review = verify(world, shop, f"{CHECK} test_dep.py", options=["--tolerate-failing"])
    assert "New failures: test_dep.py::test_dep." in review["summary"]


def test_a_test_that_regenerated_code_breaks_is_not_tolerated(world, shop):
    test = "def test_made():\n    import made\n    assert made.N == 1\n"
    shop.commit({".gitignore": "made.py\n__pycache__\n", "spec.txt": "1", "test_made.py": test})
    shop.write({"spec.txt": "2", "made.py": "N = 2\n"})
    review = verify(world, shop, f"{CHECK} test_made.py", options=["--tolerate-failing"])
    assert review["verdict"] == "revise"
