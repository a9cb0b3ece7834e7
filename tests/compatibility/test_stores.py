"""What a release stored opens whole. The files under `stores/` are never written again."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import waypost_server
from tests.compatibility.sample import FOLDER, STORES
from tests.server.guard.desk import STRAY
from tests.support.harness import sh
from waypost_protocol.batches import Batch
from waypost_protocol.budgets import Spent
from waypost_protocol.handoffs import Handoff
from waypost_protocol.methods.conduct import PlanDraft
from waypost_protocol.methods.consult import Exchange
from waypost_protocol.methods.review import EvidenceList, Output
from waypost_protocol.methods.session import PromptResult
from waypost_protocol.reviews import Review
from waypost_server.config.keys import SharedKeys
from waypost_server.config.loader import Trust
from waypost_server.execution import consultation
from waypost_server.execution.planning import plan_jobs
from waypost_server.execution.queue import task_queue
from waypost_server.execution.queue.required_variables import RequiredVariables
from waypost_server.guard import batch_store, windows
from waypost_server.guard.handoffs import handoff_store
from waypost_server.harnesses.hooks import call_ids
from waypost_server.harnesses.settings import installation
from waypost_server.llm import evidence_packet
from waypost_server.maintenance.retention import RetentionHistory
from waypost_server.reviews import record
from waypost_server.reviews.check_cache import LastPass
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.waivers import Waiver
from waypost_server.runtime.loop_detection import LoopState
from waypost_server.runtime.repeat_protection import UnconfirmedCall
from waypost_server.sessions import records, session_config
from waypost_server.store import Store
from waypost_server.tasks import artifacts, environments, factory, registry
from waypost_server.tasks.record import TaskRecord

SPELT_OUT = {
    "environment": environments.StoredEnvironment,
    "output": Output,
    "passed": LastPass,
    "request": factory.CreationReceipt,
    "result": CheckRun,
    "trust": Trust,
    "upkeep": RetentionHistory,
    "waiver": Waiver,
}
# Under the server's own names for the kinds, so that one which is renamed is missed.
READERS = SPELT_OUT | {
    artifacts.KIND: artifacts.CheckArtifacts,
    batch_store.KIND: Batch,
    session_config.ADDED: session_config.AddedContracts,
    registry.DAY: Spent,
    plan_jobs.KIND: PlanDraft,
    evidence_packet.KIND: EvidenceList,
    consultation.KIND: Exchange,
    batch_store.ANSWER_KIND: PromptResult,
    handoff_store.KIND: Handoff,
    call_ids.KIND: call_ids.Running,
    handoff_store.MANIFEST_KIND: handoff_store.Manifest,
    record.KIND: Review,
    records.SESSION: records.StoredSession,
    records.CALL: records.Call,
    records.LOOP_STATE: LoopState,
    records.FACTS: records.FactSheet,
    records.UNCONFIRMED_CALL: UnconfirmedCall,
    records.PROMPT: records.PromptReceipt,
    records.TURN: records.TurnEnding,
    installation.KIND: installation.OriginalState,
    registry.KIND: TaskRecord,
    session_config.TRUSTED: SharedKeys,
    task_queue.KIND: RequiredVariables,
    windows.KIND: windows.GuardWindow,
}


@pytest.fixture(params=sorted(path.name for path in STORES.iterdir()))
def then(request, own_world):
    """Puts a release's store in the home, and gives what that release said of it."""
    shutil.copy(STORES / request.param / "waypost.db", own_world.home)
    return json.loads((STORES / request.param / "answers.json").read_text())


def as_far_as(old, new):
    """`new` without the fields, and the later items, that `old` does not have."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list):
        return list(map(as_far_as, old, new))
    return new


def test_the_kinds_that_have_no_constant_are_spelt_as_in_the_source():
    source = "".join(f.read_text() for f in Path(waypost_server.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'\bRecord\(\s*"(\w+)"', source)) == set(SPELT_OUT)


def test_every_kind_of_record_is_in_some_release_s_store():
    stored = set()
    for file in STORES.glob("*/waypost.db"):
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
            stored |= {kind for (kind,) in database.execute("SELECT kind FROM records")}
    assert stored == set(READERS)


async def test_every_record_is_read_with_all_its_fields(own_world, then):
    path = own_world.home / "waypost.db"
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT kind, id, body FROM records").fetchall()
    store = await Store.open(path)
    try:
        assert rows
        for kind, id, body in rows:
            old, new = json.loads(body), await store.get(kind, id, READERS[kind])
            assert as_far_as(old, new.model_dump(mode="json")) == old, kind
    finally:
        await store.close()


def test_the_daemon_gives_the_same_answers(own_world, then):
    client = own_world.connect()
    for method, params, answer in then["answers"]:
        assert as_far_as(answer, client.call(method, params)) == answer, method


def test_a_held_message_can_still_be_let_through(own_world, then):
    client, login = own_world.connect(), {"sessionId": then["sessions"]["login"]}
    (held,) = client.call("guard/history", login)["batches"]
    assert held["messages"][0]["text"] == STRAY
    client.call("guard/allow", login, token=held["token"])
    assert STRAY in client.call("session/prompt", login, text="Go on")["context"]


def test_a_call_whose_result_was_lost_is_still_not_repeated(own_world, then):
    client, session = own_world.connect(), {"sessionId": then["sessions"]["publisher"]}
    stored = client.call("session/get", session)
    call = {"callId": "again", "tool": sh("npm publish"), "at": stored["lastEventAt"]}
    answer = client.call("session/beforeTool", session | call, cwd=FOLDER / "project")
    assert answer["rule"] == "reconcile"
