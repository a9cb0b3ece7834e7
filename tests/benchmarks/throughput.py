"""Durable events a second from 16 clients, against those from one.

    python -m tests.benchmarks.throughput

Each client has a connection and a session, and waits for every answer. One process drives them all
and does little else, so that a second core is left to the daemon.
"""

import itertools
import selectors
import time

from tests.benchmarks.measuring import fresh_world, medians, shell_call, show
from tests.support.wire import Wire, framed, request
from tests.support.world import Repo

CLIENTS, ROUNDS, SECONDS = 16, 7, 2


def calls(session, cwd):
    for n in itertools.count():
        call = shell_call(session, n)
        yield framed(request("session/beforeTool", call | {"cwd": cwd}))
        result = {"sessionId": session, "callId": call["callId"], "status": "ok", "output": str(n)}
        yield framed(request("session/afterTool", result))


def events_a_second(clients):
    answered, started = 0, time.perf_counter()
    with selectors.DefaultSelector() as selector:
        for wire, messages in clients:
            selector.register(wire.source, selectors.EVENT_READ, (wire, messages))
            wire.write(next(messages))
        while selector.get_map():
            for key, _ in selector.select():
                wire, messages = key.data
                assert "result" in wire.read()
                answered += 1
                if time.perf_counter() - started < SECONDS:
                    wire.write(next(messages))
                else:
                    selector.unregister(wire.source)
    return answered / (time.perf_counter() - started)


def main():
    with fresh_world() as (world, folder):
        cwd = str(Repo(folder / "project", {"README": ""}).path)
        alone, *together = [
            (Wire.to(world).initialize(), calls(f"s{n}", cwd)) for n in range(1 + CLIENTS)
        ]
        one, many = medians(
            ROUNDS, lambda: events_a_second([alone]), lambda: events_a_second(together)
        )
    detail = f"{many:,.0f} / {one:,.0f} events a second"
    show(f"{CLIENTS} clients / one", detail, many / one, at_least=2)


if __name__ == "__main__":
    main()
