"""What people accepted under release 0.1.0 holds, however its findings are worded today."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.compatibility.waiver_sample import CHECK, EDITS
from tests.support.shop import TESTS
from tests.support.world import BIN, QUICK_PYTEST, Repo
from waypost_protocol.checks import Check
from waypost_protocol.home import Home
from waypost_protocol.reviews import Review
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.reviews.waivers import Waiver
from waypost_server.services import Services
from waypost_server.store import Record
from waypost_server.tasks.review_options import ReviewOptions
from waypost_server.workspace.repository import Repository

ROWS = json.loads((Path(__file__).parent / "stores/0.1.0/waivers.json").read_text())
MODELS = {"waiver": Waiver, "review": Review}
RECORDS = [Record(kind, id, MODELS[kind].model_validate(body), of) for kind, id, of, body in ROWS]


@pytest.fixture
async def still_blocks(tmp_path, tmp_path_factory, monkeypatch):
    """Reviews an edit. Says whether it blocks where `verify` accepted it, and in the old task."""
    services = await Services.start(Home(tmp_path_factory.mktemp("home")))
    await services.store.commit(records=RECORDS)
    waivers, seen = services.reviews.waivers, []
    apply = type(waivers).apply

    async def look(self, evidence, review, context):
        seen.append((evidence, context))
        return evidence

    monkeypatch.setattr(type(waivers), "apply", look)

    async def still_blocks(rule, edit, reword=str):
        repo = Repo(tmp_path / "repo", EDITS[rule][0])
        repo.write(edit)
        repository = await Repository.find(repo.path)
        env = {"PATH": f"{BIN}:{os.defpath}", **QUICK_PYTEST}
        base, options = await repository.tree_of("HEAD"), ReviewOptions(measure_proof=False)
        spec = ReviewSpec("completion", base, [Check(run=CHECK)], options=options)
        workdir = await services.workdirs.checkout(repository, env)
        await services.reviews.ended((await services.reviews.verify(workdir, spec)).id)
        evidence, context = seen[-1]
        [finding] = [f for f in evidence.waivable if f.rule == rule and f.blocking]
        finding.message = reword(finding.message)
        # The old keys have the path of a folder that is gone, so each review is put back there.
        old = [r.value for r in RECORDS if r.kind == "review" and f"/{rule}/" in r.value.repository]
        blocks = []
        for review in sorted(old, key=lambda review: bool(review.task_id)):
            now = review.model_copy(update={"id": "r-new", "started_at": datetime.now(UTC)})
            applied = await apply(waivers, evidence, now, context)
            blocks += [f.blocking for f in applied.waivable if f.id == finding.id]
        return blocks

    yield still_blocks
    await services.close()


@pytest.mark.parametrize("rule", EDITS)
async def test_an_old_waiver_holds_in_other_words(still_blocks, rule):
    def reword(message):
        return " ".join(word for word in f"Look: {message}".split() if word not in ("the", "is"))

    assert await still_blocks(rule, EDITS[rule][1], reword) == [False, False]


async def test_an_old_waiver_does_not_hold_for_another_test(still_blocks):
    other = TESTS.replace("def test_none():\n    assert discounted(200, 0) == 200\n", "")
    assert await still_blocks("testRemoved", {"test_prices.py": other}) == [True, True]
