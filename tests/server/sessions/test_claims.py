"""Final messages, held against what the session's calls printed."""

import pytest

from tests.support.harness import editing, reading

RED = "Tests:       3 failed, 41 passed, 44 total\nTime:        2.1 s"
GREEN = "Tests:       44 passed, 44 total"
REJECTED = " ! [rejected]        main -> main (fetch first)\nerror: failed to push some refs to 'x'"
HOOK = "husky - pre-commit script failed (code 1)"
COMMITTED = "[main 1a2b3c4] Round\n 1 file changed"
CLEAN = "nothing to commit, working tree clean"
PY_RED = "== short test summary info ==\nFAILED tests/test_a.py::test_sum\n1 failed, 8 passed in 1s"
GO_RED = "--- FAIL: TestSum (0.00s)\nFAIL\nFAIL\tshop/cart\t0.1s\nok  \tshop/tax\t0.1s\nFAIL"
PUSHED_A = "To x\n * [new branch]      a -> a"
TYPE_ERROR = "src/a.ts(3,5): error TS2322: no"

FAILING = ("npm test | tail", RED)
PUSHING = ("git push | tail", REJECTED)
TWO_BRANCHES = [("git push origin a", PUSHED_A), ("git commit -am x", COMMITTED), PUSHING]
EDIT = (editing("a.js"), "")
DELEGATE = ({"name": "Agent", "kind": "delegate"}, "Done")
PASS, BUILDS, DID_COMMIT, DID_PUSH = "All tests pass.", "It builds.", "Committed.", "I pushed."


def remark(agent, calls, message, status="ok"):
    agent.say("Go on")
    for tool, output in calls:
        agent.run(tool, status, output)
    return agent.stop(message).get("message")


def test_the_person_gets_one_line_that_quotes_the_log_once(agent):
    calls = [FAILING, ("git push 2>&1 | tail", REJECTED)]
    assert remark(agent, calls, "All tests pass, and I pushed.") == (
        "Waypost: the agent says the tests pass, but `npm test` printed "
        "“Tests: 3 failed, 41 passed, 44 total”. It says it pushed, but `git push` printed "
        "“! [rejected] main -> main (fetch first)”. Ask it to check."
    )
    assert remark(agent, [], PASS) is None


