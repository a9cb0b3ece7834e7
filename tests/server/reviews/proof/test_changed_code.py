"""Which statements count as changed, which get a mutant, and that probed code still works."""

import ast
import textwrap
from pathlib import Path

import pytest

from waypost_server.reviews.integrity import FileChange, role
from waypost_server.reviews.proof.changed_code import read_changed_code

TOTAL = "def total(rows):\n    n = 0\n    for row in rows:\n        n += row\n    return n\n"


def changed(path, before, after, old_path=None):
    old, new = (
        None if text is None else textwrap.dedent(text).encode() for text in (before, after)
    )
    return read_changed_code([FileChange(path, old_path, old, new)], {path: role(path, ())})


def lines(*change):
    return [statement.line for statement in changed(*change).statements]


STATEMENTS = {
    "a comment": ("a.py", TOTAL, f"# sums\n{TOTAL}", []),
    "a docstring": ("a.py", TOTAL, TOTAL.replace(":\n", ':\n    """Sums."""\n', 1), []),
    "layout": ("a.py", TOTAL, TOTAL.replace("n = 0", "n=0").replace("\n", "\r\n"), []),
    "a byte order mark": ("a.py", TOTAL, "\ufeff" + TOTAL.replace("= 0", "= 1"), [2]),
    "space in a string": ("a.py", "def f():\n  return 'a'", "def f():\n  return 'a '", [2]),
    "indentation": ("a.py", TOTAL, TOTAL.replace("    return", "        return"), [5]),
    "a new function": ("a.py", TOTAL, f"{TOTAL}def f(n):\n    return n\n", [7]),
    "with its import and constant": (
        "a.py",
        "__all__ = []\n",
        "import os\n__all__ = ['f']\nRATE = 2\ndef f(n):\n    return RATE * n\n",
        [5],
    ),
    "a constant alone": ("a.py", TOTAL, f"RATE = 2\n{TOTAL}", [1]),
    "a constant's value": ("a.py", "A = 1\n", "A = 2\ndef f():\n  g()\n", [1, 3]),
    "a default value": ("a.py", TOTAL, TOTAL.replace("(rows)", "(rows=())"), [2]),
    "a removed statement": ("a.py", TOTAL, TOTAL.replace("    n = 0\n", ""), [2]),
    "a removed function": ("a.py", f"{TOTAL}def f():\n    pass\n", TOTAL, [0]),
    "a new branch": (
        "a.py",
        "def f(a):\n  if a:\n    g()\n",
        "def f(a):\n  if a:\n    g()\n  else:\n    h()\n",
        [5],
    ),
    "a move to another branch": (
        "a.py",
        "def f(a):\n  if a:\n    g()\n    h()\n",
        "def f(a):\n  if a:\n    g()\n  else:\n    h()\n",
        [5],
    ),
    "a removal beside a new statement": (
        "a.py",
        TOTAL,
        TOTAL.replace("    n = 0\n", "") + "def f():\n  g()\n",
        [6],
    ),
    "a registration": ("a.py", "ALL = []\n", "def f():\n  g()\nALL = [f]\n", [2]),
    "an export": ("a.js", "function f() {}\n", "export function f() {}\n", [0]),
    "a Go constant": (
        "a.go",
        "package a\nconst N = 1\n",
        "package a\nconst N = 2\nfunc F() {\n\tG()\n}\n",
        [2, 4],
    ),
    "an exported arrow": (
        "a.js",
        "const f = () => 1;\nmodule.exports = { f };\n",
        "const f = () => 1;\nconst g = (n) =>\n  n;\nmodule.exports = { f, g };\n",
        [3],
    ),
    "a method of an object": (
        "a.js",
        "use({\n  f() { a(); },\n});\n",
        "use({\n  f() { a(); },\n  g() {\n    b();\n  },\n});\n",
        [4],
    ),
    "a route": ("a.js", "", "app.get('/', () => {\n  go();\n});\n", [2]),
    "types": ("a.ts", "", "export interface A { b: 1 }\nexport type B = A;\n", []),
    "a Go method": (
        "a.go",
        "package a\n",
        "package a\ntype R int\nfunc (r R) F() R {\n\treturn r\n}\n",
        [4],
    ),
    "Rust's inline tests": (
        "src/lib.rs",
        "fn f() {}\n",
        "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { f(); }\n}\n",
        [],
    ),
    "a Java method": (
        "A.java",
        "class A {}\n",
        "class A {\n  int n;\n  int f() {\n    return n;\n  }\n}\n",
        [4],
    ),
}


