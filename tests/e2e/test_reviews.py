"""Reviews through a real model server, and commands in the real sandbox."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import subprocess
import sys

import pytest
import tomlkit

from tests.e2e.llama import llama
from tests.support.provider import Answer, Provider
from tests.support.rulings import evidence, in_turn, passes
from tests.support.shop import OBJECTIVE, RIGHT
from tests.support.world import Repo


@pytest.mark.timeout(600)
def test_a_tiny_real_model_gives_a_valid_verdict_or_none(own_world, shop, llama, tmp_path_factory):
    """It says nothing of review quality: such a model seldom cites correctly."""
    own_world.configure(tomlkit.dumps({"models": {"tiny": llama | {"max_tokens": 128}}}))
    shop.write({"prices.py": RIGHT})
    options = ["--check", "true", "--reviewer", "tiny", "--objective", OBJECTIVE, "--json"]

    ran = own_world.cli("verify", *options, cwd=shop)

    review = ran.json
    assert review["usage"].get("inputTokens", 0) > 300, ran
    assert (
        "failed to parse grammar" not in (tmp_path_factory.getbasetemp() / "llama0/log").read_text()
    )
    if review["state"] == "fault":
        assert (ran.code, "verdict" in review) == (3, False)
        assert "cannot be used" in ran.err or "cut off" in ran.err
    else:
        assert [criterion["id"] for criterion in review["criteria"]] == ["objective"]
        assert review["verdict"] != "pass" or review["criteria"][0]["citations"]


def test_bubblewrap_gives_a_working_copy_and_nothing_else(own_world, tmp_path):
    files = {".gitignore": ".venv/\n.env\nprivate/\n", "src/lib.py": "ANSWER = 41\n"}
    repo = Repo(tmp_path / "my lib", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "lib.pth").write_text(f"{repo.path}/src\n")
    repo.write({"src/lib.py": "ANSWER = 42\n", ".env": "private", "private/key": "x"})
    diary = tmp_path / "user/notes/diary"
    (diary.parent / "bin").mkdir(parents=True)
    diary.write_text("private")

    with Provider() as model:
        port = model.url.rpartition(":")[2]
        dial = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
        allowed = {
            "rm src/lib.py": "",
            ".venv/bin/python -c 'import lib; print(lib.ANSWER)'": "42",
        }
        denied = [
            f'.venv/bin/python -c "{dial}"',
            f"test -e {own_world.home}/daemon.sock",
            f"cat {diary}",
            "cat .env",
            "cat private/key",
            "printenv MY_API_KEY",
            "touch .venv/planted",
        ]
        requests = [{"kind": "command", "target": command} for command in (*allowed, *denied)]
        model.script = in_turn(
            Answer({"notes": "I will run it."}),
            Answer({"requests": requests[:4]}),
            Answer({"requests": requests[4:]}),
            Answer({"notes": "It gives 42."}),
            passes,
        )
        own_world.configure(tomlkit.dumps({"models": {"scripted": model.endpoint()}}))
        options = ["--check", "true", "--reviewer", "scripted", "--independent"]
        env = {"MY_API_KEY": "dummy", "HOME": str(tmp_path / "user")}
        env["PATH"] = f"{diary.parent}/bin:{own_world.env['PATH']}"
        ran = own_world.cli("verify", *options, cwd=repo, env=env)

    assert ran.code == 0, ran
    shown = evidence(model.requests[-1])
    for command, output in allowed.items():
        assert shown[f"$ {command}"][1].split() == f"Exit code 0. {output}".split()
    for command in denied:
        assert shown[f"$ {command}"][1].startswith("Exit code 1."), command
    assert (repo.path / "src/lib.py").exists()
