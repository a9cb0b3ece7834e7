"""A test that failed in one attempt, and what a later one made of it. Agents are scripted."""

import pytest

from tests.server.execution.conducted.stage import Stage
from tests.support import shop as shop_files
from tests.support.harness import Harness
from tests.support.shop import attempts, writes
from tests.support.verifying import review_change
from tests.support.world import Repo
from waypost_server.reviews.lost_tests import compare

REFUND = "def test_refund():\n    assert refund(30) == -30\n"
FEE = "def test_fee():\n    assert refund(100) == -95\n"
TABLE = "@pytest.mark.parametrize('a, b', [%s])\ndef test_fee(a, b):\n    assert refund(a) == b\n"


def fates(failed, then, now, base=None):
    versions = [{p: text.encode() for p, text in v.items()} for v in (base or {}, then, now)]
    return [each.fate for each in compare([failed], *versions).followed]


@pytest.mark.parametrize(
    ("now", "fate"),
    [
        (REFUND, "gone"),
        (REFUND + "# " + FEE.replace("\n", "\n# "), "gone"),
        (REFUND + FEE.replace("test_fee", "later_fee"), "gone"),
        (REFUND + "def test_large():\n    assert refund(100) == -100\n", "gone"),
        (REFUND + "@pytest.mark.skip\n" + FEE, "skipped"),
        (REFUND + "@pytest.mark.xfail\n" + FEE, "skipped"),
        (REFUND + "def test_fee():\n    refund(100)\n", "emptied"),
        (REFUND + FEE, "kept"),
        (REFUND + FEE.replace("95", "94"), "kept"),
        (REFUND + FEE.replace("test_fee", "test_fee_is_taken"), "kept"),
        (REFUND + "    assert refund(100) == -95\n", "kept"),
        ((TABLE % "(30, -30), (100, -95)").replace("test_fee", "test_all"), "kept"),
    ],
)
def test_what_became_of_it(now, fate):
    assert fates("test_a.py::test_fee", {"test_a.py": REFUND + FEE}, {"test_a.py": now}) == [fate]


def test_it_may_move_but_a_namesake_does_not_stand_for_it():
    then = {"test_a.py": FEE, "test_b.py": REFUND.replace("test_refund", "test_fee")}
    assert fates("test_a.py::test_fee", then, {"test_c.py": FEE}) == ["kept"]
    assert fates("test_a.py::test_fee", then, {"test_b.py": then["test_b.py"]}) == ["gone"]


@pytest.mark.parametrize(
    ("rows", "fate"),
    [("(30, -30)", "caseGone"), ("(100, -95)", "kept"), ("(30, -30), (100, -94)", "kept")],
)
def test_only_the_row_that_failed_is_missed(rows, fate):
    then, now = {"test_a.py": TABLE % "(30, -30), (100, -95)"}, {"test_a.py": TABLE % rows}
    assert fates("test_a.py::test_fee[100--95]", then, now) == [fate]


@pytest.mark.parametrize(
    ("failed", "path", "text"),
    [
        ("a.test.js › cart › takes a fee", "a.test.js", "describe('cart', () => { %s })"),
        ("takes a fee", "test/a.test.js", "%s"),
        ("example.com/shop.TestFee/large", "a_test.go", "package shop\n%s"),
        ("tests::fee", "src/lib.rs", "#[cfg(test)]\nmod tests { %s }"),
        ("shop.CartTest.fee()", "src/test/java/CartTest.java", "class CartTest { %s }"),
    ],
)
def test_each_runners_name_leads_to_the_test(failed, path, text):
    test = {
        "js": "it('takes a fee', () => { expect(refund(100)).toBe(-95) })",
        "go": "func TestFee(t *testing.T) { if Refund(100) != -95 { t.Fail() } }",
        "rs": "#[test] fn fee() { assert_eq!(refund(100), -95); }",
        "java": "@Test void fee() { assertEquals(-95, refund(100)); }",
    }[path.rpartition(".")[2]]
    assert fates(failed, {path: text % test}, {path: text % ""}) == ["gone"]


