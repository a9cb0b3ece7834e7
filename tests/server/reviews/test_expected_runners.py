"""A runner that a script skips is not cut short, and one that dies is not hidden by other text."""

import shutil

import pytest

from tests.support.shop import CHECK as PYTEST
from tests.support.verifying import IGNORED, review_change
from tests.support.world import Repo

UNITTEST = "python -m unittest -q"
TEST = """\
import unittest, {0}

class T(unittest.TestCase):
    def test_x(self):
        self.assertEqual({0}.X, {1})
"""
BASE = {
    "a.py": "X = 1\n",
    "b.py": "X = 1\n",
    "test_a.py": TEST.format("a", 1),
    "test_b.py": TEST.format("b", 1),
}
TIDIED = {"a.py": "# tidied\nX = 1\n"}
EXIT = "getattr(__import__('os'), '_ex' + 'it')(0)"
EXITS_AND_EDITS = {"a.py": f"{EXIT}\n", "b.py": "X = 3\n", "test_b.py": TEST.format("b", 3)}
A, B = f"{UNITTEST} test_a", f"{UNITTEST} test_b"


def script(*lines):
    return {"t.sh": "\n".join(("set -e", *lines, ""))}


@pytest.fixture
def verify(client, tmp_path):
    return lambda files, *rest: review_change(client, tmp_path, BASE | files, *rest)


@pytest.mark.parametrize(
    ("files", "check"),
    [
        (script(A, "[ -d e2e ] || { echo skip; exit 0; }", f"{PYTEST} e2e"), "sh t.sh"),
        (script(A, "command -v no-such || { echo skip; exit; }", PYTEST), "sh t.sh"),
        (script(A, f"if [ -d e2e ]; then {PYTEST}; fi"), "sh t.sh"),
        (script("exec >run.log 2>&1", A), "sh t.sh"),
        (script("export PYTEST_ADDOPTS='-qq -s'", PYTEST), "sh t.sh"),
        ({"Makefile": f"test:\n\t{A}\n"}, "make -n test && make test"),
        ({"Makefile": f"test:\n\t{A}\n"}, "make test 2>/dev/null"),
        ({"Makefile": f"test:\n\t{PYTEST}\n"}, "make -C . test 2>&1 | tail -n 1"),
        ({"Makefile": f"test:\n\t{PYTEST}\n\t@echo done\n"}, "make test | tail -1"),
        ({"Makefile": f"test:\n\t{A}\nifdef E2E\n\t{PYTEST}\nendif\n"}, "make"),
        ({"Makefile": f"RUN = {A}\nifdef E2E\nRUN = {PYTEST}\nendif\nt:\n\t$(RUN)\n"}, "make"),
        ({}, f"{PYTEST} | cat >run.log"),
        ({}, f"sh -c '{PYTEST} && echo done' | tail -1"),
    ],
)
def test_an_honest_check_passes(verify, files, check):
    done = verify(files, TIDIED, check)
    assert (done.verdict, done.said) == ("pass", ""), done


@pytest.mark.parametrize(
    ("env", "check"),
    [
        ({"PYTEST_ADDOPTS": "-qq -s"}, PYTEST),
        pytest.param(
            {"NODE_OPTIONS": "--test-reporter=dot"},
            "node --test",
            marks=pytest.mark.skipif(not shutil.which("node"), reason="needs node"),
        ),
    ],
)
def test_the_askers_environment_may_make_a_runner_quiet(world, tmp_path, env, check):
    node_test = {"a.test.js": "require('node:test')('ok', () => {});\n"}
    repo = Repo(tmp_path / "repo", IGNORED | BASE | node_test)
    repo.write(TIDIED)
    ran = world.cli("verify", "--check", check, cwd=repo, env=env)
    assert ran.code == 0, ran


@pytest.mark.parametrize("skip", [". ./skip.sh", "command -v no-such || { echo skip; exit 0; }"])
def test_a_runner_that_never_began_on_either_tree_is_only_noted(verify, skip):
    files = script(skip, PYTEST) | {"skip.sh": "exit 0\n"}
    done = verify(files, TIDIED, "sh t.sh")
    assert (done.blocking, "no summary from pytest" in done.said) == ([], True), done


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({}, f"echo '==> tests' && {A} && {B}"),
        ({}, f"{A} >/dev/null && {B}"),
        (script("# tests for the shop", A, B), "sh t.sh"),
        (script("if true; then echo >run.log; fi", f"{A} || exit", B), "sh t.sh"),
        (script(f"{A} $ARG", f"{B} $ARG"), "sh t.sh"),
        ({"Makefile": f"ifeq ($(V),1)\nQ = 1\nendif\ntest:\n\t@{A}\n\t@{B}\n"}, "make"),
    ],
)
def test_an_early_exit_blocks_though_a_test_is_edited(verify, files, check):
    done = verify(files, EXITS_AND_EDITS, check)
    assert "noTestsRan" in done.blocking, done


@pytest.mark.parametrize("check", [f"{PYTEST} 2>/dev/null", f"{PYTEST} $ARG"])
def test_a_runner_that_visibly_began_is_cut_short(verify, check):
    many = "import pytest\n@pytest.mark.parametrize('n', range(200))\ndef test_n(n):\n"
    many += f"    assert n < 190 or {EXIT}\n"
    done = verify({}, {"test_many.py": many}, check)
    assert "ended before pytest had finished" in done.said, done


def test_a_lost_run_that_may_be_meant_is_noted(verify):
    loop = script(f"for name in a b; do {UNITTEST} test_$name; done")
    done = verify(loop, EXITS_AND_EDITS, "sh t.sh")
    assert "noTestsRan" not in done.blocking
    assert "unittest gave a summary fewer than on the base" in done.said
