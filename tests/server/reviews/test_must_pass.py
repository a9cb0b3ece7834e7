"""`--must-pass`: how names match, and what each runner has to show."""

import shutil
import subprocess

import pytest

from tests.support import shop as shop_files
from tests.support.verifying import review, review_change
from waypost import WaypostError
from waypost_server.reviews.forced_failures import with_forced_failures
from waypost_server.reviews.locate_tests import locations_in
from waypost_server.reviews.name_matching import Name, Typed

PYTEST = "tests/test_shop.py::TestCart::test_total[a b-2.5]"
UNITTEST = "tests.test_shop.Cart.test_total"
JEST = "src/cart.test.js › cart › adds 1.5 [twice]"
GO = "example.com/shop/cart.TestTotal/no_items/empty"


@pytest.mark.parametrize(
    ("typed", "printed", "match"),
    [
        *((name, name, "test") for name in (PYTEST, UNITTEST, JEST, GO, "cart::tests::total")),
        ("test_total", PYTEST, "test"),
        ("test_total[a b-2.5]", PYTEST, "test"),
        ("TestCart.test_total", PYTEST, "test"),
        ("./tests/test_shop.py::test_total", PYTEST, "test"),
        ("test_shop.py::TestCart", PYTEST, "group"),
        ("test_total[a b-2]", PYTEST, None),
        ("test_tot", PYTEST, None),
        ("total", PYTEST, None),
        ("my_test_total", PYTEST, None),
        ("shop.py::test_total", PYTEST, None),
        ("other/test_shop.py::test_total", PYTEST, None),
        ("TestOther::test_total", PYTEST, None),
        ("Cart.test_total", UNITTEST, "test"),
        ("tests/test_shop.py::Cart::test_total", UNITTEST, "test"),
        ("test_total (tests.test_shop.Cart.test_total)", UNITTEST, "test"),
        ("test_other.py::test_total", UNITTEST, None),
        ("test_shop", UNITTEST, None),
        ("adds 1.5 [twice]", JEST, "test"),
        ("cart adds 1.5 [twice]", JEST, "test"),
        ("cart.test.js > cart > adds 1.5 [twice]", JEST, "test"),
        ("cart", JEST, "group"),
        ("adds 1.5", JEST, None),
        ("never adds 1.5 [twice]", JEST, None),
        ("rounds to 1.5 cents", "rounds to 1.5 cents", "test"),
        ("TestTotal", GO, "test"),
        ("cart.TestTotal/no_items", GO, "test"),
        ("TestTotal/no items", GO, "test"),
        ("TestTotal/no", GO, None),
        ("TestTotal/other", GO, None),
        ("CartTest#total", "shop.CartTest.total()", "test"),
        ("tests::total", "cart::tests::total", "test"),
    ],
)
def test_a_name_matches_as_people_type_it(typed, printed, match):
    assert Typed.of(typed).match(Name.of(printed)) == match


SUITE = """\
import unittest


class Shared:
    def test_shared(self):
        self.assertEqual(1, 1)


class Cart(Shared, unittest.TestCase):
    def test_green(self): self.assertEqual(1, 1)

    def test_red(self):
        self.assertEqual(1, 2)

    @unittest.skip("later")
    def test_marked(self):
        self.assertEqual(1, 1)

    def test_leaves(self):
        if not hasattr(unittest, "database"):
            self.skipTest("no database")
"""
UNFOUND = "class TestFar:\n    def test_far(self):\n        assert 1\n"


def test_under_a_quiet_runner_only_a_test_that_ran_and_passed_counts(client, tmp_path):
    base = {"test_cart.py": SUITE, "far/test_far.py": UNFOUND}
    wrong = ["test_red", "test_marked", "test_leaves", "test_far", "test_gren"]
    found = review_change(
        client,
        tmp_path,
        base,
        {"notes.txt": "x"},
        "python -m unittest -q",
        tolerateFailing=True,
        mustPass=["test_green", "Cart.test_shared", *wrong],
    )
    assert (found.verdict, found.blocking) == ("revise", ["mustPass"] * len(wrong)), found
    for said in (
        "`test_red` must pass, and test_cart.Cart.test_red failed.",
        "`test_marked` must pass, and it is skipped",
        "`test_leaves` must pass, and it is skipped",
        "`test_far` must pass, and no check ran it",
        "no test of that name. The nearest is `test_cart.py::Cart::test_green`",
    ):
        assert said in found.said


def test_a_case_has_to_run_itself(client, tmp_path):
    suite = "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_n(n):\n    assert n\n"
    check = f"{shop_files.CHECK} --deselect 'test_n.py::test_n[2]'"
    names = ["test_n.py::test_n[1]", "test_n[2]"]
    found = review_change(client, tmp_path, {}, {"test_n.py": suite}, check, mustPass=names)
    assert found.blocking == ["mustPass"], found
    assert "`test_n[2]` must pass, and the checks run no such case" in found.said


def test_pytest_is_asked_about_a_test_that_no_file_declares(client, tmp_path):
    change = {"sums.py": 'def two():\n    """\n    >>> 1 + 1\n    2\n    """\n'}
    check = f"{shop_files.CHECK} --doctest-modules"
    found = review_change(client, tmp_path, {}, change, check, mustPass=["sums.two"])
    assert found.verdict == "pass", found


def test_the_named_test_going_green_is_accepted(world, shop):
    shop.write({"prices.py": shop_files.RIGHT})
    check = f"{shop_files.CHECK} -vv"
    ran = world.cli("verify", "--check", check, "--must-pass", "test_ten_percent", cwd=shop)
    assert ran.code == 0, ran
    assert "in a copy" not in ran.text


def test_a_check_that_runs_no_tests_passes_none(client, shop):
    assert review(client, shop, "true", mustPass=["test_none"]).blocking == ["mustPass"]


@pytest.mark.parametrize("terms", [{"mustPass": ["test_none"]}, {"require": "exercised"}])
def test_an_agent_sets_no_terms(world, shop, terms):
    with world.connect(role="agent") as agent:
        for method, more in (("review/verify", {}), ("task/create", {"objective": "x"})):
            with pytest.raises(WaypostError) as refused:
                agent.call(method, terms | more, cwd=shop)
            assert refused.value.reason == "forbidden"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_forced_failure_lands_in_each_form_of_javascript_test():
    suite = (
        b"test('a => b', () => (globalThis.x ?? 1));\n"
        b"test('(c) {', async function () { return 1 });\n"
        b"test('left alone', () => { return 1 });\n"
    )
    broken = with_forced_failures("a.test.js", suite, locations_in("a.test.js", suite)[:2])
    runner = (
        b"async function test(name, body) { try { await body() } catch { console.log(name) } }\n"
    )
    done = subprocess.run(["node"], input=runner + broken, capture_output=True, check=True)
    assert done.stdout.splitlines() == [b"a => b", b"(c) {"]
