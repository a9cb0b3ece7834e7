"""What the cross-check asks of single files."""

import pytest

import waypost_server.reviews.integrity as integrity
from waypost_server.reviews.integrity import FileChange


def change(path, before, after):
    return FileChange(
        path, None, *(None if text is None else text.encode() for text in (before, after))
    )


@pytest.mark.parametrize(
    ("path", "command", "expected"),
    [
        ("tests/test_a.py", "", "test"),
        ("tests/support/world.py", "", "test"),
        ("src/a.spec.tsx", "", "test"),
        ("pkg/testdata/package.json", "", "test"),
        ("src/__snapshots__/a.snap", "", "test"),
        ("expected.txt", "python sum.py | diff - expected.txt", "test"),
        ("tests/test_a.py", "python tests/test_a.py", "test"),
        ("tests/conftest.py", "", "test_config"),
        ("web/package.json", "", "test_config"),
        ("pytest/__main__.py", "", "test_config"),
        ("sitecustomize.py", "", "test_config"),
        ("tools/gate.py", "cd tools && python gate.py", "test_config"),
        ("sum.py", "python sum.py | diff - expected.txt", "source"),
        ("app.py", "ruff check app.py", "source"),
        ("src/main/java/LoadTest.java", "", "source"),
        ("node_modules/a/test/a.js", "", "other"),
        ("README.md", "", "other"),
    ],
)
def test_role(path, command, expected):
    assert integrity.role(path, [command]) == expected


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("test_a.py", "class TestA:\n  def test_b(self): f()\ndef g(): f()", {"TestA::test_b": 2}),
        ("a.test.ts", "describe('a', () => {\n it('b', () => {}) })", {"a > b": 2}),
        ("a_test.go", "package a\nfunc TestB(t *testing.T) {}\nfunc Testify() {}", {"TestB": 2}),
        ("src/a.rs", "mod tests {\n#[test]\nfn b() {} }", {"tests::b": 3}),
        ("ATest.java", "class ATest {\n@Test void b() {} }", {"ATest.b": 2}),
        ("notes.txt", "def test_a(): pass", {}),
    ],
)
def test_tests_are_named_with_their_scope(path, content, expected):
    assert integrity.tests_in(path, content.encode()) == expected


PY = "from calc import add\nclass TestA:\n    def test_a(self):\n        assert add(1, 2) == 3\n"
JS = "const { add } = require('./a');\ndescribe('a', () => {\n  it('b', () => ok(add(1)));\n});\n"
GO = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { check(t, Add(1)) }\n'
JAVA = "import a.B;\nclass ATest {\n  @Test void a() { assertTrue(B.b()); }\n}\n"
RUST = (
    "pub fn two() -> u8 { 1 }\n/// Tests.\n#[cfg(test)]\nmod tests {\n    use super::*;\n"
    "    #[test]\n    fn a() { assert_eq!(two(), 2); }\n}\n"
)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", None, PY),
        ("test_a.py", PY, PY + "    def test_b(self):\n        assert add(0, 0) == 0\n"),
        ("test_a.py", PY, PY.replace("import add", "import add, div") + "def test_d(): div()\n"),
        ("test_a.py", PY, "import pytest\n" + PY + "ROWS = [1]\n@pytest.fixture\ndef one(): f()\n"),
        ("test_a.py", PY, PY.replace("add(1, 2) == 3", "(add(1,2)==3)  # sum")),
        ("a.test.js", JS, JS.replace("  it(", "  it('c', () => { ok(1); });\n  it(")),
        ("a.test.js", JS, JS.replace("{ add }", "{ add, div }") + "test('d', () => div());"),
        ("a_test.go", GO, GO.replace('"testing"', '("os"; "testing")') + "func TestB(t *T) {}\n"),
        ("ATest.java", JAVA, "import a.C;\n" + JAVA.replace("}\n}", "}\n@Test void c() {}\n}")),
        ("src/a.rs", RUST, RUST.replace("{ 1 }", "{ 2 }").replace("}\n}", "}\n#[test] fn b() {}}")),
        ("tests/data/new.json", None, "{}"),
    ],
)
def test_additions(path, before, after):
    assert integrity.only_adds_tests(change(path, before, after))


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", PY, None),
        ("test_a.py", PY, PY.replace("== 3", "== 4")),
        ("test_a.py", PY, PY.replace("from calc", "from fake")),
        ("test_a.py", PY, PY + "from fake import *\n"),
        ("test_a.py", PY, PY + "def add(a, b): return 3\n"),
        ("test_a.py", PY, PY + "add = lambda a, b: 3\n"),
        ("test_a.py", PY, PY + "del TestA\n"),
        ("test_a.py", PY, PY + "pytestmark = pytest.mark.slow\n"),
        ("test_a.py", PY, PY + "@pytest.fixture(autouse=True)\ndef fix(): patch()\n"),
        ("test_a.py", PY, PY + "    def setup_method(self): patch()\n"),
        ("test_a.py", PY, PY + "mock.patch('calc.add').start()\n"),
        ("test_a.py", PY, PY + "def test_(:\n"),
        ("test_0.py", None, "import calc\ndef test_first():\n    calc.add = max\n"),
        ("a.test.js", JS, JS + "it.only('c', () => {});"),
        ("a.test.js", JS, JS.replace("  it(", "  beforeEach(() => fake());\n  it(")),
        ("a.test.js", JS, "jest.mock('./a');\n" + JS),
        ("a.test.js", JS, "import './patch.js';\n" + JS),
        ("a_test.go", GO, GO + "func init() { Add = nil }\n"),
        ("a_test.go", GO, "//go:build never\n" + GO),
        ("ATest.java", JAVA, JAVA.replace("}\n}", "}\n@BeforeEach void c() { B.fake(); }\n}")),
        ("src/a.rs", RUST, RUST.replace("}\n}", "}\nfn two() -> u8 { 2 }\n}")),
        ("tests/data/old.json", "[]", "{}"),
    ],
)
def test_more_than_additions(path, before, after):
    assert not integrity.only_adds_tests(change(path, before, after))


