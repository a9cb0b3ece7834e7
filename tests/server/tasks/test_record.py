"""The codes of a stored task, and tasks that release 0.1.0 stored without them."""

from tests.support.lifecycle import Driven
from waypost_protocol.tasks import Run
from waypost_server.execution.attached import turn_rules
from waypost_server.store import Record, Store
from waypost_server.tasks.commands import controls
from waypost_server.tasks.environments import Environments
from waypost_server.tasks.lifecycle import replay
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import KIND, Tasks

UNBOUNDED = "No spend, token or time limit binds this run, and no sandbox confines its agent."
SILENT = {"reason": "stalled", "message": "Background work has not reported for 30", "next": ""}


def stored_by_0_1(**fields):
    driven = Driven()
    driven.task = TaskRecord.model_validate(driven.task.model_dump(exclude={"internal"}) | fields)
    return driven


def test_old_warnings_about_work_going_on_go_with_the_task():
    driven = stored_by_0_1(warnings=[UNBOUNDED, "Waiting for background work: x", "Lasting"])
    assert turn_rules.waits_for_jobs(driven.task)
    assert driven.do(controls.cancel).warnings == ["Lasting"]


def test_an_old_pause_for_silent_background_work_still_lifts_by_itself():
    assert (
        stored_by_0_1(pause=SILENT, state="paused").do(turn_rules.lift_silence_pause).state
        == "active"
    )


def test_the_code_decides_and_not_the_sentence():
    driven = Driven()
    driven.do(controls.warn, text=UNBOUNDED)
    driven.do(controls.pause, **SILENT)
    assert driven.do(turn_rules.lift_silence_pause).state == "paused"
    driven.do(controls.resume)
    driven.do(controls.pause, reason="stalled", message="Any", code="silentBackgroundWork")
    assert replay(driven.log) == driven.task
    assert driven.do(turn_rules.lift_silence_pause).state == "active"
    assert driven.do(controls.cancel).warnings == [UNBOUNDED]


def test_a_pause_by_the_person_does_not_lift_with_the_one_that_it_replaced():
    driven = Driven()
    driven.do(controls.pause, reason="stalled", code="silentBackgroundWork")
    driven.do(controls.pause)
    assert driven.do(turn_rules.lift_silence_pause).state == "paused"


async def test_a_task_that_was_stored_with_a_run_and_a_session_keeps_the_session(tmp_path):
    task = stored_by_0_1(sessionId="s", run=Run(agent_timeout=1, max_steps=1)).task
    store = await Store.open(tmp_path / "waypost.db")
    try:
        await store.commit(records=[Record(KIND, task.id, task, live=True)])
        await (tasks := Tasks(store, Environments(store))).recover()
        assert tasks.of_session("s").run is None
    finally:
        await store.close()
