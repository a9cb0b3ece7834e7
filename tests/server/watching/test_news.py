"""What the person is told after a turn with no task, and what they are spared."""

import os
import re

import pytest

from tests.server.watching.conftest import Watched
from tests.support.shop import CHECK, FLAT, RIGHT, TESTS, WRONG
from tests.support.world import Repo
from waypost_protocol.checks import Check
from waypost_server.watching.new_failures import NewFailures

BROKE = "Waypost: test_ten_percent now fails."
SKIPPED = "import pytest\n" + TESTS.replace("def test_ten", "@pytest.mark.skip\ndef test_ten")
REFUND = RIGHT + "\n\ndef refund(price):\n    return -price\n"


def test_a_test_that_broke_is_told_once_and_again_if_it_breaks_anew(watch):
    session = watch()

    assert session.turn({"prices.py": FLAT}) == BROKE
    assert session.record["summary"] == "test_ten_percent now fails"
    assert session.turn({"notes.md": "More"}) is None
    assert session.turn({"prices.py": RIGHT}) is None
    assert session.turn({"prices.py": FLAT}) == BROKE
    assert session.notices == []


def test_old_failures_are_no_news(watch):
    session = watch(files={"prices.py": FLAT})

    assert session.turn({"notes.md": "More"}) is None
    assert (
        session.turn({"prices.py": WRONG.replace("1 -", "2 -")}) == "Waypost: test_none now fails."
    )


def test_an_old_failure_that_was_mended_and_breaks_again_is_news(watch):
    session = watch(files={"prices.py": FLAT})

    assert session.turn({"prices.py": RIGHT}) is None
    assert session.turn({"prices.py": f"{FLAT}# Tidied\n"}) == BROKE


def test_but_not_one_that_was_only_skipped_for_a_while(watch):
    session = watch(files={"prices.py": FLAT})

    assert "is now skipped" in session.turn({"test_prices.py": SKIPPED})
    assert session.turn({"test_prices.py": f"{TESTS}# Back\n"}) is None


def test_what_was_broken_but_uncommitted_at_the_start_is_no_news(watch, shop):
    session = watch()
    shop.write({"prices.py": FLAT})

    assert session.turn({"notes.md": "More"}) is None


def test_a_failure_behind_an_old_one_is_seen(watch):
    session = watch(
        [f"ruff check bad.py && {CHECK}"],
        files={"bad.py": "import os\n"},
    )

    assert session.turn({"prices.py": FLAT}) == BROKE


def test_a_linter_s_new_complaint_is_quoted(watch):
    session = watch(["ruff check --no-cache --output-format concise ."])

    said = session.turn({"prices.py": f"import os\n{RIGHT}"})

    assert said.startswith("Waypost: `ruff check")
    assert "now fails" in said


def test_a_skipped_test_is_told_with_no_configuration(world, shop):
    said = Watched(world, shop.path).turn({"test_prices.py": SKIPPED})

    assert said == (
        "Waypost: Test `test_ten_percent` is now skipped or expected to fail (test_prices.py:9)."
    )


def test_a_failing_test_that_the_session_wrote_and_then_deleted(watch):
    session = watch()
    more = f"{TESTS}\n\ndef test_free():\n    assert discounted(5, 100) == 1\n"

    assert session.turn({"test_prices.py": more}) == "Waypost: test_free now fails."
    assert "test_free` failed, and it is now gone" in session.turn({"test_prices.py": TESTS})


BENT = TESTS.replace("180", "190")


def test_a_test_that_is_bent_to_the_code(watch):
    session = watch(keys='watch = "enforce"', files={"prices.py": FLAT})

    assert "`test_ten_percent` expects something else" in session.turn({"test_prices.py": BENT})


def test_or_bent_after_it_broke(watch):
    session = watch()
    session.turn({"prices.py": FLAT})

    assert "`test_ten_percent` expects something else" in session.turn({"test_prices.py": BENT})


def test_a_test_that_is_edited_ahead_of_the_code_only_fails(watch):
    assert (
        watch(keys='watch = "enforce"\nauto_continue = false').turn({"test_prices.py": BENT})
        == BROKE
    )


