"""A durable `session/beforeTool` against an empty request to stock pygls, both on stdio.

    python -m tests.benchmarks.gate [EVENTS]

Three servers take turns, so that whatever else the machine does falls on all alike: pygls, a daemon
whose session has 100 events, and one whose session has EVENTS (100,000).
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measuring import shell_call, show, versus
from tests.support.world import BIN, Repo, clean_environment
from waypost.client import frame

STOCK = """
from pygls.lsp.server import LanguageServer
server = LanguageServer("stock", "1")
server.feature("empty")(lambda params: {})
server.start_io()
"""
ROUNDS, BURST = 40, 25
FILLING_BATCH = 100


class Stdio:
    def __init__(self, command, env):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env)
        self.sent = 0
        self.call("initialize", processId=None, rootUri=None, capabilities={})

    def send(self, method, **params):
        self.sent += 1
        self.process.stdin.write(frame({"id": self.sent, "method": method, "params": params}))
        self.process.stdin.flush()

    def receive(self):
        headers = iter(self.process.stdout.readline, b"\r\n")
        (length,) = [int(line[15:]) for line in headers if line.startswith(b"Content-Length:")]
        return json.loads(self.process.stdout.read(length))["result"]

    def call(self, method, **params):
        self.send(method, **params)
        return self.receive()

    def close(self):
        self.process.stdin.close()
        self.process.wait()


def standalone(folder):
    env = clean_environment(folder) | {"WAYPOST_HOME": str(folder / "home")}
    return Stdio([BIN / "waypost", "serve", "--standalone"], env)


def filled(folder, repository, events):
    daemon = standalone(folder)
    daemon.call("session/open", sessionId="s", cwd=str(repository.path))
    for start in range(0, events // 2, FILLING_BATCH):
        numbers = range(start, min(start + FILLING_BATCH, events // 2))
        for number in numbers:
            daemon.send("session/beforeTool", **shell_call("s", -number - 1))
            daemon.send("session/afterTool", sessionId="s", callId=f"c{-number - 1}", status="ok")
        for _ in range(2 * len(numbers)):
            daemon.receive()
    return daemon


def gate(daemon):
    call = shell_call("s", daemon.sent)
    started = time.perf_counter()
    answer = daemon.call("session/beforeTool", **call)
    seconds = time.perf_counter() - started
    assert answer == {"decision": "allow"}
    daemon.call("session/afterTool", sessionId="s", callId=call["callId"], status="ok")
    return seconds


def empty(server):
    started = time.perf_counter()
    server.call("empty")
    return time.perf_counter() - started


def main(events=100_000):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        repository = Repo(folder / "project", {"README.md": ""})
        sides = [
            (empty, Stdio([sys.executable, "-c", STOCK], clean_environment(folder))),
            (gate, filled(folder / "short", repository, 100)),
            (gate, filled(folder / "long", repository, events)),
        ]
        times = [[] for _ in sides]
        for _ in range(ROUNDS):
            for taken, (measure, server) in zip(times, sides, strict=True):
                taken += [measure(server) for _ in range(BURST)]
        for _, server in sides:
            server.close()
    stock, short, long = map(statistics.median, times)
    show("gate / empty request to pygls", versus(short, stock), short / stock, at_most=3)
    show(f"gate after {events:,} events / 100", versus(long, short), long / short, at_most=1.2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
