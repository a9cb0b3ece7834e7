"""The stand-in for `go` takes nothing away from a check, with the real Go."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from waypost_server.runners.shims import go_events, with_shim

GO = Path(__file__).parents[2] / ".tools/go/bin"
HANGS = """\
package x

import ("os"; "testing"; "time")

func TestHangs(t *testing.T) {
	t.Log("waiting")
	time.Sleep(time.Second)
	os.WriteFile("hanging", nil, 0o600)
	time.Sleep(10 * time.Second)
}
"""


@pytest.fixture
def shell(tmp_path):
    path = os.pathsep.join((str(GO), os.environ["PATH"]))
    if not shutil.which("go", path=path):
        pytest.skip("needs go")
    (notes := tmp_path / "notes").mkdir()
    (tmp_path / "go.mod").write_text("module x\n\ngo 1.21\n")
    env = with_shim(dict(os.environ, PATH=path), notes, "go", go_events(notes, "LABEL"))
    return lambda text: subprocess.run(
        ["/bin/sh", "-c", text], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )


def test_gofmt_is_found_beside_go(shell, tmp_path):
    (tmp_path / "x.go").write_text("package   x\n")
    assert shell("command -v go").stdout.startswith(str(tmp_path))
    assert shell('"$(dirname "$(command -v go)")/gofmt" -l .').stdout == "x.go\n"


def test_a_test_that_hangs_leaves_its_output(shell, tmp_path):
    (tmp_path / "x_test.go").write_text(HANGS)
    wait = "while [ ! -e hanging ] && kill -0 $!; do sleep 0.1; done"
    done = shell(f"go test -v ./... & {wait}; kill $!; wait $!")
    assert done.returncode != 0
    assert "=== RUN   TestHangs\n    x_test.go:6: waiting\n" in done.stdout