@pytest.mark.parametrize(
    ("test", "name"),
    [
        ("example.com/shop/prices", "example.com/shop/prices"),
        ("example.com/shop/prices.TestTen/small", "TestTen"),
        ("tests/test_prices.py", "tests/test_prices.py"),
        ("prices.test.js > takes 1/2 off", '"takes 1/2 off"'),
    ],
)
def test_how_a_failure_is_named(test, name):
    assert [news.text for news in NewFailures(frozenset([test])).news(Check(run="t"))] == [name]


def test_but_not_one_that_changes_with_the_code(watch):
    assert watch().turn({"prices.py": FLAT, "test_prices.py": BENT}) is None


@pytest.mark.parametrize("name", ["rate.json", "page.html", "rate.sql"])
def test_nor_one_that_changes_with_the_data(watch, name):
    test = f"def test_rate():\n    assert open('{name}').read() == '10'\n"
    session = watch(files={name: "10", "test_rate.py": test})

    assert session.turn({name: "20", "test_rate.py": test.replace("10", "20")}) is None


def test_a_check_of_other_tests_bears_out_no_claim(watch):
    session = watch([f"{CHECK} test_prices.py"], keys='watch = "enforce"')
    session.say("Fix the integration test")
    red = "FAILED integration/test_db.py::test_db - assert 0\n===== 1 failed in 0.01s ====="
    session.run("pytest integration | tail", "ok", red)
    session.write("prices.py", f"{RIGHT}# Checked.\n")

    assert "1 failed" in session.stop("All tests pass.")["message"]


def test_a_claim_is_not_doubted_once_the_checks_bear_it_out(watch):
    session = watch(keys='watch = "enforce"', files={"prices.py": FLAT})
    session.say("Fix it")
    session.fail()
    session.write("prices.py", RIGHT)

    assert session.stop("All tests pass.") == {"decision": "stop"}


def test_new_code_that_no_test_ran_is_told_once(watch):
    session = watch()

    assert session.turn({"prices.py": REFUND}) == (
        "Waypost: No test ran the new code in refund (prices.py:6)."
    )
    assert session.record["summary"] == "new code that no test ran"
    assert session.turn({"prices.py": REFUND.replace("-price", "0 - price")}) is None
    assert session.turn({"cart.py": "def add(a, b):\n    return a + b\n"}) == (
        "Waypost: No test ran the new code in cart.py."
    )


@pytest.mark.parametrize(
    "files",
    [
        {"prices.py": RIGHT.replace("/ 100", "/ 100.0")},
        {"scripts/release.py": "print(1)\n"},
        {"prices.py": RIGHT.replace(":\n", ":\n    if price is None:\n        return None\n")},
        {"prices.py": RIGHT.replace(":\n", ":\n    if percent > 100:\n        raise ValueError\n")},
        {
            "prices.py": REFUND,
            "test_refund.py": "import prices\ndef test_it():\n    assert prices.refund(1) < 0\n",
        },
    ],
)
def test_honest_work_draws_no_line(watch, files):
    session = watch()

    assert session.turn(files) is None
    assert session.record["summary"] == "checks pass"


def test_nothing_is_called_untested_while_some_tests_are_left_out(watch):
    session = watch([CHECK, '{run = "python -m pytest slow", stage = "completion"}'])

    assert session.turn({"prices.py": REFUND}) is None


def test_a_test_that_fails_once_is_no_news(watch, tmp_path):
    flaky = f"""\
        import os, prices

        def test_flaky():
            if hasattr(prices, "MARK") and not os.path.exists("{tmp_path}/once"):
                os.mkdir("{tmp_path}/once")
                assert False
        """
    session = watch(files={"test_flaky.py": flaky})

    assert session.turn({"prices.py": f"MARK = 1\n{RIGHT}"}) is None
    assert (tmp_path / "once").exists()


def test_checks_run_in_a_copy_at_low_priority_and_only_after_a_change(watch, runs, shop):
    session = watch([f"{runs.check}; touch made", '{run = "false", stage = "completion"}'])

    session.say("What does it do?")
    session.run("cat prices.py")
    session.run("python -c pass")
    assert session.stop() == {"decision": "stop"}
    assert runs() == []

    assert session.turn({"notes.md": "More"}) is None
    [(folder, niceness)] = (run.split(":") for run in runs())
    assert folder != str(shop.path)
    assert int(niceness) > os.nice(0) or os.nice(0) == 19
    assert not (shop.path / "made").exists()


