import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from waypost_protocol.errors import Refusal
from waypost_server.workspace.command_environment import env_for_checks
from waypost_server.workspace.dependencies import share_dependencies
from waypost_server.workspace.scratch_copies import scratch_copy

FINDER = """
import sys
from importlib.util import spec_from_file_location
MAPPING = {{"shop": {package!r}}}
NAMESPACES = {{}}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return spec_from_file_location(name, MAPPING[name] + "/__init__.py")
def install():
    sys.meta_path.append(Finder)
"""
ASK = "-c 'import shop; print(shop.WHERE)'"


def sh(command, cwd, env):
    done = subprocess.run(command, shell=True, cwd=cwd, env=env, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


@pytest.fixture
def env():
    return {"PATH": os.defpath, "HOME": os.environ["HOME"]}


@pytest.fixture
def install(project, at):
    """Makes a venv with the project installed as pip would, and this suite's pytest and pip."""

    def install(folder, kind="pth", source="src"):
        venv.create(folder, symlinks=True)
        site = at(next(folder.glob("lib/*/site-packages")))
        root = project.root / source
        finder = "__editable___shop_1_finder"
        site.write({"tools.pth": sysconfig.get_path("purelib")})
        site.write(
            {
                "pth": {"__editable__.shop-1.pth": str(root)},
                "egg": {"easy-install.pth": str(root), "shop.egg-link": f"{root}\n."},
                "finder": {
                    "__editable__.shop-1.pth": f"import {finder}; {finder}.install()",
                    f"{finder}.py": FINDER.format(package=str(root / "shop")),
                },
                "meson": {"shop.pth": "import _loader", "_loader.py": f"BUILD = {str(root)!r}"},
            }[kind]
        )
        header = f"#!/bin/sh\n'''exec' \"{folder}/bin/python\" \"$0\" \"$@\"\n' '''\n"
        scripts = {
            "bin/shop": header + "import shop; print(shop.WHERE)",
            "bin/pytest": header + "import pytest; raise SystemExit(pytest.console_main())",
        }
        at(folder).write(scripts, 0o755)
        return folder

    return install


@pytest.fixture
async def copy(project, make_worktree, tmp_path, at):
    modules = ("src/shop/__init__.py", "shop/__init__.py", "src/gone.py")
    tip = project.commit(
        {
            **dict.fromkeys(modules, "WHERE = 'checkout'"),
            "tests/test_shop.py": "import shop\ndef test(): assert shop.WHERE == 'copy'",
            ".gitignore": "data/\n.env\n",
        }
    )
    worktree = await make_worktree(tmp_path / "the cöpy", "copy", tip)
    copy = at(worktree.path)
    copy.write(dict.fromkeys(modules, "WHERE = 'copy'"))
    copy.store = worktree.snapshots
    return copy


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize(("kind", "source"), [("pth", "src"), ("egg", "."), ("finder", ".")])
async def test_every_way_to_python_finds_the_copy(
    project, copy, install, env, tmp_path, inside, kind, source
):
    theirs = install(project.root / ".venv" if inside else tmp_path / "öther env", kind, source)
    if not inside:
        env |= {"VIRTUAL_ENV": str(theirs), "PATH": f"{theirs}/bin:{env['PATH']}"}
    before, tree = project.contents(), await copy.store.take()
    mirrored = await share_dependencies(project.root, copy.root, env)
    assert await share_dependencies(project.root, copy.root, env) == mirrored
    assert await share_dependencies(project.root, copy.root, mirrored) == mirrored
    absolute = shlex.quote(str(theirs / "bin"))
    for command in (
        "shop",
        "PYTHONPATH= shop",
        f"python -IB {ASK}",
        f"{absolute}/python {ASK}",
        f"{absolute}/shop",
        *(["../.venv/bin/shop", ". ../.venv/bin/activate; shop"] if inside else []),
    ):
        assert sh(command, copy.root / "tests", mirrored) == "copy", command
    assert project.contents() == before
    assert await copy.store.take() == tree


async def test_pytest_runs_and_a_deleted_module_is_gone(project, copy, install, env):
    theirs = shlex.quote(str(install(project.root / ".venv")))
    (copy.root / "src/gone.py").unlink()
    env = await share_dependencies(
        project.root, copy.root, env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )
    assert "1 passed" in sh("pytest", copy.root, env)
    assert "No module named 'gone'" in sh(f"{theirs}/bin/python -c 'import gone'", copy.root, env)


async def test_pip_installs_into_the_copy(project, copy, install, env, tmp_path):
    pytest.importorskip("pip")
    install(project.root / ".venv")
    with zipfile.ZipFile(tmp_path / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "")
        wheel.writestr(
            "extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1"
        )
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    before = project.contents()
    env = await share_dependencies(project.root, copy.root, env)
    output = sh("python -m pip install --no-index ../extra-*.whl", copy.root, env)
    assert list(copy.root.glob(".venv/lib/*/site-packages/extra.py")), output
    assert project.contents() == before


async def test_search_paths_move_and_the_projects_own_hook_still_runs(project, copy, env):
    project.write({"bin/tool": "echo checkout", ".env": ""}, 0o755)
    copy.write({"bin/tool": "echo copy", "src/sitecustomize.py": "print('hooked')"}, 0o755)
    env |= {
        "PATH": f"{project.root}/bin:{env['PATH']}",
        "PYTHONPATH": f"{project.root}/src",
        "SECRETS": f"{project.root}/.env",
    }
    mirrored = await share_dependencies(project.root, copy.root, env)
    output = sh(f"tool; {shlex.quote(sys.executable)} {ASK}", copy.root / "tests", mirrored)
    assert output.split() == ["copy", "hooked", "copy"]
    assert mirrored["SECRETS"] == env["SECRETS"]


async def test_a_venv_made_by_setup_takes_over(project, copy, install, env):
    theirs = install(project.root / ".venv", "meson")
    env |= {"VIRTUAL_ENV": str(theirs), "PATH": f"{theirs}/bin:{env['PATH']}"}
    with pytest.raises(Refusal, match=r"shop\.pth leads back.*`setup`"):
        await share_dependencies(project.root, copy.root, env)
    await share_dependencies(project.root, copy.root, env, skip={"venv"}, allow_leaks=True)
    venv.create(copy.root / ".venv", symlinks=True)
    mirrored = await share_dependencies(project.root, copy.root, env)
    assert mirrored["VIRTUAL_ENV"] == str(copy.root / ".venv")
    assert mirrored["PATH"] == f"{copy.root}/.venv/bin:{os.defpath}"


async def test_links_stay_ignored(project, copy, env):
    project.write({"data/set": "1", ".env": "2"})
    tree = await copy.store.take()
    await share_dependencies(project.root, copy.root, env, link=["data", ".env", "absent"])
    assert sh("cat data/set .env", copy.root, env) == "12"
    assert await copy.store.take() == tree
    with pytest.raises(Refusal, match="inside the repository"):
        await share_dependencies(project.root, copy.root, env, link=["../home"])


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_workspace_packages_resolve_to_the_copy_even_from_a_dependency(project, copy):
    project.write(
        {
            "packages/lib/index.js": "module.exports = 'checkout' + require('mark')",
            "packages/lib/package.json": "{}",
            "packages/lib/node_modules/mark/index.js": "module.exports = '!'",
            "node_modules/runner/cli.js": "#!/usr/bin/env node\nconsole.log(require('@shop/lib'))",
        },
        0o755,
    )
    for link, goal in {"@shop/lib": "../../packages/lib", ".bin/run": "../runner/cli.js"}.items():
        (project.root / "node_modules" / link).parent.mkdir()
        (project.root / "node_modules" / link).symlink_to(goal)
    copy.write({"packages/lib/index.js": "module.exports = 'copy' + require('mark')"})
    env = await share_dependencies(project.root, copy.root, os.environ)
    assert sh("node_modules/.bin/run", copy.root, env) == "copy!"


@pytest.mark.parametrize("kind", ["pth", "finder"])
async def test_a_scratch_copy_of_a_copy(project, copy, install, env, tmp_path, kind):
    theirs = shlex.quote(str(install(project.root / ".venv", kind)))
    env = await share_dependencies(project.root, copy.root, env)
    copy.write({"src/shop/__init__.py": "WHERE = 'scratch'"})
    tree = await copy.store.take()
    copy.write({"src/shop/__init__.py": "WHERE = 'later'"})
    async with scratch_copy(copy.store, tree, copy.root, env, tmp_path / "s") as (path, env):
        output = sh(f"shop; python -IB {ASK}; {theirs}/bin/shop", path, env)
    assert output.split() == ["scratch"] * 3
    assert not list((tmp_path / "s").iterdir())


def test_an_edit_in_the_same_second_is_not_hidden_by_bytecode(project, env):
    env = env_for_checks(env | {"GIT_DIR": "elsewhere", "FORCE_COLOR": "1"})
    assert not {"GIT_DIR", "FORCE_COLOR"} & env.keys()
    for value in "12":
        project.write({"shop.py": f"WHERE = {value}"})
        os.utime(project.root / "shop.py", (1, 1))
        assert sh(f"{shlex.quote(sys.executable)} {ASK}", project.root, env) == value
