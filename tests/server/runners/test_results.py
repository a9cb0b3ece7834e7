"""Files in outputs/ are what the runners printed for one small suite per language."""

from pathlib import Path

import pytest

from waypost_server.runners import cannot_start, failure_excerpt, read_results


def output(name):
    return (Path(__file__).parent / "outputs" / f"{name}.txt").read_text(encoding="utf-8")


PYTEST = {f"test_a.py::{name}" for name in ("test_bad", "test_p[a - b]", "T::test_u")}
SUBTEST = {"test_a.py::T::test_sub"}
NESTED = {"grp > bad", "grp > in > deep"}
JEST = {"j.test.js › grp › bad", "j.test.js › grp › in › deep", "k.test.js"}
VITEST = {f"v.spec.mjs > {name}" for name in NESTED} | {"k.test.js"}
UNITTEST = {"test_a.T.test_sub", "test_a.T.test_u"}
RUNS = [
    ("pytest-q", "pytest", (4, 5, 3), PYTEST | SUBTEST, None, True),
    ("pytest-qq", "pytest", (4, 4, 3), PYTEST | SUBTEST, None, True),
    ("pytest-v", "pytest", (4, 5, 3), PYTEST | SUBTEST, "test_a.py::test_p[c d]", True),
    ("pytest-xdist", "pytest", (4, 5, 3), PYTEST, "test_a.py::test_ok", False),
    ("pytest-x", "pytest", (1, 1, 0), {"test_a.py::test_bad"}, None, False),
    ("pytest-collection", "pytest", (0, 1, 0), {"test_b.py"}, None, False),
    ("unittest", "unittest", (1, 2, 1), UNITTEST, "test_a.T.test_v", True),
    ("node-tap", "node:test", (2, 2, 2), NESTED, "grp > ok", True),
    ("node-spec", "node:test", (2, 2, 2), NESTED, "grp > ok", True),
    ("jest", "jest", (2, 3, 2), JEST, "j.test.js › grp › ok", False),
    ("vitest", "vitest", (2, 3, 2), VITEST, "v.spec.mjs > top", False),
    ("mocha", "mocha", (2, 2, 1), NESTED, "grp > ok", True),
    ("go", "go test", (1, 2, 0), {"ex/a.TestBad/s", "ex/d"}, None, False),
    ("go-v", "go test", (2, 1, 1), {"ex/a.TestBad/s"}, "ex/c.TestOk", True),
    ("cargo", "cargo test", (2, 1, 1), {"tests::bad"}, "tests::p", False),
    ("cargo-q", "cargo test", (3, 1, 1), {"tests::bad"}, None, True),
    ("nextest", "cargo nextest", (3, 1, 1), {"rs tests::bad"}, "rs::it it", True),
    ("surefire", "surefire", (1, 2, 1), {"a.ATest.bad", "a.ATest.err"}, None, True),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "runner", "counts", "failing", "passing", "complete"), RUNS)
def test_real_runs(name, runner, counts, failing, passing, complete, newline):
    results = read_results(output(name).replace("\n", newline))
    assert results.runner == runner
    assert (results.passed, results.failed, results.skipped) == counts
    assert results.failing == failing
    assert passing is None or results.outcomes[passing] == "passed"
    assert results.complete == complete
    assert cannot_start(1, output(name)) is None


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("pytest-v", {f"test_a.py::{name}" for name in ("test_s", "test_x", "T::test_w")}),
        ("pytest-xdist", {f"test_a.py::{name}" for name in ("test_s", "test_x", "T::test_w")}),
        ("unittest", {"test_a.T.test_w"}),
        ("node-tap", {"grp > sk", "td"}),
        ("node-spec", {"grp > sk", "td"}),
        ("jest", {"j.test.js › grp › sk", "j.test.js › td"}),
        ("vitest", {"v.spec.mjs > grp > sk", "v.spec.mjs > td"}),
        ("mocha", {"grp > sk"}),
        ("go-v", {"ex/a.TestS"}),
        ("cargo", {"tests::ig"}),
    ],
)
def test_every_named_test_has_its_outcome(name, skipped):
    results = read_results(output(name))
    assert {test for test, outcome in results.outcomes.items() if outcome == "skipped"} == skipped


def test_a_name_that_passed_and_failed_is_failed():
    results = read_results("a.py::t FAILED\na.py::t PASSED\n1 failed, 1 passed in 0.1s")
    assert results.outcomes == {"a.py::t": "failed"}


