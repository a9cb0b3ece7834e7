"""The manual holds: its commands parse, its examples load and run, and its links lead somewhere.

Where an example is run, `claude` is a script and no model. All else is real.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import manual
from tests.support import shop as shop_files
from tests.support.commands import parse
from tests.support.manual import PAGES, ROOT
from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Plan
from waypost_server.config import toml_files
from waypost_server.config.keys import ProjectKeys, UserKeys
from waypost_server.tasks import plan_validation

CALL = re.compile(r"(?m)(?:^|&& |entry: )(?:\w+=\w+ )*(waypost(?: [^\n]*|$))")


def commands_in(page):
    """Each with whether it has to be whole. In prose, a command may be named and no more."""
    for language, text in manual.blocks(page, "sh", "yaml"):
        for line in CALL.findall(text.replace("\\\n", "")):
            yield (line.partition(",")[0] if language == "yaml" else line), True
    for span in manual.spans(page):
        yield from ((line, False) for line in CALL.findall(span))


def load(text):
    """An example that names no file has to be right for one of them."""
    path = Path("example.toml")
    if "[[steps]]" in text:
        return plan_validation.validated(toml_files.parse(text.encode(), path, Plan, "invalidPlan"))
    try:
        return toml_files.parse(text.encode(), path, ProjectKeys, "invalidConfig")
    except Refusal:
        if text.startswith("# .waypost.toml"):
            raise
        return toml_files.parse(text.encode(), path, UserKeys, "invalidConfig")


@pytest.mark.parametrize(
    ("line", "whole"), sorted({found for page in PAGES for found in commands_in(page)})
)
def test_a_command_parses(line, whole):
    parse(line, whole)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("waypost task retry", "retry"),
        ("waypost gc [--day N]", "No such option"),
        ("waypost install", "Missing"),
        ("waypost trust NAME", "Unexpected"),
        ("waypost resume --max-steps many", "valid int"),
    ],
)
def test_a_wrong_command_would_not(line, fault):
    with pytest.raises(Exception, match=fault):
        parse(line, whole=True)


@pytest.mark.parametrize("page", [page for page in PAGES if manual.blocks(page, "toml")])
def test_the_toml_examples_load(page):
    for _, text in manual.blocks(page, "toml"):
        assert load(text).model_dump(exclude_defaults=True)


@pytest.mark.parametrize("page", [*PAGES, "CONTRIBUTING.md"])
def test_the_links_resolve(page):
    for link in (link for link in manual.links(page) if "://" not in link):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= set(manual.links("README.md"))


@pytest.fixture
def follow(own_world, shop, tmp_path):
    """Does in the shop what a page's blocks say, in order, and gives what that printed."""
    script = f"PYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.quote(sys.executable)}"
    (claude := tmp_path / "claude").write_text(
        f'#!/bin/sh\n{script} -m tests.support.scripted_claude "$@"\n'
    )
    claude.chmod(0o755)
    env = own_world.env | {"PATH": f"{tmp_path}:{own_world.env['PATH']}"}
    shop.commit({"conftest.py": "", ".gitignore": "__pycache__/\n.pytest_cache/\n"})

    def run(line, code):
        done = subprocess.run(
            line, shell=True, cwd=shop, env=env, capture_output=True, text=True, input=""
        )
        assert done.returncode == code, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def follow(blocks):
        printed = ""
        for language, text in blocks:
            if language == "toml":
                shop.write({text.splitlines()[0].removeprefix("# "): text})
                continue
            for line, code in re.findall(r"(?m)^([^#\n].*)\n(?:#.*exits with (\d))?", text):
                printed += run(line, int(code or 0))
        return printed

    return follow


def test_the_readme_leads_to_a_supervised_task(follow, shop):
    # The last block runs these very tests, so it is only looked at.
    *in_a_project, (_, in_a_clone) = manual.blocks("README.md", "sh")
    targets = re.findall(r"(?m)^make (\w+)", in_a_clone)
    assert targets == ["demo", "test"]
    assert all(f"\n{target}:" in (ROOT / "Makefile").read_text() for target in targets)

    printed = follow(in_a_project)

    assert shop.git("show", "main:prices.py") == shop_files.RIGHT.strip()
    assert (shop.path / "prices.py").read_text() == shop_files.RIGHT
    assert "✓ Claude Code, " in printed


def test_the_page_on_tasks_can_be_followed(follow, own_world, shop):
    plain, *rest = manual.blocks("docs/tasks.md", "sh", "toml")
    own_world.pid()
    printed = follow([plain, *rest])

    tasks = own_world.cli("status", "--json", cwd=shop).json["tasks"]
    assert [(task["state"], len(task["nodes"])) for task in tasks] == [
        ("complete", 1),
        ("complete", 2),
        ("complete", 1),
    ]
    for words in ("The script has written its files.", "## Waypost task", "paused: budget"):
        assert words in printed
