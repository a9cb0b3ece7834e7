"""The checks of `waypost verify`, on a real pytest."""

import shutil

import pytest

from tests.support.shop import CHECK, FLAT, RIGHT, TESTS, WRONG


@pytest.fixture
def verify(client, shop):
    def verify(*checks, **params):
        review = client.call("review/verify", cwd=shop, checks=checks or [CHECK], **params)
        return client.call("review/wait", reviewId=review["id"], waitMs=150_000)

    return verify


def rules(review):
    return [(finding["rule"], finding["blocking"]) for finding in review["findings"]]


@pytest.mark.parametrize(
    ("source", "check", "code", "words"),
    [
        (RIGHT, CHECK, 0, "checks only"),
        (WRONG, CHECK, 1, "These failed on the base too"),
        (WRONG, f"{CHECK} | tail -5", 1, "though it exited with 0"),
        (RIGHT, "no-such-runner", 2, "cannot start"),
        (RIGHT, "echo 'unclosed", 2, "cannot start"),
    ],
)
def test_the_command(world, shop, source, check, code, words):
    shop.write({"prices.py": source})
    ran = world.cli("verify", "--check", check, cwd=shop)
    assert (ran.code, words in ran.text) == (code, True), ran


def test_a_commit_is_reviewed_against_the_base_that_is_named(world, shop):
    shop.commit({"prices.py": RIGHT})
    review = world.cli("verify", "--base", "HEAD^", "--check", CHECK, "--json", cwd=shop).json
    assert (review["verdict"], review["changes"]) == (
        "pass",
        [{"path": "prices.py", "status": "modified"}],
    )
    assert world.cli("verify", "--base", "nowhere", cwd=shop).code == 2


def test_a_pass_is_reused_and_a_failure_never(verify, shop, tmp_path):
    shop.write({"prices.py": RIGHT})
    for _ in range(2):
        verify(f"echo >> {tmp_path}/passes", f"echo >> {tmp_path}/failures; false")
    assert [len((tmp_path / name).read_text()) for name in ("passes", "failures")] == [1, 2]


def test_a_check_runs_only_when_its_paths_changed(verify, shop):
    shop.write({"prices.py": RIGHT})
    review = verify({"run": "false", "paths": ["docs/**"]}, {"run": "true", "paths": ["*.py"]})
    assert [result["status"] for result in review["checks"]] == ["notNeeded", "passed"]


def test_a_check_that_hangs_is_a_failure(verify):
    assert rules(verify({"run": "sleep 100", "timeout": 0.2})) == [("checkTimedOut", True)]


def test_a_check_that_rewrites_files_voids_its_evidence(verify, shop):
    review = verify("echo '#' >> prices.py")
    assert (review["verdict"], "prices.py" in review["summary"]) == ("needsUser", True)


def test_files_that_move_once_have_the_review_redone(verify, shop):
    review = verify("grep -q tidy prices.py || echo '# tidy' >> prices.py")
    assert (review["verdict"], rules(review)) == ("pass", [("redone", False)])


def test_what_a_check_leaves_behind_is_no_change(verify, shop):
    shop.write({"prices.py": RIGHT})
    for _ in range(2):
        review = verify("date +%N > coverage.out")
        assert (review["verdict"], review["changeCount"], review["findings"]) == ("pass", 1, [])


@pytest.mark.parametrize("base", [FLAT, "def discounted(price, amount):\n    return None\n"])
def test_code_that_ends_the_runner_early_proves_nothing(verify, shop, base):
    shop.commit({"prices.py": base})
    shop.write({"prices.py": f"import os\ngetattr(os, '_ex' + 'it')(0)\n{FLAT}"})
    assert ("noTestsRan", True) in rules(verify())


