"""Caches make a run faster, and never change its result."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from waypost_server.workspace import build_caches, bytecode
from waypost_server.workspace.scratch_copies import clean_copy, scratch_copy

ENV = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
TOOLCHAIN = ENV | {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
IGNORED = {".gitignore": "__pycache__/\n"}


def run(command, cwd, env=ENV):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


def python(code, cwd, *options):
    return run([sys.executable, "-S", *options, "-c", code], cwd).strip()


def write_in_one_second(project, files):
    project.write(files)
    for name in files:
        os.utime(project.root / name, (1, 1))


@pytest.mark.parametrize(
    ("files", "env", "may_write"),
    [
        (IGNORED, {}, True),
        ({".gitignore": "*.py[cod]\n"}, {}, True),
        ({}, {}, False),
        ({".gitignore": "/__pycache__/\n"}, {}, False),
        ({**IGNORED, "lib/__pycache__/a.cpython-311.pyc": ""}, {}, False),
        (IGNORED, {"PYTHONDONTWRITEBYTECODE": "1"}, False),
    ],
)
async def test_bytecode_is_written_only_where_nobody_minds(project, store, files, env, may_write):
    project.commit({"a.py": "", "lib/a.py": "", **files})
    assert await bytecode.prepare_workdir(store, env) == may_write


async def test_bytecode_never_hides_an_edit_and_is_kept_otherwise(project, store):
    project.commit({**IGNORED, "same.py": ""})
    for value in "121":
        write_in_one_second(project, {"shop.py": f"WHERE = {value}"})
        await store.take()
        await bytecode.prepare_workdir(store, {})
        assert python("import same, shop; print(shop.WHERE)", project.root) == value
    await bytecode.prepare_workdir(store, {})
    assert len(list(project.root.glob("__pycache__/*"))) == 2


async def test_a_copy_gets_only_the_bytecode_of_its_own_code(project, store, tmp_path):
    project.commit(IGNORED)
    write_in_one_second(project, {"same.py": "A = 1", "other.py": "A = 1", "stale.py": "A = 2"})
    python("import stale", project.root)
    write_in_one_second(project, {"stale.py": "A = 1"})
    tree = await store.take()
    write_in_one_second(project, {"other.py": "A = 2"})
    python("import same, other", project.root)
    ask = "import same, other, stale; print('values', same.A, other.A, stale.A)"
    async with scratch_copy(store, tree, project.root, ENV, tmp_path / "s") as (copy, _):
        output = python(ask, copy, "-v")
    assert "values 1 1 1" in output
    assert f"matches {copy}/same.py" in output
    async with clean_copy(store, tree, tmp_path / "s") as (cold, _):
        assert not (cold / "__pycache__").exists()


async def test_a_test_that_pytest_compiled_knows_that_it_is_in_the_copy(project, store, tmp_path):
    test = "def test_place():\n    assert test_place.__code__.co_filename == __file__\n"
    project.commit({**IGNORED, "test_a.py": test})
    assert "1 passed" in run([sys.executable, "-m", "pytest"], project.root)
    tree = await store.take()
    async with scratch_copy(store, tree, project.root, ENV, tmp_path / "s") as (copy, _):
        (compiled,) = copy.glob("__pycache__/*")
        lent = compiled.stat().st_ino
        assert "1 passed" in run([sys.executable, "-m", "pytest"], copy)
        assert compiled.stat().st_ino == lent


async def test_copies_come_back_to_one_path_and_never_share_it(project, store, tmp_path):
    tree = await store.take()

    def copy():
        return scratch_copy(store, tree, project.root, ENV, tmp_path / "s")

    async with copy() as (first, _), copy() as (second, _):
        (first / "left").touch()
    async with copy() as (third, _):
        assert second != first == third
        assert not (third / "left").exists()


def test_go_reuses_no_result_in_a_copy_and_keeps_its_saved_flags(tmp_path):
    (tmp_path / "go.mod").touch()
    (tmp_path / "env").write_text("GOFLAGS=-tags=db\n")
    env = build_caches.kept_apart({"GOENV": str(tmp_path / "env")}, tmp_path)
    assert env["GOFLAGS"] == "-count=1 -tags=db"


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
@pytest.mark.parametrize("elsewhere", [False, True])
async def test_cargo_builds_the_copys_code_and_no_dependency(
    project, store, at, tmp_path, elsewhere
):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    library = at(tmp_path / "library").init()
    library.commit({"Cargo.toml": package.format("library"), "src/lib.rs": "pub const A: u8 = 1;"})
    needs = f'[dependencies]\nlibrary = {{ git = "{library.root.as_uri()}" }}\n'
    project.commit({"Cargo.toml": package.format("app") + needs, ".gitignore": "target\n"})
    write_in_one_second(project, {"src/lib.rs": "pub const B: u8 = library::A;"})
    env = TOOLCHAIN | {"CARGO_HOME": str(tmp_path / "cargo")}
    env |= {"CARGO_TARGET_DIR": str(tmp_path / "built")} if elsewhere else {}
    assert "Compiling library" in run(["cargo", "build"], project.root, env)
    tree = await store.amend(await store.take(), {"src/lib.rs": b"pub const B: u8 = library::Z;"})
    async with scratch_copy(store, tree, project.root, env, tmp_path / "s") as (copy, there):
        output = run(["cargo", "build"], copy, there)
    assert "cannot find value `Z`" in output
    assert "Compiling library" not in output
    assert "Compiling" not in run(["cargo", "build"], project.root, env)