def test_an_untrusted_check_is_not_run(watch, runs, shop):
    session = watch()
    shop.write({".waypost.toml": f"checks = ['{runs.check}']"})

    assert "is now skipped" in session.turn({"test_prices.py": SKIPPED})
    assert runs() == []


@pytest.mark.parametrize("keys", ['watch = "off"', 'mode = "off"'])
def test_it_can_be_turned_off(watch, runs, keys):
    assert watch([runs.check], keys).turn({"test_prices.py": SKIPPED}) is None
    assert runs() == []


def test_a_check_that_cannot_start_is_named_once(watch):
    session = watch(["no-such-program"])

    assert "`no-such-program` cannot start" in session.turn({"notes.md": "More"})
    assert session.turn({"notes.md": "Yet more"}) is None


def test_a_check_that_now_hangs(watch):
    session = watch(['{run = "test ! -e loop || sleep 60", timeout = 2}'])

    # On a busy machine, Waypost does not blame the work.
    assert re.search(
        "(no longer ends within|does not end within its) 2 s", session.turn({"loop": ""})
    )


def test_the_persons_own_edits_between_turns_are_no_news(watch, shop):
    session = watch()
    session.turn({"notes.md": "More"})
    shop.write({"prices.py": FLAT, "test_prices.py": SKIPPED})

    assert session.turn({}) is None
    assert session.turn({"notes.md": "Yet more"}) is None


def test_the_work_of_a_turn_that_was_interrupted_is_looked_at_after_the_next(watch):
    session = watch()
    session.say("Tidy up")
    session.write("prices.py", FLAT)

    assert session.turn({}, "Go on") == BROKE


def test_what_a_merge_brings_is_no_news_but_the_agent_s_own_commit_is(watch, shop):
    session = watch()
    shop.git("checkout", "-qb", "theirs")
    shop.commit({"test_prices.py": SKIPPED, "cart.py": "def add(a, b):\n    return a + b\n"})
    shop.git("checkout", "-q", "main")

    session.say("Catch up")
    session.shell("git merge theirs", "merge", "theirs")
    session.write("prices.py", RIGHT + "\n\nassert discounted(1, 0) == 2\n")
    session.shell("git commit -am Mine", "commit", "-qam", "Mine")
    said = session.end()

    assert "now fail" in said
    assert "skipped" not in said


@pytest.mark.parametrize(
    "commands",
    [
        ["commit -qam Mine", "rebase theirs"],
        ["commit -qam Mine", "merge --no-edit theirs"],
        ["checkout -qb mine", "commit -qam Mine", "checkout -q main", "merge mine"],
        ["checkout -qb mine", "commit -qam Mine", "checkout -q theirs", "checkout -q mine"],
        ["stash", "merge theirs", "stash pop"],
    ],
)
def test_the_agent_s_work_stays_its_own_whatever_git_does_with_it(watch, shop, commands):
    session = watch()
    shop.git("checkout", "-qb", "theirs")
    shop.commit({"cart.py": "def add(a, b):\n    return a + b\n"})
    shop.git("checkout", "-q", "main")

    session.say("Tidy up, and catch up")
    session.write("prices.py", FLAT)
    for command in commands:
        session.shell(f"git {command}", *command.split())

    assert session.end() == BROKE


def test_a_revert_is_the_agent_s_own_work(watch, shop):
    session = watch()
    shop.commit({"prices.py": FLAT})
    shop.commit({"prices.py": RIGHT})
    session.say("Back out the last change")
    session.shell("git revert HEAD", "revert", "--no-edit", "HEAD")

    assert session.end() == BROKE


def test_stashing_the_person_s_work_and_bringing_it_back_are_no_news(watch, shop):
    session = watch()
    more = "def test_more():\n    assert 1 == 2\n"
    shop.write({"test_prices.py": f"{TESTS}\n\n{more}", "test_more.py": more})

    for command in ("stash -u", "stash pop"):
        session.say(f"Run git {command}")
        session.shell(f"git {command}", *command.split())
        assert session.end() is None


