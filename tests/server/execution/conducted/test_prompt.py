"""What a fresh agent is told, from real snapshots."""

import re
from types import SimpleNamespace

import pytest

from tests.support.lifecycle import Driven, plan
from tests.support.world import Repo
from waypost_server.execution.conducted.attempt import prompt_for
from waypost_server.tasks.commands import invariants, submissions
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots


@pytest.fixture
async def told(tmp_path):
    repo = Repo(tmp_path / "repo", {".gitignore": ".env\n"})
    store = Snapshots(tmp_path / "snapshots").of(await Repository.find(repo.path))
    site = SimpleNamespace(snapshots=store, env={"MY_TOKEN": "open-sesame"})
    base = await store.take()

    async def told(driven, node):
        driven.task.base.tree = base
        text = await prompt_for(driven.task, driven.task.nodes[node], site, await store.take())
        parts = re.split(r"(?m)^# (.*)\n", text)[1:]
        return {name: body.strip() for name, body in zip(parts[::2], parts[1::2], strict=True)}

    told.repo = repo
    return told


def planned(*steps):
    driven = Driven(planned=True)
    driven.propose(plan(*steps), "human")
    return driven


async def test_step_50_has_the_bounds_of_step_5_and_the_invariant_of_step_2(told):
    driven = planned(
        *({"id": f"s{n}", "title": f"Step {n} " * 8, "files": ["src/*"]} for n in range(50))
    )
    for n in range(50):
        if n in (4, 49):
            parts = await told(driven, n)
            assert parts["Invariants: every step keeps to these"] == "- Use snake_case"
            assert len(parts["Steps already done"]) <= 1_400
            assert 6_000 < len(parts["The change so far"]) <= 12_000
            assert 12_000 < len(parts["Files to read first"]) <= 18_000
            assert f"Step {n - 1} " in parts["Steps already done"]
        told.repo.write({f"src/m{n}.py": f"value_{n} = {n}\n" * 800})
        driven.do(submissions.submit, "agent", review_id=f"r{n}", report="I did much. " * 99)
        driven.verdict("pass")
        if n == 1:
            driven.do(invariants.add, texts=["Use snake_case"])
    assert re.match(r"- \[\d+ earlier steps", parts["Steps already done"])
    assert "left out: the diffs of" in parts["The change so far"]
    assert "left out, as too much" in parts["Files to read first"]
    assert max(map(len, parts["Files to read first"].split("## "))) <= 6_100


async def test_hints_reach_nothing_ignored_secret_binary_or_outside(told, tmp_path):
    (tmp_path / "outside").write_text("private words")
    (told.repo.path / "link").symlink_to(tmp_path / "outside")
    told.repo.write({".env": "private words", "a.bin": "\0", "a.py": "print('open-sesame')"})
    parts = await told(planned({"id": "a", "files": ["a.*", "link", ".env"]}), 0)
    assert not re.search("private words|open-sesame", str(parts))
    assert "print('[redacted]')" in parts["Files to read first"]
    assert "not text: a.bin]\n[no file matches .env]" in parts["Files to read first"]