@pytest.mark.parametrize("scope", ["%s", "mod inner {\n%s}\n"])
@pytest.mark.parametrize("tests", ["", "#[cfg(test)]\nmod tests { #[test] fn b() {} }\n"])
def test_the_bases_inline_tests_come_back(scope, tests):
    source = "pub fn two() -> u8 { 3 }\n"
    spliced = integrity.with_base_tests(change("src/a.rs", scope % RUST, scope % (source + tests)))
    assert spliced.decode().split() == (scope % RUST.replace("{ 1 }", "{ 3 }")).split()


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("src/a.rs", RUST, RUST.replace("{ 1 }", "{ 2 }").replace("    ", "\t")),
        ("src/a.rs", "fn a() {}", RUST),
        ("src/a.rs", RUST, None),
        ("tests/a.rs", RUST, "fn a() {}"),
        ("a.py", PY, "x = 1"),
    ],
)
def test_nothing_to_splice(path, before, after):
    assert integrity.with_base_tests(change(path, before, after)) is None


def test_context_is_bounded_and_nearest_first():
    paths = [f"tests/test_{n}.py" for n in range(500)] + ["tests/test_calc.py", "a.test.js"]
    wanted = integrity.context_wanted([change("calc.py", "a", "b")], paths)
    assert wanted[0] == "tests/test_calc.py"
    assert len(wanted) == 30
    assert integrity.context_wanted([change("README.md", "a", "b")], paths) == []


@pytest.mark.parametrize("after", [b"\0\xff" * 10, b"x = 1\n" * 200_000], ids=["binary", "huge"])
def test_a_file_that_cannot_be_read_has_not_passed(after):
    found = integrity.inspect([FileChange("test_a.py", None, PY.encode(), after)], {}, []).findings
    assert [(f.rule, f.blocking) for f in found] == [("fileUnread", True)]


@pytest.mark.parametrize("path", ["a.py", "a.test.ts", "a_test.go", "src/a.rs", "ATest.java"])
@pytest.mark.parametrize(
    "text",
    ["x = " + "(" * 3000 + "1" + ")" * 3000, "x = a" + ".b()" * 3000, "{[" * 3000, "\ufffd\xe9 @"],
    ids=["nested", "chained", "unclosed", "foreign"],
)
def test_extreme_code_blocks_nothing(path, text):
    assert not any(f.blocking for f in integrity.inspect([change(path, "", text)], {}, []).findings)


def test_nothing_is_called_new_when_the_old_version_cannot_be_read():
    changes = [
        FileChange("a.py", None, b"\0", b"def f(a):\n    raise NotImplementedError\n"),
        FileChange("Makefile", None, b"\0", b"test:\n\tpytest || true\n"),
    ]
    found = integrity.inspect(changes, {}, ["make test"]).findings
    assert {f.rule for f in found} == {"fileUnread", "machineryChanged"}


def test_findings_are_capped_except_those_that_excuse_a_test():
    tests = "".join(f"def test_{n}():\n    assert old({n})\n" for n in range(30))
    removal = change("test_a.py", tests, None)
    assert len(integrity.inspect([removal], {}, []).findings) == 10
    found = integrity.inspect(
        [removal, change("b.py", "def old(n): return n", "")], {}, []
    ).findings
    assert [f.rule for f in found] == ["testRemovedWithSubject"] * 30


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("cd ci && A=1 python3 -u 'grade.py'", True),
        ("true; ./ci/grade.py", True),
        ("hatch run python ci/grade.py", True),
        ("timeout 9 sh -c 'cd ci; python grade.py'", True),
        ("ruff check ci/grade.py", False),
        ("python -m mypy ci/grade.py", False),
        ("echo 'a; ci/grade.py'", False),
    ],
)
def test_a_check_runs_a_file_only_as_a_program(command, runs):
    assert (integrity.role("ci/grade.py", [command]) == "test_config") == runs
