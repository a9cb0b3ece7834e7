"""A database that is damaged as a whole, in one page, or in one row."""

import sqlite3
from contextlib import closing

import pytest

from tests.server.execution.conducted.stage import WORK, Stage
from tests.support.hooks import Window, pipe
from waypost import WaypostError

PAGE = 4096


def sql(world, statement, *values):
    with closing(sqlite3.connect(world.home / "waypost.db")) as database, database:
        return database.execute(statement, values).fetchall()


def newer(data):
    return data[:60] + (99).to_bytes(4, "big") + data[64:]


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda data: b"nonsense" + data[8:], "move it aside"),
        (lambda data: data[: 2 * PAGE + 100], "move it aside"),
        (newer, "Upgrade Waypost"),
    ],
    ids=["header", "truncated", "newer"],
)
def test_a_file_that_cannot_be_used_is_left_as_it_is(own_world, shop, tmp_path, spoil, advice):
    task = own_world.connect().call("task/create", cwd=shop, objective="Kept")
    own_world.stop()
    path = own_world.home / "waypost.db"
    sound = path.read_bytes()
    path.write_bytes(spoil(sound))

    ran = own_world.cli("status", cwd=shop)
    assert (ran.code, str(path) in ran.err, advice in ran.err) == (2, True, True), ran
    window = Window(own_world, "claude", shop, {"TMPDIR": str(tmp_path)})
    assert advice in window.start()["systemMessage"]
    assert pipe(window.env, "claude", window.payload("UserPromptSubmit", prompt="On")).text == ""
    assert path.read_bytes() == spoil(sound)

    path.write_bytes(sound)
    assert own_world.connect().call("task/list")["tasks"] == [task]


def test_a_damaged_page_ends_a_run_with_the_cause(own_world, shop, tmp_path):
    stage, path = Stage(own_world, shop, tmp_path), own_world.home / "waypost.db"
    agent = f"{WORK}; {stage.sign('begun')}; {stage.gate('damaged')}"
    options = ["--agent-command", agent, "--check", "true"]
    with own_world.spawn("run", "Migrate", *options, cwd=shop, text=True) as run:
        stage.signed("begun")
        # A checkpoint from outside makes the daemon read its pages anew.
        ((page,),) = sql(own_world, "SELECT rootpage FROM sqlite_master WHERE name = 'records'")
        sql(own_world, "PRAGMA wal_checkpoint(TRUNCATE)")
        with path.open("r+b") as file:
            file.seek((page - 1) * PAGE)
            file.write(b"\xff" * PAGE)
        stage.open("damaged")
        out, err = run.communicate()
    assert (run.returncode, "It is damaged" in out + err) == (3, True), out + err
    assert "move it aside" in stage.cli("status").err
    path.rename(tmp_path / "aside.db")
    assert stage.cli("run", "Migrate", *options).code == 0


def test_a_damaged_task_is_made_anew_from_its_log(own_world, shop, tmp_path):
    stage = Stage(own_world, shop, tmp_path)
    done = stage.run()
    unfinished = stage.client.call("task/create", cwd=shop, objective="Later")
    own_world.stop()
    sql(own_world, "UPDATE records SET body = CAST(x'7bff' AS TEXT) WHERE kind = 'task'")
    client = own_world.connect()
    assert stage.cli("gc", "--days", "0").code == 0
    assert client.call("task/list")["tasks"] == [unfinished, done]


def test_any_other_damaged_record_is_refused_once_and_kept_aside(own_world, shop):
    own_world.pid()
    first, second = (
        own_world.cli("verify", "--check", check, "--json", cwd=shop).json
        for check in ("true", ":")
    )
    window = Window(own_world, "claude", shop)
    window.start()
    own_world.stop()
    spoil = "UPDATE records SET body = '{\"id\": []}' WHERE id IN (?, ?) AND kind != 'window'"
    sql(own_world, spoil, first["id"], window.id)

    client = own_world.connect()
    with pytest.raises(WaypostError, match=f"review {first['id']} .* damaged.*Try again"):
        client.call("review/get", reviewId=first["id"])
    assert client.call("review/list")["reviews"] == [second]
    assert "deny" in str(window.before(window.call("waypost approve")))
    assert sql(own_world, "SELECT count(*) FROM records WHERE kind = 'damaged'") == [(2,)]


def test_a_record_with_a_later_version_s_value_is_left_for_that_version(own_world, shop):
    def reword(old, new):
        own_world.stop()
        for table in ("records", "events"):
            sql(own_world, f"UPDATE {table} SET body = replace(body, ?, ?)", old, new)
        return own_world.connect()

    client = own_world.connect()
    id = client.call("task/create", cwd=shop, objective="Kept")["id"]
    task = client.call("task/pause", taskId=id)
    known, later = '"reason":"user"', '"reason":"quota"'
    with pytest.raises(WaypostError, match="Upgrade Waypost"):
        reword(known, later).call("task/get", taskId=id)
    assert own_world.cli("gc", "--days", "0").code == 0
    client = reword(later, known)
    assert client.call("task/list")["tasks"] == [task]
    assert client.call("events/list")["events"]


def test_a_damaged_event_is_shown_as_one_and_hides_no_other(own_world, shop):
    client = own_world.connect()
    task = client.call("task/create", cwd=shop, objective="First")
    client.call("task/edit", taskId=task["id"], objective="Second")
    before = client.call("events/list")["events"]
    sql(own_world, "UPDATE events SET body = 'x' WHERE seq = 1")
    damaged, *others = client.call("events/list")["events"]
    assert (damaged["seq"], damaged["kind"], others) == (1, "store/damaged", before[1:])