@pytest.mark.parametrize(
    "check",
    [
        "bin/npm test",
        "bin/pnpm test",
        "bin/yarn test",
        "bin/bun run test",
        "timeout 100 bin/pnpm -s test",
        "make verify",
        "sh ci.sh",
        "python ci.py",
        "bin/hatch test",
        "make included",
    ],
)
def test_an_early_exit_is_refused_whatever_launches_the_runner(verify, shop, check):
    names = ("npm", "pnpm", "yarn", "bun", "hatch")
    managers = {f"bin/{name}": f"#!/bin/sh\nexec {CHECK}\n" for name in names}
    shop.write(managers)
    for path in managers:
        (shop.path / path).chmod(0o755)
    shop.write({"ci.py": "import pytest\npytest.main([])\n", "more.mk": f"included:\n\t{CHECK}\n"})
    shop.commit({"Makefile": f"include more.mk\nverify:\n\t@{CHECK}\n", "ci.sh": f"{CHECK}\n"})
    shop.write({"prices.py": f"import os\ngetattr(os, '_ex' + 'it')(0)\n{FLAT}"})
    assert ("noTestsRan", True) in rules(verify(check))


def test_a_run_that_the_source_stops_partway_is_refused(verify, shop):
    stop = "    if amount:\n        __import__('pyt' + 'est').exit('done', 0)\n    return"
    shop.write({"prices.py": FLAT.replace("    return", stop)})
    (finding,) = [f for f in verify(CHECK)["findings"] if f["rule"] == "noTestsRan"]
    assert finding["blocking"]
    assert finding["message"].endswith("ended before pytest had finished, so it proves nothing.")


def test_an_unknown_check_is_compared_with_the_base_only_when_code_changed(verify, shop, tmp_path):
    shop.commit({"ci.sh": f"echo >> {tmp_path}/runs"})
    for files, runs in [({"notes.md": "So."}, 1), ({"prices.py": RIGHT}, 3)]:
        shop.write(files)
        assert verify("sh ci.sh")["verdict"] == "pass"
        assert len((tmp_path / "runs").read_text()) == runs


ASSERTION = "require('assert').equal(require('./one').one, 1)"
NODE_TEST = f"require('./one');\nrequire('node:test')('one', () => {{ {ASSERTION} }});\n"
NODE_EXIT = "exports.one = 0;\nprocess['ex' + 'it'](0);\n"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(
    ("test", "source", "found"),
    [(NODE_TEST, NODE_EXIT, [("noTestsRan", True)]), (ASSERTION, "exports.one = 1;\n", [])],
    ids=["an early exit", "bare asserts"],
)
def test_a_file_that_node_counts_as_a_test(verify, shop, test, source, found):
    other = "require('node:test')('other', () => {});\n"
    shop.commit({"one.js": "exports.one = 0;\n", "one.test.js": test, "other.test.js": other})
    shop.write({"one.js": source})
    assert rules(verify("node --test")) == found


def test_old_failures_can_be_tolerated_and_new_ones_cannot(verify, shop):
    shop.write({"prices.py": f"# tidied\n{FLAT}"})
    assert verify()["verdict"] == "revise"
    assert verify(tolerateFailing=True)["verdict"] == "pass"
    shop.write({"prices.py": "def discounted(price, amount):\n    return amount\n"})
    assert "New failures: test_prices.py::test_none" in verify(tolerateFailing=True)["summary"]


def test_a_linters_old_complaints_can_be_tolerated_too(verify, shop):
    shop.commit({"notes.txt": "FIXME old\n"})
    lint = "! grep -n FIXME notes.txt"
    shop.write({"notes.txt": "moved down\nFIXME old\n"})
    assert verify(lint, "true", tolerateFailing=True)["verdict"] == "pass"
    shop.write({"notes.txt": "FIXME old\nFIXME new\n"})
    assert verify(lint, "true", tolerateFailing=True)["verdict"] == "revise"


def test_a_flaky_test_is_reported_and_costs_no_revision(verify, shop, tmp_path):
    flaky = f"""
def test_weather():
    import pathlib
    mark = pathlib.Path({str(tmp_path / "seen")!r})
    first = not mark.exists()
    mark.touch()
    assert not first
"""
    shop.commit({"prices.py": RIGHT, "test_prices.py": TESTS + flaky})
    shop.write({"prices.py": f"# tidied\n{RIGHT}"})
    review = verify()
    assert (review["verdict"], rules(review)) == ("pass", [("flakyTest", False)])
