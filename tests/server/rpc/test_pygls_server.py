"""What can be seen only from inside the daemon's process."""

import asyncio
import gc
import json
import socket

import pytest

from tests.support.wire import framed, request
from waypost_protocol.home import Home
from waypost_protocol.methods import METHODS
from waypost_server.rpc import connection, dispatch, framing, pygls_server
from waypost_server.services import Services


class Link:
    async def open(self, services):
        ours, theirs = socket.socketpair()
        streams = await asyncio.open_unix_connection(sock=theirs)
        self.serving = asyncio.create_task(connection.serve(services, *streams))
        self.reader, self.writer = await asyncio.open_unix_connection(sock=ours)
        await self.exchange(request("initialize", {"capabilities": {}}))
        return self

    async def exchange(self, message):
        self.writer.write(framed(message))
        return json.loads(await framing.read_body(self.reader))

    async def close(self):
        self.writer.close()
        await self.serving


@pytest.fixture
async def services(tmp_path):
    started = await Services.start(Home(tmp_path))
    yield started
    await started.close()


def protocols():
    gc.collect()
    return [found for found in gc.get_objects() if type(found) is pygls_server.Protocol]


def test_every_method_of_the_table_has_a_handler():
    assert dispatch.HANDLERS.keys() == METHODS.keys()


async def raises(caller, params):
    raise KeyError("a private detail")


async def gives_no_json(caller, params):
    return object()


@pytest.mark.parametrize("handler", [raises, gives_no_json])
async def test_a_fault_is_logged_and_the_client_gets_a_short_error(
    services, monkeypatch, caplog, handler
):
    monkeypatch.setitem(dispatch.HANDLERS, "daemon/status", handler)
    link = await Link().open(services)
    error = (await link.exchange(request("daemon/status")))["error"]
    await link.close()
    assert error["code"] == -32603
    assert "private" not in str(error)
    assert "Traceback" in caplog.text


async def test_notifications_and_closed_connections_leave_nothing_behind(services):
    others = {id(protocol) for protocol in protocols()}
    link = await Link().open(services)
    for method in ("initialized", "daemon/status", "$/setTrace", "no/such") * 20:
        link.writer.write(framed({"jsonrpc": "2.0", "method": method, "params": {"value": "off"}}))
    await link.exchange(request("daemon/status"))
    assert [len(p._request_futures) for p in protocols() if id(p) not in others] == [0]
    await link.close()
    assert [p for p in protocols() if id(p) not in others] == []