SUREFIRE = """\
[ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 1, Time elapsed: 0.1 s <<< FAILURE! -- in a.T
[ERROR] a.T.bad -- Time elapsed: 0.01 s <<< FAILURE!
[ERROR] err(a.T)  Time elapsed: 0 s  <<< ERROR!
[ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 1
"""
GRADLE = "> Task :test FAILED\n\nT > bad() FAILED\n\n4 tests completed, 1 failed, 1 skipped\n"
CARGO = "running {0} tests\ntest result: ok. {0} passed; 0 failed; 0 ignored; 0 measured\n"


@pytest.mark.parametrize(
    ("text", "counts", "failing"),
    [
        (SUREFIRE, (1, 2, 1), {"a.T.bad", "err(a.T)"}),
        (GRADLE, (2, 1, 1), {"T > bad()"}),
        ("> Task :test\nBUILD SUCCESSFUL in 1s", (1, 0, 0), set()),
        ("> Task :test NO-SOURCE", (0, 0, 0), set()),
        ("[INFO] Tests are skipped.", (0, 0, 0), set()),
        ("no tests ran in 0.01s", (0, 0, 0), set()),
        ("10 deselected in 0.02s", (0, 0, 10), set()),
        ("2 passed in 0.1s\n3 passed, 1 warning in 61.00s (0:01:01)", (5, 0, 0), set()),
        ("Ran 0 tests in 0.000s\n\nOK", (0, 0, 0), set()),
        ("No tests found, exiting with code 0", (0, 0, 0), set()),
        ("?   \tex/b\t[no test files]\nok  \tex/c\t(cached)", (1, 0, 0), set()),
        ("?   \tex/b\t[no test files]\nok  \tex/c\t0.1s [no tests to run]", (0, 0, 0), set()),
        (CARGO.format(2) + CARGO.format(0), (2, 0, 0), set()),
    ],
)
def test_summaries(text, counts, failing):
    results = read_results(text)
    assert (results.passed, results.failed, results.skipped) == counts
    assert results.failing == failing
    assert results.complete


def test_several_runners_add_up():
    results = read_results(output("pytest-q") + output("mocha"))
    assert (results.runner, results.failing) == ("pytest+mocha", PYTEST | SUBTEST | NESTED)


def test_other_programs_are_not_recognised():
    assert read_results("All checks passed!\nok\nOK\nFound 2 errors in 1 file", [b"<a"]) is None


def test_reports_are_used_only_if_they_cover_the_run():
    report = b"""<testsuite><testcase classname="a" name="ok"/>
        <testcase classname="a" name="bad"><failure/></testcase>
        <testcase name="off"><skipped/></testcase></testsuite>"""
    results = read_results("1 failed, 1 passed in 0.1s", [report])
    assert (results.failing, results.skipped) == ({"a.bad"}, 1)
    assert results.outcomes == {"a.ok": "passed", "a.bad": "failed", "off": "skipped"}
    assert results.complete
    assert read_results(output("mocha"), [report]).failing == NESTED


@pytest.mark.parametrize("unit", [" ", "1", "_ ", "a::", "\x1b[", "[", "1 passed, ", "▶ a\n "])
def test_hostile_text(unit):
    text = unit * (2**20 // len(unit))
    assert read_results(text) is None
    assert len(failure_excerpt(text)) <= 4000


@pytest.mark.parametrize(
    ("name", "quoted"),
    [
        ("pytest-q", ["E       assert (1 + 1) == 3", "5 failed, 4 passed"]),
        ("node-tap", ["error: '1 == 2'", "# fail 2"]),
        ("jest", ["● grp › bad", "Tests:  "]),
        ("cargo", ["left: 1", "test result: FAILED"]),
    ],
)
def test_the_telling_part_is_the_first_failure_and_the_summary(name, quoted):
    part = failure_excerpt("warming up\n" * 900 + output(name), 1500)
    assert len(part) <= 1500
    assert "warming up" not in part
    assert all(text in part for text in [*quoted, "lines cut]"])


def test_an_unknown_program_is_quoted_by_head_and_tail():
    part = failure_excerpt("\n".join(f"step {n}" for n in range(9000)), 300)
    assert part.startswith("step 0\n")
    assert part.endswith("step 8999")
    assert failure_excerpt("\x1b[31mshort\x1b[0m\r\n") == "short"
