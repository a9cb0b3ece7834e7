"""A daemon that can no longer serve its callers makes way, and finishes its work until then."""

import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

import waypost
import waypost_hook
import waypost_protocol
import waypost_server
from tests.support.world import BIN, Repo, eventually, is_gone


@pytest.fixture
def installation(own_world, tmp_path):
    """Another installation, with the dependencies of this one, from which the daemon runs."""
    folder = tmp_path / "installation"
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for package in (waypost, waypost_hook, waypost_protocol, waypost_server):
        shutil.copytree(Path(package.__file__).parent, site / package.__name__)
    start = [folder / "bin/python", "-P", "-c", "import waypost; waypost.connect()"]
    subprocess.run(start, env=own_world.env, check=True)
    return folder


def test_a_replaced_installation_has_its_daemon_replaced(own_world, installation, shop):
    first = own_world.pid()
    task = own_world.cli("task", "create", "Later", "--json", cwd=shop).json
    assert own_world.pid() == first
    (module,) = installation.glob("lib/*/site-packages/waypost_server/text.py")
    module.write_text("")
    assert own_world.cli("daemon", "status", "--json").json["pid"] == first
    assert own_world.cli("status", task["id"], "--json").json == task
    assert own_world.pid() != first


def test_with_no_interpreter_it_finishes_its_work_and_takes_its_children_along(
    own_world, installation, shop, tmp_path
):
    first, pid = own_world.pid(), tmp_path / "pid"
    shutil.rmtree(installation)
    client = own_world.connect()
    client.call("review/verify", cwd=shop, checks=[f"echo $$ > {pid}; sleep 100"])
    child = int(eventually(lambda: pid.exists() and pid.read_text()))

    other = Repo(tmp_path / "other", {})
    other.write({"large.py": "".join(f"x{n} = '{'a' * 100}'\n" for n in range(1500))})
    verified = own_world.cli("verify", "--check", "seq 50000", cwd=other)
    assert (verified.code, own_world.pid()) == (0, first), verified
    own_world.kill()
    assert eventually(lambda: is_gone(child))


def test_an_idle_daemon_with_lower_hard_limits_makes_way(own_world, shop):
    start = f"ulimit -n 100; exec {BIN}/waypost status"
    subprocess.run(["sh", "-c", start], cwd=shop, env=own_world.env, check=True)
    assert own_world.cli("verify", "--check", "[ $(ulimit -n) != 100 ]", cwd=shop).code == 0
    second = own_world.pid()
    subprocess.run(["sh", "-c", start], cwd=shop, env=own_world.env, check=True)
    assert own_world.pid() == second
