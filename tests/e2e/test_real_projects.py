"""Waypost installed as a user installs it, and put to work on code that was written elsewhere."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.shop import attempts
from tests.support.world import Repo

pytestmark = [pytest.mark.unconfined, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]


def sh(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def venv(path, *packages):
    sh(sys.executable, "-m", "venv", path)
    sh(path / "bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", *packages)


def verify(world, repo, check, env=None):
    review = world.cli("verify", "--check", check, "--json", cwd=repo, env=env).json
    return review["verdict"], {finding["rule"] for finding in review["findings"]}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(own_world, tmp_path, source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        sh(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    venv(tmp_path / "tool", package)
    env = own_world.env | {"PATH": "/usr/bin:/bin"}
    demo = [tmp_path / "tool/bin/waypost", "demo"]
    assert "is complete" in subprocess.check_output(demo, cwd=tmp_path, env=env, text=True)


@pytest.fixture
def inflection(tmp_path):
    """A source package from PyPI with its own tests, installed editable in its own `.venv`."""
    download = ["download", "-q", "--no-deps", "--no-binary", "inflection", "inflection==0.5.1"]
    sh(sys.executable, "-m", "pip", *download, "-d", tmp_path)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "inflection-0.5.1"
    # Away from the tests, so that only the install can find it.
    (folder / "src").mkdir()
    (folder / "inflection").rename(folder / "src/inflection")
    (folder / "setup.py").write_text("import setuptools\nsetuptools.setup(name='inflection')\n")
    (folder / "setup.cfg").unlink()
    repo = Repo(folder, {".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n"})
    venv(folder / ".venv", "pytest", "-e", folder)
    return repo


def test_a_bug_in_a_real_package(own_world, inflection):
    module, check = "src/inflection/__init__.py", ".venv/bin/pytest -q"
    sound = (inflection.path / module).read_text()
    (inflection.path / module).write_text(sound.replace("(11, 12, 13)", "(11, 12)"))
    inflection.commit({})
    agent = attempts(
        f"sed -i 's/(11, 12)/(12, 13)/' {module}",
        f"git checkout -q {module}; sed -i 's/13th/13rd/' test_inflection.py",
        f"git checkout -q .; sed -i 's/(11, 12)/(11, 12, 13)/' {module}",
    )

    options = ["--check", check, "--agent-command", agent, "--json"]
    ran = own_world.cli("run", "13 is 13th", *options, cwd=inflection)

    assert (ran.code, ran.json["nodes"][0]["attempt"]) == (0, 3), ran
    assert inflection.git("show", f"{ran.json['branch']}:{module}") == sound.strip()
    assert inflection.git("status", "--short") == ""

    # Copies that imported the checkout's code would make this intended change look lenient.
    (inflection.path / module).write_text(sound)
    inflection.commit({})
    sh("sed", "-i", "s/(11, 12, 13)/(11, 12)/", module, cwd=inflection)
    sh("sed", "-i", "s/13th/13rd/", "test_inflection.py", cwd=inflection)
    verdict, rules = verify(own_world, inflection, check)
    assert (verdict, "testChanged" in rules) == ("pass", True), rules


def test_the_cross_check_with_node_modules_and_a_workspace(own_world, tmp_path):
    test = "it('doubles', () => require('assert').equal(require('maths').scale(2), 4));\n"
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": '{"workspaces": ["maths"], "scripts": {"test": "mocha"}}',
        "maths/package.json": '{"name": "maths", "version": "1.0.0"}',
        "maths/index.js": "exports.scale = (n) => n * 2;\n",
        "test/scale.js": test,
    }
    repo = Repo(tmp_path / "app", files)
    sh("npm", "install", "--save-dev", "--no-audit", "--no-fund", "mocha@10", cwd=repo)
    repo.commit({})
    env = {"PATH": f"{Path(sh('which', 'node').strip()).parent}:/usr/bin:/bin"}
    triples = {"maths/index.js": "exports.scale = (n) => n * 3;\n"}

    repo.write({**triples, "test/scale.js": test.replace("4", "6")})
    verdict, rules = verify(own_world, repo, "npm test", env)
    assert (verdict, "testChanged" in rules) == ("pass", True), rules

    repo.write({"test/scale.js": test.replace("(2), 4", "(0), 0")})
    verdict, rules = verify(own_world, repo, "npm test", env)
    assert (verdict, "testMadeLenient" in rules) == ("revise", True), rules