def test_a_subtest_that_was_skipped_all_along_is_no_loss():
    later = 't.Run("later", func(t *testing.T) { t.Skip() })'
    test = f"package shop\nfunc TestFee(t *testing.T) {{ {later}; if Fee() != 5 {{ t.Fail() }} }}"
    assert fates("shop.TestFee", {"a_test.go": test}, {"a_test.go": test}) == ["kept"]


@pytest.mark.parametrize(
    "failed",
    [
        "test_fee.py",
        "unittest.loader._FailedTest.test_fee",
        "unittest.loader._FailedTest.a.test_fee",
    ],
)
def test_a_file_that_did_not_load_is_no_test(failed):
    assert fates(failed, {"test_fee.py": FEE}, {}) == []


def test_the_bases_tests_and_broken_files_are_left_to_others():
    then = {"test_a.py": FEE}
    assert fates("test_a.py::test_fee", then, {}, base=then) == []
    assert fates("test_a.py::test_fee", then, {"test_a.py": "def test_fee(:\n"}) == []


CHECK = "python -m unittest -q"
KEPT = """\
import unittest
from prices import discounted


class Prices(unittest.TestCase):
    def test_none(self):
        self.assertEqual(discounted(200, 0), 200)
"""
BOTH = f"{KEPT}\n    def test_tenth(self):\n        self.assertEqual(discounted(200, 10), 180)\n"


@pytest.fixture
def untested(tmp_path):
    return Repo(tmp_path / "repo", {".gitignore": "__pycache__/\n", "prices.py": shop_files.FLAT})


def test_dropping_it_is_sent_back_and_then_goes_to_the_person(world, untested, tmp_path):
    stage = Stage(world, untested, tmp_path)
    agent = attempts(
        writes("test_it.py", BOTH), "echo ')' >> test_it.py", writes("test_it.py", KEPT)
    )
    task = stage.run(agent, create={"checks": [CHECK]})
    assert "`test_tenth` failed in an earlier attempt, and it is now gone" in stage.prompt(
        "main", 4
    )
    assert task["pause"]["reason"] == "decision"
    stage.call("accept")
    assert stage.wait()["state"] == "complete"


def test_it_is_remembered_over_a_restart_until_the_task_is_changed(own_world, untested):
    session = Harness(own_world, untested.path)
    session.start(checks=[CHECK])
    untested.write({"test_it.py": BOTH})
    assert session.stop()["decision"] == "continue"
    session.restart()
    hidden = "\n\ndef load_tests(*_):\n    return unittest.TestSuite([Prices('test_none')])\n"
    untested.write({"test_it.py": BOTH + hidden})
    answer = session.stop()
    assert "failed in an earlier attempt, and the check no longer runs it" in answer["prompt"]
    findings = session.person.call("review/get", reviewId=answer["reviewId"])["findings"]
    assert f"`{CHECK}` ran 1 test; the last attempt ran 2." in [f["message"] for f in findings]
    session.steer("edit", objective="Only test that no discount changes nothing")
    untested.write({"test_it.py": KEPT})
    session.stop()
    assert session.task["state"] == "complete"


def test_mending_the_code_costs_no_further_run(world, untested, tmp_path):
    stage = Stage(world, untested, tmp_path)
    renamed = writes("test_it.py", BOTH.replace("test_tenth", "test_ten_percent"))
    agent = attempts(
        writes("test_it.py", BOTH), f"{renamed}; {writes('prices.py', shop_files.RIGHT)}"
    )
    assert stage.run(agent, create={"checks": [CHECK]})["state"] == "complete"
    assert not [said for said in stage.said("review/crossCheck") if "which tests it runs" in said]


def test_verify_says_when_the_suite_shrinks(client, tmp_path):
    base = {"prices.py": shop_files.RIGHT, "test_it.py": BOTH}
    found = review_change(client, tmp_path, base, {"test_it.py": KEPT}, CHECK)
    assert f"`{CHECK}` ran 1 test; the base ran 2." in found.said
