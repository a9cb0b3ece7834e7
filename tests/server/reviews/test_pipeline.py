"""Stages that are added to the real pipeline, each as one function and one line."""

import asyncio
import math
import os
import sys
from pathlib import Path

import pytest

from tests.support.shop import CHECK, RIGHT, WRONG
from waypost_protocol.base import Usage
from waypost_protocol.checks import Check
from waypost_protocol.home import Home
from waypost_protocol.methods import METHODS
from waypost_server.reviews import pipeline
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.reviews.faults import INTERNAL, OutOfTime, ReviewFault
from waypost_server.reviews.pipeline import STAGES, ReviewStage
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.rpc import dispatch, handlers  # noqa: F401 (importing them registers them)
from waypost_server.services import Services
from waypost_server.workspace.repository import Repository


@pytest.fixture
async def services(tmp_path_factory):
    services = await Services.start(Home(tmp_path_factory.mktemp("home")))
    yield services
    await services.close()


@pytest.fixture
def review_with(services, shop, monkeypatch):
    async def review_with(*stages, check="true", wait=True):
        monkeypatch.setattr(pipeline, "STAGES", (*STAGES, *stages))
        repository = await Repository.find(shop.path)
        env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        workdir = await services.workdirs.checkout(repository, env)
        spec = ReviewSpec("completion", await repository.tree_of("HEAD"), [Check(run=check)])
        review = await services.reviews.verify(workdir, spec)
        return await services.reviews.ended(review.id) if wait else review

    shop.write({"prices.py": RIGHT})
    return review_with


async def no_changelog(context, evidence):
    changed = [change.path for change in context.change_set.changes]
    found = [] if "CHANGELOG.md" in changed else [blocker("noChangelog", "Add an entry.")]
    return Evidence(waivable=found)


async def test_an_early_stage_runs_while_the_check_does(review_with, tmp_path_factory):
    sign = tmp_path_factory.mktemp("signs") / "started"

    async def early(context, evidence):
        sign.touch()
        return await no_changelog(context, evidence)

    check = f"until test -e {sign}; do sleep 0.01; done"
    review = await review_with(ReviewStage(early, starts_early=True), check=check)
    assert review.summary == "Add an entry."


async def test_a_new_stage_blocks_and_can_be_waived(review_with, services):
    review = await review_with(ReviewStage(no_changelog))
    assert (review.verdict, review.summary) == ("revise", "Add an entry.")
    await services.reviews.waivers.accept(review, None)
    assert (await review_with(ReviewStage(no_changelog))).verdict == "pass"


@pytest.mark.parametrize(
    ("declared", "runs"),
    [
        ({}, False),
        ({"after_hard_failure": True}, True),
        ({"after_hard_failure": True, "applies": lambda context: False}, False),
    ],
)
async def test_its_line_says_when_a_stage_runs(review_with, declared, runs):
    review = await review_with(ReviewStage(no_changelog, **declared), check="false")
    assert ("noChangelog" in [finding.rule for finding in review.findings]) == runs


async def test_its_line_says_whether_a_stage_holds_the_lock(review_with):
    async def look(context, evidence):
        return Evidence([note("lock", str(context.runner.lock.locked()))])

    review = await review_with(ReviewStage(look, holds_lock=False), ReviewStage(look))
    assert [finding.message for finding in review.findings] == ["False", "True"]


async def test_each_tests_outcome_is_evidence_and_is_cached_but_is_not_public(review_with, shop):
    seen = []

    async def look(context, evidence):
        (result,) = evidence.checks
        cached = await context.runner.cached_result(result.check, context.tree)
        seen.extend([result.outcomes, cached.outcomes])
        return Evidence()

    shop.write({"prices.py": WRONG})
    review = await review_with(ReviewStage(look, after_hard_failure=True), check=f"{CHECK} -rA")
    tests = {"test_prices.py::test_none": "passed", "test_prices.py::test_ten_percent": "failed"}
    assert seen == [tests, tests]
    assert "outcomes" not in review.model_dump_json()


async def test_an_optional_stage_keeps_to_its_time_and_caches_no_cut_run(review_with):
    seen = []

    async def slow(context, evidence):
        seen.append(context.runner.budget.left <= 0.2)
        for _ in range(2):
            with pytest.raises(OutOfTime):
                await context.runner.run_in_copy(Check(run="sleep 100"), context.tree)
        return Evidence([note("unmeasured", f"{context.runner.budget.left} s were left")])

    async def later(context, evidence):
        seen.append(context.runner.budget.left)
        return Evidence()

    review = await review_with(ReviewStage(slow, max_seconds=0.2), ReviewStage(later))
    assert (review.verdict, review.findings[0].message) == ("pass", "0 s were left")
    assert seen == [True, math.inf]


async def test_a_stage_that_runs_out_of_time_adds_only_a_progress_line(review_with, services):
    async def slow(context, evidence):
        await context.runner.run_in_copy(Check(run="sleep 100"), context.tree)
        return Evidence([note("unreached", "So.")])

    review = await review_with(ReviewStage(slow, max_seconds=0.2))
    assert (review.verdict, review.findings) == ("pass", [])
    events = await services.store.whole_log(f"review:{review.id}")
    assert any("no time left for `sleep 100`" in event.summary for event in events)


async def test_a_running_review_shows_what_it_has_and_keeps_it_if_cancelled(review_with, services):
    waiting = asyncio.Event()

    async def hang(context, evidence):
        context.progress.add_usage(Usage(requests=1))
        await context.progress.emit("check", "Waiting", 600)
        waiting.set()
        await asyncio.Event().wait()

    review = await review_with(ReviewStage(hang, max_seconds=300), wait=False)
    await waiting.wait()
    running = await services.reviews.get(review.id)
    assert 0 < (running.deadline - running.started_at).total_seconds() < 600
    ended = await services.reviews.cancel(review.id)
    assert (running.state, ended.state, ended.deadline) == ("running", "cancelled", None)
    for each in (running, ended):
        assert (each.checks[0].status, each.usage.requests) == ("passed", 1)


async def test_a_stage_that_breaks_accepts_nothing(review_with):
    async def broken(context, evidence):
        raise KeyError("bug")

    review = await review_with(ReviewStage(broken))
    assert (review.state, review.verdict, review.fault.setup) == ("fault", None, False)
    assert (review.summary.startswith("An internal fault"), len(review.checks)) == (True, 1)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (KeyError("bug"), "fault"),
        (ReviewFault(f"{INTERNAL}, says the provider."), "reviewFault"),
        (ReviewFault("No such tool.", "setup"), "setup"),
    ],
)
async def test_a_run_pauses_by_the_kind_of_fault_and_not_its_words(
    services, shop, monkeypatch, error, reason
):
    async def broken(context, evidence):
        raise error

    monkeypatch.setattr(pipeline, "STAGES", (ReviewStage(broken),))
    caller = dispatch.Caller(services, {"PATH": os.environ["PATH"]}, notify=None)
    create = {"cwd": str(shop.path), "objective": "x", "checks": ["true"]}
    params = {"create": create, "agentCommand": "touch work"}
    task = await dispatch.call(caller, METHODS["task/run"], params)
    task = await dispatch.call(caller, METHODS["task/wait"], {"taskId": task.id, "waitMs": 150_000})
    assert task.pause.reason == reason
