"""Each way in which stock pygls fails a shared daemon, over the real socket."""

import json

import pytest

from tests.support.wire import Wire, framed, request
from tests.support.world import eventually

STATUS = request("daemon/status")


@pytest.fixture
def raw(world):
    wire = Wire.to(world)
    yield wire
    wire.close()


@pytest.fixture
def wire(raw):
    return raw.initialize()


@pytest.mark.parametrize(
    "message",
    [
        STATUS,
        STATUS | {"params": []},
        STATUS | {"params": None},
        STATUS | {"extra": 1},
        STATUS | {"params": {"from": 1, "a-b": {"jsonrpc": "2.0"}, "_x": {"b": 1}}},
        STATUS | {"id": "text"},
        STATUS | {"id": 0},
    ],
)
def test_unusual_requests_are_answered(wire, message):
    reply = wire.exchange(message)
    assert reply["id"] == message["id"]
    assert "pid" in reply["result"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{broken", -32700),
        (b"", -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700),
        (b"[" * 100_000, -32600),
        (json.dumps([STATUS]).encode(), -32600),
        (b"7", -32600),
        (b'{"id":1,"method":"daemon/status"}', -32600),
        (b'{"jsonrpc":"2.0","id":{},"method":"daemon/status"}', -32600),
        (json.dumps(request("no/such")).encode(), -32601),
        (json.dumps(request("task/get", [1])).encode(), -32602),
        (json.dumps(request("task/get", {"taskId": 7})).encode(), -32602),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_messages_get_an_error_and_the_connection_lives(wire, body, code):
    reply = wire.exchange(body)
    assert reply["error"]["code"] == code
    assert "id" in reply
    assert "result" in wire.exchange(STATUS)


@pytest.mark.parametrize(("depth", "outcome"), [(190, "result"), (201, "error")])
def test_nesting_is_limited(wire, depth, outcome):
    params = json.loads('{"a":' * depth + "1" + "}" * depth)
    reply = wire.exchange(request("daemon/status", params, id=5))
    assert (reply["id"], outcome in reply) == (5, True)


def test_half_a_surrogate_pair_loses_only_itself(wire, shop):
    reply = wire.exchange(request("task/create", {"cwd": str(shop.path), "objective": "a\ud83db"}))
    assert reply["result"]["objective"] == "a?b"


def test_headers_are_read_in_any_case_and_order(wire):
    body = json.dumps(STATUS).encode()
    wire.write(b"Content-Type: x; charset=utf-8\r\ncontent-length:%d\r\n\r\n%b" % (len(body), body))
    assert "result" in wire.read()


@pytest.mark.parametrize(
    "data", [b"Content-Type: x\r\n\r\n", b"Content-Length: -1\r\n\r\n", b'{"jsonrpc":"2.0"}\n']
)
def test_a_missing_length_is_refused(wire, data):
    wire.write(data)
    assert "Content-Length" in wire.read()["error"]["message"]
    assert wire.read() is None


def test_a_huge_length_is_refused_before_its_body(wire):
    wire.write(b"Content-Length: 99999999999999\r\n\r\n")
    assert wire.read()["error"]["data"]["reason"] == "limit"


def test_a_message_over_the_limit_is_passed_over(wire):
    assert wire.exchange(b" " * (16 * 2**20 + 1))["error"]["data"]["reason"] == "limit"
    assert "result" in wire.exchange(STATUS)


def test_the_lsp_lifecycle_is_per_connection(raw, client):
    assert raw.exchange(STATUS)["error"]["code"] == -32002
    raw.initialize()
    assert raw.exchange(request("shutdown")) == {"jsonrpc": "2.0", "id": 1, "result": None}
    assert raw.exchange(STATUS)["error"]["code"] == -32600
    assert raw.exchange({"jsonrpc": "2.0", "method": "exit"}) is None
    assert "pid" in client.call("daemon/status")


def test_a_wait_can_be_cancelled(wire, client, shop):
    shop.write({"prices.py": "changed"})
    review = client.call("review/verify", cwd=shop, checks=["sleep 100"])
    wire.write(framed(request("review/wait", {"reviewId": review["id"]}, id=9)))
    reply = wire.exchange({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": 9}})
    assert (reply["id"], reply["error"]["code"]) == (9, -32800)
    assert client.call("review/cancel", reviewId=review["id"])["state"] == "cancelled"


def test_each_client_gets_its_own_answers(wire, world):
    other = Wire.to(world).initialize()
    wire.write(framed(STATUS | {"id": "mine"}))
    assert other.exchange(STATUS | {"id": "theirs"})["id"] == "theirs"
    assert wire.read()["id"] == "mine"
    other.close()


def test_writes_sent_just_before_leaving_are_made(world, client, shop):
    wire = Wire.to(world).initialize()
    for n in range(10):
        wire.write(framed(request("task/create", {"cwd": str(shop.path), "objective": "x"}, n)))
    wire.close()
    assert eventually(lambda: len(client.call("task/list", cwd=shop)["tasks"]) == 10)


def test_a_client_that_does_not_read_is_dropped(own_world, shop):
    client = own_world.connect()
    task = client.call("task/create", cwd=shop, objective="x" * 99_000)
    deaf = Wire.to(own_world).initialize()
    deaf.write(framed(request("task/get", {"taskId": task["id"]})) * 400)
    eventually(lambda: "does not read" in own_world.log())
    assert client.call("task/get", taskId=task["id"])["id"] == task["id"]
    deaf.close()


def test_a_standalone_daemon_ends_when_its_client_no_longer_reads(own_world):
    with own_world.spawn("serve", "--standalone") as server:
        wire = Wire(server.stdout, server.stdin)
        wire.initialize()
        server.stdout.close()
        wire.write(framed(request("daemon/status")))
        assert server.wait() == 0