@pytest.mark.parametrize(("path", "before", "after", "found"), STATEMENTS.values(), ids=STATEMENTS)
def test_the_changed_statements_are_found(path, before, after, found):
    assert lines(path, before, after) == found


@pytest.mark.parametrize("path", ["a.rb", "a.c", "a.scala", "bin/tool"])
def test_code_in_another_language_is_not_taken_for_no_code(path):
    assert changed(path, None, "#!/bin/x\ncode\n").unmeasured == [path]


@pytest.mark.parametrize("path", [".husky/pre-commit", ".github/setup.sh"])
def test_a_script_in_a_tools_folder_is_no_code(path):
    assert not changed(path, None, "#!/bin/sh\ncode\n").has_code


def mutated(code, before=None):
    return [each.line for each in changed("a.py", before, code).statements if each.mutation]


UNMUTATED = {
    "logging": "def f(a):\n    logger.info(a)\n    if a:\n        print(a)\n",
    "an error": "def f(a):\n    raise ValueError(a)\n",
    "a loop's head": "def f(a):\n    while a:\n        pass\n",
    "deleting": "def f(a):\n    path = a + 'x'\n    shutil.rmtree(path)\n",
    "deleting by an import": "from os import remove\ndef f(a):\n    b = a + 'x'\n    remove(b)\n",
    "spawning": "def f(a):\n    return subprocess.run([a + 'x'])\n",
    "sending": "def f(a):\n    if a:\n        requests.post(a)\n",
    "its caller": "def f(a):\n    os.unlink(a)\ndef g(a):\n    f(a + 'x')\n",
    "its constant": "FOLDER = 'x'\ndef f():\n    shutil.rmtree(FOLDER)\n",
    "a stub": "def f(rows):\n    return {'count': 0}\n",
    "a stub that logs": "def f(order):\n    print(order)\n    return 5\n",
    "a sign of success": "def f():\n    return {'ok': True}\n",
    "a request": "def f(a):\n    if a:\n        client.delete(a)\n",
    "an empty stub": "def f(self):\n    return False\n",
}


@pytest.mark.parametrize("code", UNMUTATED.values(), ids=UNMUTATED)
def test_some_code_is_never_mutated(code):
    assert mutated(code) == []


def test_a_line_has_at_most_one_mutant():
    assert mutated("def f(a):\n    b = a + 1; c = b * 2\n    a.remove(c)\n    return c\n") == [
        2,
        3,
        4,
    ]


def test_a_function_that_was_only_renamed_has_no_mutants():
    assert mutated(TOTAL.replace("total", "sum_of"), before=TOTAL) == []


def test_a_function_that_ignores_its_new_parameter_has_no_mutants():
    changed_total = TOTAL.replace("(rows)", "(rows, unit='kg')").replace("n = 0", "n = 0.0")
    assert mutated(changed_total, before=TOTAL) == []


@pytest.mark.parametrize(
    "code",
    [
        "def sender(address):\n    return address[:3]\n",
        "@app.post('/')\ndef f(a):\n    return a\n",
        "def version():\n    return '1.2'\n",
    ],
)
def test_code_that_only_looks_so_is_mutated(code):
    assert len(mutated(code)) == 1


def test_code_beside_side_effects_is_marked():
    code = changed("a.py", None, "def f(a):\n    return a + 1\ndef g(a):\n    os.unlink(f(a))\n")
    assert [each.beside_effects for each in code.statements if each.mutation] == [True]


def test_probes_and_mutants_compile_and_keep_the_lines_of_real_code(tmp_path):
    for file in sorted(Path(ast.__file__).parent.glob("json/*.py")):
        text = file.read_text()
        code = changed("a.py", None, text)
        assert code.sources["a.py"].content(tmp_path, in_place=True).count(b"\n") == text.count(
            "\n"
        )
        versions = [code.sources["a.py"].content(tmp_path)]
        mutations = [each.mutation for each in code.statements if each.mutation]
        versions += [each.content(textwrap.dedent(text).encode(), tmp_path) for each in mutations]
        for version in versions[::5]:
            assert ast.get_docstring(ast.parse(version)) == ast.get_docstring(ast.parse(text))