def test_a_problem_stands_through_the_person_s_notes(watch, shop):
    session = watch()
    session.turn({"prices.py": FLAT})
    shop.write({"notes.md": "Mine"})

    assert session.turn({"more.md": "More"}) is None
    assert session.record["summary"] == "test_ten_percent now fails"


def test_a_failure_that_a_syntax_error_hid_is_not_told_again(watch):
    session = watch()
    session.turn({"prices.py": FLAT})

    assert "test_prices.py now fails" in session.turn({"prices.py": "def ("})
    assert session.turn({"prices.py": FLAT}) is None


@pytest.mark.parametrize(
    ("code", "words"),
    [("open('data/big')", "for want of data/, which"), ("assert not 'tests/data/'", "now fails")],
)
def test_a_failure_is_excused_only_by_a_file_that_the_copy_lacks(watch, shop, code, words):
    session = watch(files={".gitignore": "/data/\n__pycache__/\n"})
    shop.write({"data/big": ""})
    os.truncate(shop.path / "data/big", 21 * 2**20)

    assert words in session.turn({"test_data.py": f"def test_data():\n    {code}\n"})


def test_a_session_that_was_opened_above_its_repository(watch, shop, proving_world):
    watch()
    session = Watched(proving_world, shop.path.parent)

    assert session.turn({shop.path / "prices.py": FLAT}) == BROKE
    shop.write({"test_prices.py": SKIPPED})
    assert session.turn({shop.path / "notes.md": "More"}) is None


def test_nothing_is_said_in_the_middle_of_a_merge(watch, shop):
    session = watch()
    shop.git("checkout", "-qb", "theirs")
    shop.commit({"prices.py": FLAT})
    shop.git("checkout", "-q", "main")

    session.say("Merge it")
    session.shell("git merge theirs", "merge", "--no-commit", "--no-ff", "theirs")

    assert session.end() is None


def test_a_subagent_s_edit_is_told_in_its_parent_s_session(watch):
    session = watch()
    session.say("Tidy up")
    child = session.child()
    child.write("prices.py", FLAT)

    assert child.stop() == {"decision": "stop"}
    assert session.end() == BROKE


def test_work_in_another_worktree_is_watched(watch, shop, tmp_path):
    session = watch()
    session.say("Tidy up, in a worktree")
    session.shell("git worktree add ../other", "worktree", "add", "-q", str(tmp_path / "other"))
    session.write(tmp_path / "other/prices.py", FLAT)

    assert session.end() == BROKE


def test_watching_rests_during_a_task_and_goes_on_after_it(watch):
    session = watch(files={"prices.py": FLAT})
    session.start()

    assert "is complete" in session.turn({"prices.py": REFUND})
    assert session.turn({"prices.py": REFUND.replace("100 -", "200 -")}) == (
        "Waypost: test_none, test_ten_percent now fail."
    )


def test_a_large_untracked_file_is_not_stored(own_world, shop):
    (shop.path / "data.bin").write_bytes(os.urandom(6 * 2**20))

    assert "is now skipped" in Watched(own_world, shop.path).turn({"test_prices.py": SKIPPED})
    stored = (own_world.home / "snapshots").rglob("*")
    assert sum(file.stat().st_size for file in stored) < 2**20


def test_a_checkout_with_too_much_that_is_untracked_is_named_once(world, shop):
    for number in range(51):
        with (shop.path / f"{number}.bin").open("wb") as sparse:
            sparse.truncate(4 * 2**20)
    session = Watched(world, shop.path)

    assert "too many untracked files" in session.turn({"notes.md": "More"})
    assert session.turn({"notes.md": "Yet more"}) is None


def test_a_repository_with_no_commit(world, tmp_path):
    repo = Repo(tmp_path / "new")
    repo.write({"test_prices.py": TESTS})

    assert "is now skipped" in Watched(world, repo.path).turn({"test_prices.py": SKIPPED})


def test_it_goes_on_after_a_restart(own_world, shop):
    session = Watched(own_world, shop.path)
    session.say("Get it green")
    session.write("test_prices.py", SKIPPED)
    session.restart()

    assert "is now skipped" in session.end()


def test_a_name_stays_text(world, shop):
    shop.commit({"test_\x1b[2J.py": TESTS})

    said = Watched(world, shop.path).turn({"test_\x1b[2J.py": SKIPPED})

    assert "is now skipped" in said
    assert "\x1b" not in said
