"""During a step, the task's checks may stay as red as they were, and get no worse."""

import os
import sys
from pathlib import Path

import pytest

from tests.server.reviews.test_tolerated_failures import HARMLESS, RED
from tests.support.verifying import IGNORED
from tests.support.world import Repo
from waypost_protocol.checks import Check
from waypost_protocol.home import Home
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.services import Services
from waypost_server.workspace.repository import Repository


@pytest.fixture
async def services(tmp_path_factory):
    services = await Services.start(Home(tmp_path_factory.mktemp("home")))
    yield services
    await services.close()


@pytest.mark.parametrize(
    ("check", "change", "rule"),
    [
        ("make -k", HARMLESS, "failedBefore"),
        ("make -k", {"tool.py": "x = (\n"}, "checkFailed"),
        ("make -k", {"shop.py": "PRICES = {'tea': 0, 'jam': 0}\n"}, "checkFailed"),
        ("make", {"shop.py": "PRICES = {'tea': 1}\n", "tool.py": "x = (\n"}, "failedBefore"),
    ],
    ids=["as red", "a second tool", "a second subtest", "a tool that the base never reached"],
)
async def test_only_a_failure_that_is_known_to_be_new_blocks(
    services, tmp_path, check, change, rule
):
    repo = Repo(tmp_path / "repo", IGNORED | RED)
    repo.write(change)
    repository = await Repository.find(repo.path)
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    workdir = await services.workdirs.checkout(repository, env)
    spec = ReviewSpec("completion", await repository.tree_of("HEAD"), [], [Check(run=check)])
    review = await services.reviews.ended((await services.reviews.verify(workdir, spec)).id)
    assert next(f.rule for f in review.findings if f.rule != "nothingChecked") == rule
