"""Reviews a change with the proof on, and small projects in each language to try that on."""

# ruff: noqa: E501

from tests.support.verifying import IGNORED
from tests.support.world import Repo

TIME_FOR_HINTS = "sleep 5"
"""A check for tests of hints, which get time in proportion to what the checks took."""


def prove(client, folder, base, change, check, more_checks=(), **params):
    """Returns the review of a change, whose checks have to pass."""
    repo = Repo(folder / "repo", IGNORED | base)
    repo.write(change)
    started = client.call("review/verify", cwd=repo, checks=[check, *more_checks], **params)
    review = client.call("review/wait", reviewId=started["id"], waitMs=170_000)
    assert review.get("verdict") == "pass", review
    return review


def unrun_lines(review):
    ranges = review["proof"]["unrun"]
    return [line for each in ranges for line in range(each["line"], each["endLine"] + 1)]


class Project:
    """One function with a test, and the ways in which a second one is delivered."""

    def __init__(self, check, source, test, others=None, **texts):
        self.check, self.source, self.test, self.others = check, source, test, others or {}
        self.texts = texts

    def files(self, code, *tests):
        """Returns the files with the functions and tests of these names."""
        join = lambda names: "".join(self.texts[name] for name in names)  # noqa: E731
        source = self.texts.get("module", "@").replace("@", join(code.split()))
        suite = self.texts["suite"].replace("@", join(tests))
        if self.source == self.test:
            return self.others | {self.source: source + suite}
        return self.others | {self.source: source, self.test: suite}

    def deliver(self, client, folder, delivery, **params):
        base, change, _ = DELIVERIES[delivery]
        return prove(client, folder, self.files(*base), self.files(*change), self.check, **params)


GREEN = ("total", "percent")
DELIVERIES = {
    "mended": (("wrong", "percent"), GREEN, "proven"),
    "feature": (GREEN, ("total refund", "percent", "exact"), "proven"),
    "weak test": (GREEN, ("total refund", "percent", "weak"), "exercised"),
    "no test": (GREEN, ("total refund", "percent"), "unexercised"),
    "refactor": (GREEN, ("tidied", "percent"), "exercised"),
}

_PYTHON = {
    "wrong": "def total(price, off):\n    return price - off\n",
    "total": "def total(price, off):\n    return price * (100 - off) / 100\n",
    "tidied": "def total(price, off):\n    share = 100 - off\n    return price * share / 100\n",
    "refund": (
        "def refund(paid):\n    if paid < 0:\n        raise ValueError(paid)\n    return -paid\n"
    ),
}
PYTEST = Project(
    "python -m pytest -q",
    "shop.py",
    "test_shop.py",
    **_PYTHON,
    suite="import shop\n@",
    percent="def test_percent():\n    assert shop.total(200, 10) == 180\n",
    exact="def test_refund():\n    assert shop.refund(30) == -30\n",
    weak="def test_refund():\n    assert shop.refund(30) is not None\n",
)
UNITTEST = Project(
    "python -m unittest -q",
    "shop.py",
    "test_shop.py",
    **_PYTHON,
    suite="import unittest\nfrom shop import *\nclass T(unittest.TestCase):\n@",
    percent="    def test_percent(self):\n        self.assertEqual(total(200, 10), 180)\n",
    exact="    def test_refund(self):\n        self.assertEqual(refund(30), -30)\n",
    weak="    def test_refund(self):\n        self.assertIsInstance(refund(30), int)\n",
)


