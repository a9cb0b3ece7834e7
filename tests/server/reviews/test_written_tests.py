"""What a red step wrote, what later became of it, and why its tests may not load."""

import pytest

from waypost_server.reviews.red import load_errors
from waypost_server.reviews.red.written_tests import follow, written

OLD = "LIMIT = 5\n\ndef test_none():\n    assert total(5, 0) == 5\n"
FEE = "def test_fee():\n    assert fee('a', 100) == LIMIT\n"
GO = 'package a\nfunc TestFee(t *testing.T) {\n\tif Fee(%s) != 5 {\n\t\tt.Fatal("no")\n\t}\n}\n'
RUST = "const N: i32 = %s;\n#[cfg(test)]\nmod tests {\n#[test]\nfn fee() { assert_eq!(N, %s); }\n}"


def fates(path, before, red, now, accepted=None, **more):
    before, red, now, accepted = ({path: t.encode()} for t in (before, red, now, accepted or red))
    return [each.fate for each in follow(written(before, red), [accepted], now, **more)]


@pytest.mark.parametrize(
    ("now", "fate"),
    [
        (OLD + FEE + "def test_more():\n    assert fee('b', 1)\n", "kept"),
        (OLD + 'def test_fee():  # why\n  assert fee(\n    "a",\n    100,\n  ) == LIMIT\n', "kept"),
        ("\ufeff" + (OLD + FEE).replace("\n", "\r\n"), "kept"),
        (OLD.replace("(5, 0) == 5", "(6, 0) == 6") + FEE, "kept"),
        (OLD + FEE.replace("100", "10"), "edited"),
        (OLD.replace("LIMIT = 5", "LIMIT = 0") + FEE, "edited"),
        (OLD + FEE + "def test_fee():\n    pass\n", "edited"),
        (OLD + "@pytest.mark.xfail\n" + FEE, "skipped"),
        (OLD + "pytestmark = pytest.mark.skipif(os.name, reason='')\n" + FEE, "skipped"),
        (OLD + FEE.replace("test_fee", "test_charge"), "gone"),
        (OLD, "gone"),
    ],
)
def test_what_became_of_it(now, fate):
    assert fates("test_a.py", OLD, OLD + FEE, now) == [fate]


@pytest.mark.parametrize(
    ("path", "red", "kept", "edited"),
    [
        ("a_test.go", GO % 1, (GO % 1).replace("\t", "  "), GO % 2),
        ("src/lib.rs", RUST % (0, 5), RUST % (5, 5), RUST % (0, 0)),
        ("a.test.js", "it('a', () => f(1));", 'it("a", () => f(1))\n', "it('a', () => f(2));"),
        ("spec/a_spec.rb", "expect(a).to eq 1\n", "# a\n expect(a).to eq(1)", "expect(a).to eq 2"),
        ("testdata/a.golden", "5\n", "5\r\n6\r\n", "6\n"),
    ],
)
def test_other_languages_and_plain_files(path, red, kept, edited):
    assert set(fates(path, "", red, kept)) <= {"kept"}
    assert fates(path, "", red, edited) == ["edited"]


def test_what_a_person_accepted_is_what_has_to_stay():
    edited = OLD + FEE.replace("100", "10")
    assert fates("test_a.py", OLD, OLD + FEE, edited, accepted=edited) == ["kept"]
    assert fates("test_a.py", OLD, OLD + FEE, OLD + FEE, accepted=edited) == ["edited"]
    assert fates("test_a.py", OLD, OLD + FEE, OLD, accepted=OLD) == []


def test_in_a_conflict_only_the_test_itself_has_to_stay():
    now = OLD.replace("LIMIT = 5", "LIMIT = 6") + FEE
    assert fates("test_a.py", OLD, OLD + FEE, now, conflicts=["test_a.py"]) == ["kept"]


def test_a_skipped_test_and_a_namesake_are_not_the_steps():
    wrote = written({}, {"test_a.py": f"{FEE}@pytest.mark.skip\ndef test_b():\n    f()\n".encode()})
    assert [test.name for test in wrote.tests] == ["test_fee"]
    assert wrote.named_by("test_a.py::test_fee[1]")
    assert not wrote.named_by("test_b.py::test_fee")


def test_a_title_with_placeholders_names_its_cases_and_a_computed_one_is_not_demanded():
    text = b"test.each(rows)('halves %i', f => g()); test(row.name, () => g());"
    wrote = written({}, {"a.test.js": text})
    assert [test.name for test in wrote.named_by("a.test.js › halves 6")] == ["halves %i"]
    assert not wrote.named_by("a.test.js › doubles 6")
    assert [test.may_skip for test in wrote.tests] == [True, True]


@pytest.mark.parametrize(
    ("output", "lacks_a_name", "has_syntax_error"),
    [
        ("E   ImportError: cannot import name 'fee' from 'shop'", True, False),
        ("ImportError: Failed to import test module: test_a\nNameError: name 'x'", False, False),
        ("E   IndentationError: unexpected indent", False, True),
        ("# SyntaxError: The requested module 'a' does not provide an export named", True, False),
        ("# SyntaxError: Unexpected token ';'", False, True),
        ("./a_test.go:9:5: undefined: Fee", True, False),
        ("./a_test.go:9:5: declared and not used: x", False, False),
        ("error[E0425]: cannot find function `fee` in this scope", True, False),
        ("a.test.ts(1,10): error TS2305: Module './a' has no exported member 'fee'.", True, False),
    ],
)
def test_why_tests_do_not_load(output, lacks_a_name, has_syntax_error):
    assert load_errors.lacks_a_name(output) == lacks_a_name
    assert load_errors.has_syntax_error(output) == has_syntax_error
