"""The search for leaks finds what a worker does get, so that its silence means something."""

from tests.support.leaks import leaks, recording
from tests.support.shop import attempts, writes


def test_it_finds_an_ordinary_check_and_the_work_wherever_they_show(stage):
    seen = stage.folder / "seen"
    check = "echo printed-$((6 * 7)); grep -q written-42 notes.txt # in-command"
    work = attempts("touch notes.txt", writes("notes.txt", "written-42"))
    stage.reconnect({"SOME_VARIABLE": "in-variable"})
    task = stage.run(f"{recording(seen)}; {work}", create={"checks": [check]})

    markers = ["in-command", "printed-42", "written-42", "in-variable", "nowhere"]
    found = leaks(stage.world, task["id"], markers, seen, stage.prompt("main", 2))

    assert {"task/get", "events/list", "events/publish", "review/get"} <= {*found["in-command"]}
    assert {"review/output", "a given text"} <= {*found["printed-42"]}
    assert {"git objects", "task/diff"} <= {*found["written-42"]}
    assert {*found["in-variable"]} == {str(seen / f"main.{n}.env") for n in (1, 2)}
    assert "nowhere" not in found
    assert stage.call("get")["revision"] == task["revision"]