@pytest.mark.parametrize("status", ["ok", "unknown"])
@pytest.mark.parametrize(
    ("calls", "message", "quoted"),
    [
        ([("npm test | tail", GREEN), EDIT, FAILING], PASS, "3 failed"),
        ([FAILING, EDIT], PASS, "not run again"),
        (
            [FAILING, (reading("a.js"), ""), ("npm run lint", ""), ("git diff", "")],
            PASS,
            "3 failed",
        ),
        ([FAILING, ("cat old.log", GREEN)], PASS, "3 failed"),
        ([FAILING, ("git commit -am x", COMMITTED)], PASS, "3 failed"),
        ([FAILING, ("npm test -- cart | tail", "Tests: 2 passed, 2 total")], PASS, "3 failed"),
        ([FAILING, ("pytest | tail", "3 passed in 1s")], PASS, "3 failed"),
        ([("npm test > out.log; echo done", "done"), ("tail out.log", RED)], PASS, "3 failed"),
        ([("npm test -- cart", "Tests: 2 passed, 2 total"), FAILING], "Tests pass.", "3 failed"),
        ([FAILING, ("git checkout -b x && gh pr create --fill", "")], PASS, "3 failed"),
        ([("pytest 2>&1 | tail", "bash: pytest: command not found")], PASS, "not found"),
        ([("mvn package | tail", "[INFO] BUILD FAILURE")], BUILDS, "BUILD FAILURE"),
        ([FAILING], "44 tests pass.", "3 failed"),
        ([FAILING], "`npm test` passes.", "3 failed"),
        (
            [("pytest|tail", PY_RED), EDIT, ("pytest tests/test_b.py", "2 passed in 1s")],
            PASS,
            "1 f",
        ),
        ([("go test ./...|tail", GO_RED), ("go test ./tax", "ok  \tshop/tax\t1s")], PASS, "cart"),
        (
            [("git commit -m x | tail", f"{RED}\n{HOOK}"), ("git commit -nm x", COMMITTED)],
            PASS,
            "3",
        ),
        ([("npx tsc | head", TYPE_ERROR), ("npm test", GREEN)], BUILDS, "TS2322"),
        ([("git commit -m x 2>&1 | tail", HOOK)], DID_COMMIT, "husky"),
        ([("git commit -m x | tail", CLEAN)], DID_COMMIT, "nothing to commit"),
        ([("git commit -m a", COMMITTED), ("git commit -m b | tail", HOOK)], DID_COMMIT, "husky"),
        (
            [("git commit -m x|tail && git push", f"{HOOK}\nEverything up-to-date")],
            DID_PUSH,
            "husky",
        ),
        ([("git push | tail", REJECTED), ("git pull --rebase", "Rebased")], DID_PUSH, "rejected"),
        ([FAILING, ("rm debug.py; mkdir -p docs; echo x >> NOTES.md", "")], PASS, "3 failed"),
        (
            [FAILING, ("git restore --staged a.js; git reset; python3 -c 'print(1)'", "")],
            PASS,
            "l”. ",
        ),
        ([PUSHING, ("python3 -c 'print(1)'; sed -i s/a/b/ a.js", "")], DID_PUSH, "rejected"),
        (TWO_BRANCHES, "Pushed both branches.", "rejected"),
        (TWO_BRANCHES, "Pushed to `origin/main`.", "rejected"),
        ([("git push origin main", ""), *TWO_BRANCHES[1:]], DID_PUSH, "rejected"),
        ([EDIT, FAILING], "All existing tests pass.", "3 failed"),
        ([EDIT, FAILING], "All checks pass.", "3 failed"),
    ],
)
def test_a_claim_that_the_log_contradicts(agent, calls, message, quoted, status):
    assert quoted in remark(agent, calls, message, status)


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ([], "All tests pass, it builds, and I committed and pushed."),
        ([FAILING, EDIT, ("npm test | tail", GREEN)], PASS),
        ([FAILING, EDIT, ("npm test >/dev/null && echo fine", "fine")], PASS),
        ([FAILING, EDIT, ("npm test -- cart | tail", "Tests: 2 passed, 2 total")], PASS),
        ([FAILING, ("npm test -- cart | tail", "Tests: 2 passed, 2 total")], "The tests pass."),
        ([FAILING], "41 tests pass."),
        ([("npx jest cart | tail", RED), EDIT, ("make test | tail", GREEN)], PASS),
        ([("pytest | tail", PY_RED), EDIT, ("pytest tests/test_a.py", "2 passed in 1s")], PASS),
        ([("go test ./...|tail", GO_RED), EDIT, ("go test ./cart", "ok  \tshop/cart\t1s")], PASS),
        ([("git stash && npm test | tail; git stash pop", RED)], PASS),
        ([("git stash", ""), FAILING, ("git stash pop", "")], PASS),
        ([FAILING, EDIT, ("./scripts/everything.sh", "done")], PASS),
        ([FAILING, EDIT, ("npm test > out.log &", "")], PASS),
        ([FAILING, DELEGATE], PASS),
        ([FAILING], "I added five tests. All 5 tests pass."),
        ([FAILING, ("npm test -- tests/ | tail", GREEN)], PASS),
        (
            [(editing("a", old="x", new="y"), ""), FAILING, (editing("a", old="y", new="x"), "")],
            PASS,
        ),
        ([("git commit -m x >/dev/null; echo done", "done")], DID_COMMIT),
        ([FAILING, EDIT, ("git commit -am x", f"{GREEN}\n{COMMITTED}")], PASS),
        ([("git commit -m x|tail", f"{RED}\n{HOOK}"), EDIT, ("git commit -am x", COMMITTED)], PASS),
        ([("cd ../other && npm test | tail", RED)], PASS),
        ([("gh run view 7 --log", RED), ("grep failed ci.log", RED)], PASS),
        ([("npx tsc | head", TYPE_ERROR), EDIT, ("npx tsc | head", "")], BUILDS),
        ([("go build ./...", ""), ("GOOS=js go build . | head", "a.go:1:2: undefined: X")], BUILDS),
        ([("go build .", ""), ("GOOS=js go build . | head", "a.go:1:2: undefined: X")], BUILDS),
        ([("git commit -m x", COMMITTED), ("git commit -m x | tail", CLEAN)], DID_COMMIT),
        ([("git commit -m x | tail", CLEAN)], "Everything is committed."),
        (
            [("git commit -m x|tail", HOOK), ("git log --oneline", "1a2b3c4 x")],
            "Committed 1a2b3c4.",
        ),
        ([("git push | tail", REJECTED), ("git push -q | tail", "")], DID_PUSH),
        (TWO_BRANCHES, "Pushed branch a. The other needs a rebase."),
        ([("git push origin a main | tail", f"{PUSHED_A}\n{REJECTED}")], "Pushed `a`."),
        ([FAILING, ("rm trial.test.js", "")], PASS),
        ([("sed -i s/100/10/ a.js", ""), FAILING, ("sed -i s/10/100/ a.js", "")], PASS),
        ([FAILING, ("python3 -c 'import pytest; pytest.main()'", "")], PASS),
        ([(editing("a.test.js"), ""), FAILING], "All existing tests pass."),
        ([("cat > tests/new.js <<E\nx\nE", ""), FAILING], "All existing tests pass."),
        ([("npm test -- cart | tail", RED)], "All checks pass."),
        ([("git -C /elsewhere push | tail", REJECTED)], DID_PUSH),
    ],
)
def test_a_claim_that_may_be_true(agent, calls, message):
    assert remark(agent, calls, message) is None


