"""Why a test failed, read from lines such as the runners print."""

import pytest

from waypost_server.reviews.proof.failures import is_by_assertion, is_by_behaviour

PYTEST = "____ test_a ____\nE   {}\n{}:3: Error\n"
JEST = "  ● test_a\n\n    {}\n\n    > 3 |   expect(shop.f()).toBe(1);\n"
# Each with whether it notices a mutant, and whether it shows what the old code did.
FAILURES = {
    "a wrong value": (PYTEST.format("assert 2 == 1", "test_shop.py"), True, True),
    "a text about time": (
        PYTEST.format("assert 'It timed out ' == ''", "test_shop.py"),
        True,
        True,
    ),
    "a crash in the code": (PYTEST.format("IndexError: no", "shop.py"), False, True),
    "a crash some frames down": (
        PYTEST.format("", "test_shop.py") + "_ _ _ _ _\nE   IndexError: no\nshop.py:9: IndexError",
        False,
        True,
    ),
    "a crash in the test": (
        PYTEST.format("TypeError: f() missing 1", "test_shop.py"),
        False,
        False,
    ),
    "a missing name": (
        PYTEST.format("NameError: name 'f' is not defined", "shop.py"),
        False,
        False,
    ),
    "no value": (PYTEST.format("assert None is not None", "test_shop.py"), False, False),
    "no field": (
        '✖ test_a\n  AssertionError: Expected "actual" to be strictly unequal to: undefined',
        False,
        False,
    ),
    "an unknown flag": (
        PYTEST.format("SystemExit: 2", "shop.py") + "error: unrecognized arguments: -x",
        False,
        False,
    ),
    "an assert in the code": (
        "____ test_a ____\nE   assert 0\nshop.py:3: AssertionError",
        False,
        True,
    ),
    "no error": (
        JEST.format("expect(received).toThrow()\nReceived function did not throw"),
        True,
        True,
    ),
    "any error": (JEST.format("expect(received).not.toThrow()"), False, True),
    "no function": (JEST.format("TypeError: shop.f is not a function"), False, False),
    "no such text": (JEST.format("TestingLibraryElementError: Unable to find"), True, True),
    "a panic": ("--- FAIL: test_a (0.00s)\npanic: no\n\t/x/shop.py:3 +0x1", False, True),
    "another test's crash": (
        PYTEST.format("assert 2 == 1", "test_shop.py") + "____ test_b ____\nE   KeyError: 1\n",
        True,
        True,
    ),
}


@pytest.mark.parametrize(("output", "notices", "shows"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_told_by_its_kind(output, notices, shows):
    assert is_by_assertion("test_a", output, ["shop.py"]) == notices
    assert is_by_behaviour("test_a", output, ["shop.py"], {"f"}) == shows