def javascript(check, header, equal, suffix="js", others=None):
    is_common = "require" in header
    define = "exports.{} = " if is_common else "export const {} = "
    total, refund = define.format("total"), define.format("refund")
    return Project(
        check,
        f"shop.{suffix}",
        f"test/shop.test.{suffix}",
        others,
        wrong=f"{total}(price, off) => price - off;\n",
        total=f"{total}(price, off) => (price * (100 - off)) / 100;\n",
        tidied=f"{total}(price, off) => {{\n  const share = 100 - off\n  return price * share / 100\n}}\n",
        refund=f"{refund}(paid) => {{\n  if (paid < 0) throw new Error('no');\n  return -paid;\n}};\n",
        suite=f"{header}\n@",
        percent=f"it('takes a percentage', () => {{\n  {equal % ('shop.total(200, 10)', 180)};\n}});\n",
        exact=f"it('refunds', () => {{\n  {equal % ('shop.refund(30)', -30)};\n}});\n",
        weak=(
            f"it('refunds', () => {{\n  {equal % ('typeof shop.refund', repr('function'))};\n"
            f"  {equal % ('typeof shop.refund(30)', repr('number'))};\n}});\n"
        ),
    )


NODE = javascript(
    "node --test",
    "import { it } from 'node:test';\nimport assert from 'node:assert';\n"
    "import * as shop from '../shop.mjs';",
    "assert.strictEqual(%s, %s)",
    "mjs",
)
GO = Project(
    "go test ./...",
    "shop/shop.go",
    "shop/shop_test.go",
    {"go.mod": "module example.invalid/shop\n\ngo 1.16\n"},
    module="package shop\n\n@",
    wrong="func Total(price, off int) int {\n\treturn price - off\n}\n",
    total="func Total(price, off int) int {\n\treturn price * (100 - off) / 100\n}\n",
    tidied="func Total(price, off int) int {\n\tshare := 100 - off\n\treturn price * share / 100\n}\n",
    refund='func Refund(paid int) int {\n\tif paid < 0 {\n\t\tpanic("no")\n\t}\n\treturn -paid\n}\n',
    suite='package shop\n\nimport "testing"\n\n@',
    percent='func TestPercent(t *testing.T) {\n\tif Total(200, 10) != 180 {\n\t\tt.Error("no")\n\t}\n}\n',
    exact='func TestRefund(t *testing.T) {\n\tif Refund(30) != -30 {\n\t\tt.Error("no")\n\t}\n}\n',
    weak='func TestRefund(t *testing.T) {\n\tif Refund(30) == 0 {\n\t\tt.Error("no")\n\t}\n}\n',
)
RUST = Project(
    "cargo test --offline --lib",
    "src/lib.rs",
    "src/lib.rs",
    {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'},
    wrong="pub fn total(price: i32, off: i32) -> i32 {\n    price - off\n}\n",
    total="pub fn total(price: i32, off: i32) -> i32 {\n    price * (100 - off) / 100\n}\n",
    tidied="pub fn total(p: i32, off: i32) -> i32 {\n    let n = 100 - off;\n    p * n / 100\n}\n",
    refund='pub fn refund(paid: i32) -> i32 {\n    if paid < 0 {\n        panic!("no");\n    }\n    -paid\n}\n',
    suite="#[cfg(test)]\nmod tests {\n    use super::*;\n@}\n",
    percent="    #[test]\n    fn percent() {\n        assert_eq!(total(200, 10), 180);\n    }\n",
    exact="    #[test]\n    fn refunds() {\n        assert_eq!(refund(30), -30);\n    }\n",
    weak="    #[test]\n    fn refunds() {\n        assert!(refund(30) != 0);\n    }\n",
)
JAVA = Project(
    "javac -d target *.java && java -ea -cp target ShopTest",
    "Shop.java",
    "ShopTest.java",
    module="class Shop {\n@}\n",
    total="static int total(int price, int off) {\n  return price * (100 - off) / 100;\n}\n",
    refund="static int refund(int paid) {\n  if (paid < 0)\n    throw new Error();\n  return -paid;\n}\n",
    suite="class ShopTest {\n  public static void main(String[] arguments) {\n@  }\n}\n",
    percent="assert Shop.total(200, 10) == 180;\n",
    weak="Shop.refund(30);\n",
)
