"""Each limit that the manual states, met by a daemon with little memory to spare."""

import resource
import socket
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.server.execution.conducted.stage import WORK, Stage
from tests.server.guard.desk import LOGIN, STRAY
from tests.support.harness import Harness, editing
from tests.support.hooks import Window, pipe
from tests.support.shop import attempts
from tests.support.wire import Wire, framed, request
from tests.support.world import World, eventually
from waypost import WaypostError
from waypost_protocol.home import Home

MIB = 2**20
SPARE = 400 * MIB
NEARLY_A_MESSAGE = 15 * MIB


@pytest.fixture(scope="module")
def _capped_world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("capped"))
    pid = world.pid()
    cap = psutil.Process(pid).memory_info().data + SPARE
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
    yield world
    world.stop()


@pytest.fixture
def world(_capped_world):
    pid, before = _capped_world.pid(), len(_capped_world.log())
    yield _capped_world
    assert _capped_world.pid() == pid
    assert "Traceback" not in _capped_world.log()[before:]


def refused(call, *arguments, **params):
    with pytest.raises(WaypostError) as caught:
        call(*arguments, **params)
    assert caught.value.reason == "limit", caught.value.message
    assert len(caught.value.message) < 2000
    return caught.value.message


@pytest.mark.parametrize(
    ("terms", "stated"),
    [
        (lambda: {"objective": "x" * 17 * MIB}, "16 MiB"),
        (lambda: {"objective": "x" * NEARLY_A_MESSAGE}, "100000"),
        (lambda: {"checks": ["true"] * 1_000_000}, "100"),
        (lambda: {"checks": ["x" * 10_001]}, "10000"),
        (lambda: {"checklist": ["x"] * 1_000_000}, "100"),
        (lambda: {"plan": {"steps": [{"title": "x"}] * 200_000}}, "2000"),
    ],
    ids=["message", "objective", "checks", "command", "checklist", "steps"],
)
def test_too_much_in_a_request_is_refused_with_the_limit(client, shop, terms, stated):
    assert stated in refused(client.call, "task/create", {"cwd": shop, "objective": "x"} | terms())


def test_a_message_nested_a_million_deep_is_refused(world):
    wire = Wire.to(world).initialize()
    assert "200 deep" in wire.exchange(b"[" * 10**6 + b"]" * 10**6)["error"]["message"]
    wire.close()


def test_a_huge_configuration_or_plan_is_refused_unread(client, shop):
    with (huge := shop.path / ".waypost.toml").open("wb") as file:
        file.truncate(2 * SPARE)
    assert "4 MiB" in refused(client.call, "review/verify", cwd=shop)
    plan = huge.rename(shop.path.parent / "plan.toml")
    assert "4 MiB" in refused(client.call, "task/create", cwd=shop, objective="x", planFile=plan)


def test_facts_are_bounded_in_size_and_number(world, shop):
    agent = Harness(world, shop.path)
    assert "4000" in refused(agent.fact, "big", "x" * NEARLY_A_MESSAGE)
    for number in range(500):
        agent.fact(f"n{number}", number)
    assert "500" in refused(agent.fact, "more", 1)


def test_the_largest_events_of_a_session_are_taken_and_cut(world, shop):
    agent, text = Harness(world, shop.path), "ab c=d\n" * (NEARLY_A_MESSAGE // 8)
    assert agent.say(text)["decision"] == "admit"
    agent.run(text, output=text)
    agent.write("big.json", text)
    assert agent.stop(text)["decision"] == "stop"
    assert len(agent.events("result")[0]["data"]["output"]) < 4100
    assert len(str(agent.events())) < 100_000


def test_huge_calls_that_never_report_are_not_kept_in_memory(world, shop):
    agent, tool = Harness(world, shop.path), editing("a.txt", text="x" * 8 * MIB)
    for _ in range(60):
        assert agent.ask(tool) == {"decision": "allow"}


def test_a_hook_passes_a_payload_over_the_limit_and_says_so(world):
    ran = pipe(world.env, "claude", b" " * (16 * MIB + 1))
    assert (ran.code, "16 MiB" in ran.json["systemMessage"]) == (0, True)


def test_what_a_batch_has_no_room_for_does_not_reach_the_agent(world, shop):
    window = Window(world, "claude", shop)
    window.prompt(LOGIN[0])
    assert window.prompt(f"New topic: {STRAY}")["decision"] == "block"
    reply = window.prompt("x" * 2_000_001)
    assert (reply["decision"], "2,000,000 characters" in reply["reason"]) == ("block", True)


def test_floods_of_output_and_a_huge_file_are_cut(world, shop, tmp_path):
    stage = Stage(world, shop, tmp_path)
    flood = f"head -c {SPARE + 100 * MIB} /dev/zero"
    agent = f"{WORK}; {flood}; yes 'x = 1' | head -c {20 * MIB} > huge.py"
    stage.start(attempts(agent, "true"), create={"checks": [flood]})
    task = stage.wait()
    stage.clear()
    review = stage.client.call("review/get", reviewId=task["nodes"][0]["objection"]["reviewId"])
    output = stage.client.call("review/output", outputId=review["checks"][0]["outputId"])["text"]
    assert (len(output) < MIB + 100, "bytes left out" in output) == (True, True)
    assert "fileUnread" in [finding["rule"] for finding in review["findings"]]
    assert "1 MiB" in refused(
        stage.client.call, "review/file", reviewId=review["id"], path="huge.py"
    )


def test_a_follower_that_never_reads_holds_up_nobody_and_misses_nothing(world, client, shop):
    wire = Wire.to(world).initialize()
    task = client.call("task/create", cwd=shop, objective="x")
    wire.exchange(request("events/subscribe", {"subject": f"task:{task['id']}"}))
    for number in range(60):
        client.call("task/edit", taskId=task["id"], objective=f"{number} {'x' * 99_000}")
    objectives = [wire.read()["params"]["data"]["task"]["objective"] for _ in range(60)]
    assert [int(text.split()[0]) for text in objectives] == list(range(60))
    wire.close()


def test_clients_that_never_read_do_not_fill_the_memory(world, client, shop):
    task = client.call("task/create", cwd=shop, objective="x")
    hello = framed(request("initialize", {"capabilities": {}}))
    page = {"subject": f"task:{task['id']}", "limit": 1000}
    others = client.call("daemon/status")["clients"]
    with ExitStack() as stack:
        askers = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(3)]
        for number in range(60):
            client.call("task/edit", taskId=task["id"], objective=f"{number}{'x' * 99_000}")
        for asker in askers:
            asker.connect(str(Home(world.home).socket()))
            with suppress(ConnectionError):
                asks = (framed(request("events/list", page, id=n)) for n in range(2, 600))
                asker.sendall(hello + b"".join(asks))
        assert client.call("task/cancel", taskId=task["id"])["state"] == "cancelled"
        assert eventually(lambda: world.log().count("does not read") == len(askers))
    assert eventually(lambda: client.call("daemon/status")["clients"] <= others)


def test_millions_of_wrong_items_are_one_fault(client):
    tool = {"name": "Read", "kind": "read", "paths": [1] * 3_000_000}
    with pytest.raises(WaypostError, match="valid string"):
        client.call("session/beforeTool", sessionId="s", callId="c", tool=tool)