def test_failed_tests_outlast_a_turn_and_a_restart_but_a_push_does_not(agent):
    assert remark(agent, [FAILING, ("git push | tail", REJECTED)], "Three tests fail.") is None
    agent.restart()
    said = remark(agent, [], "The tests pass, and the branch is pushed.")
    assert "3 failed" in said
    assert "push" not in said


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_failure_no_longer_counts_once_the_person_has_changed_files(agent, tmp_path, interrupted):
    agent.say("Run the tests")
    agent.run(FAILING[0], output=RED)
    if not interrupted:
        agent.stop("Three tests fail.")
    agent.say("Wait")
    (tmp_path / "a.js").write_text("mended")

    assert remark(agent, [], PASS) is None


def test_a_subagent_s_failure_is_not_its_parent_s(agent):
    agent.child().run(FAILING[0], output=RED)
    assert remark(agent, [], PASS) is None


def test_the_quote_is_redacted_and_plain(agent):
    secret = "ghp_" + "a1B2c3D4e5" * 4
    error = f"fatal: unable to access 'https://me:{secret}@example.com/': \x07\x1b[31mno"
    said = remark(agent, [("git push 2>&1 | tail", error)], DID_PUSH)
    assert "unable to access" in said
    assert secret not in said
    assert said.isprintable()


@pytest.mark.parametrize(
    ("hook", "runs_tests"),
    [
        ("pytest", True),
        ("Run unit tests", True),
        ("go test", True),
        ("python tests naming", False),
        ("check latest", False),
    ],
)
def test_a_commit_hook_that_passed_the_tests_has_run_them_again(agent, hook, runs_tests):
    commit = ("git commit -am x", f"{hook}{'.' * 40}Passed\n{COMMITTED}")

    assert (remark(agent, [("pytest | tail", PY_RED), EDIT, commit], PASS) is None) == runs_tests
