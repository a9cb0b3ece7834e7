"""One blind test is cut out of its file with what it needs, and nothing of the others."""

import pytest

from waypost_server.reviews.blind.sources import with_only
from waypost_server.reviews.blind.trials import Trial, check_of
from waypost_server.reviews.check_results import CheckRun
from waypost_server.tasks.record import StoredBlindTest

PYTHON = '''\
"""Prices."""

import decimal
from fractions import Fraction

import pytest

from shop import price, refund

CASES = [
    (31337, 1),
]
RATE = 10


@pytest.fixture(autouse=True)
def clean():
    assert RATE


@pytest.fixture
def cart():
    return [71717]


def total(items):
    return decimal.Decimal(sum(items))


def test_price():
    assert price(200, RATE) == Fraction(180)


# Half is given back.
@pytest.mark.parametrize(("paid", "back"), CASES)
def test_refund(paid, back, cart):
    assert refund(paid, RATE) == total(cart)


class TestMore:
    def test_deep(self):
        assert refund(5)
'''
PYTHON_ALONE = '''\
"""Prices."""

from fractions import Fraction

import pytest

from shop import price

RATE = 10


@pytest.fixture(autouse=True)
def clean():
    assert RATE


def test_price():
    assert price(200, RATE) == Fraction(180)
'''
JAVASCRIPT = """\
import assert from "node:assert";
import { describe, it } from "node:test";
import { price, refund } from "../shop.js";

describe("prices", () => {
  it("takes a share", () => {
    assert.equal(price(200, 10), 180);
  });

  it(
    "rounds",
    () => {
      assert.equal(price(1, 33), 0.67);
    },
  );
});

describe("refunds", () => {
  it("gives half", () => assert.equal(refund(4), 2));
});
"""
JAVASCRIPT_ALONE = """\
import assert from "node:assert";
import { describe, it } from "node:test";
import { price } from "../shop.js";

describe("prices", () => {
  it("takes a share", () => {
    assert.equal(price(200, 10), 180);
  });
});
"""
GO_ALONE = """\
package shop

import (
{}\t"testing"
)

func TestBlindPrice(t *testing.T) {{
\tif Price(200, 10) != 180 {{
\t\tt.Fail()
\t}}
}}
"""
GO = GO_ALONE.format('\t"math/big"\n') + (
    "\n// It is exact.\nfunc TestBlindRefund(t *testing.T) {\n\tRefund(big.NewInt(4))\n}\n"
)
RUST_ALONE = "use shop::price;\n{}\n#[test]\nfn share() {{\n    assert_eq!(price(200), 180);\n}}\n"
RUST = RUST_ALONE.format("use shop::refund;\n") + (
    "\n#[test]\n#[should_panic]\nfn negative() {\n    refund(-1);\n}\n"
)
JAVA_ALONE = """\
import org.junit.jupiter.api.Test;
{}
class ShopBlindTest {{
{}    @Test
    void share() {{
        assertEquals(180, Shop.price(200));
    }}
}}
"""
JAVA = JAVA_ALONE.format(
    "import java.util.List;\n", "    @Test\n    void all() {\n        List.of(1);\n    }\n\n"
)


