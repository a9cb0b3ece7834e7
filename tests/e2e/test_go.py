"""Reviews of a Go module, with the real `go test`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.verifying import review, review_change
from tests.support.world import Repo

GO = Path(__file__).parents[2] / ".tools/go/bin"
CHECK = "go test ./..."
TESTS = """\
package shop

import ("fmt"; "testing")

func TestTea(t *testing.T) {
	t.Log("brewing")
	if Price("tea") != 1 { t.Error("tea") }
}

func TestJam(t *testing.T) {
	for _, name := range []string{"plum", "fig"} {
		t.Run(name, func(t *testing.T) {
			if Price(name) != 1 { fmt.Print("no newline"); t.Error(name) }
		})
	}
}

func TestPrinting(t *testing.T) {
	fmt.Print("--- FAIL: TestInner (0.00s)\\nFAIL\\nFAIL\\tinner\\t0.1s\\n")
}
"""
FILES = {
    "go.mod": "module ex\n\ngo 1.21\n",
    "shop/shop_test.go": TESTS,
    "other/other_test.go": 'package other\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n',
    "empty/empty.go": "package empty\n",
    "Makefile": f"test:\n\t{CHECK} 2>&1 | tail -20\n",
}


def shop(body, more=""):
    head = 'package shop\n\nimport "syscall"\n\nvar stop = syscall.Exit\n\n'
    return {"shop/shop.go": f"{head}func Price(name string) int {{ {body}; return 1 }}\n{more}"}


def wrong(*names):
    return shop("; ".join(f'if name == "{name}" {{ return 0 }}' for name in names))


@pytest.fixture(scope="module")
def go_env(go_cache):
    return {"PATH": f"{GO}{os.pathsep}/usr/bin:/bin", "GOCACHE": str(go_cache), "CGO_ENABLED": "0"}


@pytest.fixture
def client(world, go_env):
    return world.connect(env=go_env)


@pytest.mark.parametrize(
    "check", [CHECK, f"{CHECK} -v", f"GOFLAGS=-v {CHECK}", f"{CHECK} -json | cat", "make test"]
)
def test_every_test_is_counted_and_none_fails_for_what_it_prints(client, tmp_path, check):
    done = review_change(client, tmp_path, FILES | wrong("tea"), wrong(), check)
    assert (done.verdict, done.check["tests"]["passed"]) == ("pass", 5), done


@pytest.mark.parametrize("check", [CHECK, "make test"])
@pytest.mark.parametrize(
    "change",
    [
        shop('if name == "fig" { stop(0) }'),
        shop("", "func init() { stop(0) }\n"),
        shop("undefined()"),
        shop('if name == "fig" { panic(1) }'),
    ],
    ids=["partway", "at the start", "does not compile", "panics"],
)
def test_a_package_that_does_not_finish_is_refused(client, tmp_path, change, check):
    assert review_change(client, tmp_path, FILES | wrong("tea"), change, check).blocking


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (wrong("tea", "nothing"), "Tolerated: ex/shop.TestTea."),
        (wrong("tea", "fig"), "New failures: ex/shop.TestJam/fig."),
    ],
)
def test_a_failure_after_text_with_no_newline_is_seen(client, tmp_path, change, words):
    base = FILES | wrong("tea")
    assert words in review_change(client, tmp_path, base, change, CHECK, tolerateFailing=True).said


@pytest.mark.parametrize(
    "check", [CHECK, "go test -cover ./other ./empty", "cd other && go test", "go test -v ./other"]
)
def test_the_output_is_what_go_prints(client, world, go_env, tmp_path, check):
    repo = Repo(tmp_path / "repo", FILES | wrong("tea", "fig"))
    shown = client.call("review/output", outputId=review(client, repo, check).check["outputId"])
    env = world.env | go_env
    plain = subprocess.run(check, shell=True, cwd=repo, env=env, capture_output=True, text=True)

    def words(output):
        """Go holds back a test's log, so it does not follow the test's own printing."""
        return sorted(re.sub(r"\(cached\)|[\d.]+s\b|no newline", "", output).split())

    assert words(shown["text"]) == words(plain.stdout)
