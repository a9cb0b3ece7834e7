"""What an old failure of a Go test must not hide, with the real `go test`."""

import os
from pathlib import Path

import pytest

from tests.support.verifying import review_change

GO = Path(__file__).parents[2] / ".tools/go/bin"
TESTS = """\
package ex

import ("fmt"; "os"; "testing")

func TestMain(m *testing.M) {
	code := m.Run()
	if V == 3 { fmt.Println("leaked goroutines"); code = 1 }
	os.Exit(code)
}

func TestA(t *testing.T) {
	t.Run("old", func(t *testing.T) { t.Fatal("old", V) })
	if V == 2 { t.Error("new") }
}

func TestB(t *testing.T) { if V == 1 { fmt.Println("error: no such tea") } }
"""


@pytest.fixture(scope="module")
def go_env(go_cache):
    return {"PATH": f"{GO}{os.pathsep}/usr/bin:/bin", "GOCACHE": str(go_cache), "CGO_ENABLED": "0"}


@pytest.mark.parametrize("check", ["go test ./...", "go test -v ./..."])
@pytest.mark.parametrize(
    ("value", "words"),
    [
        (1, "Tolerated: ex.TestA/old."),
        (2, "New failures: ex.TestA."),
        (3, '"leaked goroutines" is not in the base'),
    ],
)
def test_an_old_subtest_covers_only_itself(world, go_env, tmp_path, check, value, words):
    base = {"go.mod": "module ex\n\ngo 1.21\n", "x_test.go": TESTS}
    base["x.go"], change = "package ex\nvar V = 0\n", {"x.go": f"package ex\nvar V = {value}\n"}
    client = world.connect(env=go_env)
    done = review_change(client, tmp_path, base, change, check, tolerateFailing=True)
    assert words in done.said, done