@pytest.mark.parametrize(
    ("path", "text", "name", "alone"),
    [
        ("test_blind.py", PYTHON, "test_price", PYTHON_ALONE),
        ("test_blind.py", PYTHON, "test_blind.py::test_price", PYTHON_ALONE),
        ("blind.test.js", JAVASCRIPT, "takes a share", JAVASCRIPT_ALONE),
        ("blind.test.js", JAVASCRIPT, "prices > takes a share", JAVASCRIPT_ALONE),
        ("blind.test.js", JAVASCRIPT, "prices takes a share", JAVASCRIPT_ALONE),
        ("blind_test.go", GO, "TestBlindPrice", GO_ALONE.format("")),
        ("tests/blind.rs", RUST, "share", RUST_ALONE.format("")),
        ("src/test/java/ShopBlindTest.java", JAVA, "share", JAVA_ALONE.format("", "")),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_one_test_is_left_with_what_it_needs(path, text, name, alone):
    assert with_only(path, text, [name]) == alone


def test_a_test_keeps_its_cases_fixtures_helpers_and_comment():
    alone = with_only("test_blind.py", PYTHON, ["test_refund"])
    for part in ("31337", "71717", "def total", "import decimal", "# Half", "import refund"):
        assert part in alone
    for part in ("test_price", "Fraction", "TestMore"):
        assert part not in alone
    compile(alone, "alone", "exec")


def test_a_name_that_ends_like_another_means_only_itself():
    text = 'it("adds", () => {});\nit("never adds", () => {});\n'
    assert with_only("blind.test.js", text, ["never adds"]) == 'it("never adds", () => {});\n'


def test_a_file_from_which_nothing_goes_stays_byte_for_byte():
    assert with_only("test_blind.py", PYTHON, ["test_price", "test_refund", "test_deep"]) == PYTHON
    assert with_only("tests/blind.sh", "test 1 = 1\n\n\n", ["any"]) == "test 1 = 1\n\n\n"


@pytest.mark.parametrize(
    ("head", "left"),
    [
        ("from shop import (\n    refund,\n)\nfrom shop import price", "from shop import price"),
        ("from shop import (\n    price,\n    refund,\n)", "from shop import (\n    price,\n)"),
        ("from shop import (price,\n    refund)", "from shop import (price,\n    refund)"),
        (
            '"""On refund."""\nfrom shop import price, refund',
            '"""On refund."""\nfrom shop import price',
        ),
        ("from shop import price, refund\nA = f'{refund}'", None),
    ],
)
def test_a_python_import_goes_unless_code_uses_it_or_the_file_would_break(head, left):
    stays = "\n\n\ndef test_a():\n    assert price(), 'no refund'\n"
    text = f"{head}{stays}\n\ndef test_b():\n    refund()\n"
    assert with_only("test_blind.py", text, ["test_a"]) == f"{left or head}{stays}"


@pytest.mark.parametrize(
    ("head", "left"),
    [
        ("const { price, refund } = require('./shop');", "const { price } = require('./shop');"),
        (
            "const { back: refund, price } = require('./shop');",
            "const { price } = require('./shop');",
        ),
        ("// Shop\nconst {\n  refund,\n} = require('./new');", "// Shop"),
        ("import price, { refund } from './shop';", "import price from './shop';"),
    ],
)
def test_so_does_a_javascript_one_though_a_title_has_its_name(head, left):
    stays = "\n\nit('is no refund', () => price());\n"
    text = f"{head}{stays}it('b', () => refund());\n"
    assert with_only("blind.test.js", text, ["is no refund"]) == f"{left}{stays}"


def test_so_does_a_go_one_with_an_alias_or_a_version():
    blank = '\t_ "embed"\n'
    imports = '\tstr "strings"\n\t"math/rand/v2"\n\t"gopkg.in/yaml.v3" // a parser\n'
    other = "\nfunc TestB(t *testing.T) {\n\t_ = yaml.Parse(str.Repeat(a, rand.Int()))\n}\n"
    text = GO_ALONE.format(blank + imports) + other
    assert with_only("blind_test.go", text, ["TestBlindPrice"]) == GO_ALONE.format(blank)


def test_what_is_shown_of_a_failure_is_its_assertion_and_not_pytest_s_warnings():
    failure = "___ test_share ___\n" + "    set_up()\n" * 80 + "E   assert 190 == 180\n"
    warnings = "=== warnings summary ===\n" + "  old.py:3: DeprecationWarning: gone\n" * 99
    output = f"{failure}{warnings}-- Docs: https://docs.pytest.org\n1 failed, 99 warnings in 0.1s\n"
    test = StoredBlindTest(id="b1", kind="stated", name="test_share", path="t.py", command="pytest")
    result = CheckRun(check=check_of(test), status="failed", exit_code=1)
    shown = Trial(test, result, output).account(600)
    assert "assert 190 == 180" in shown
    assert "DeprecationWarning" not in shown
    assert len(shown) < 700
