"""A store that has grown old, and a daemon that has served many.

    python -m tests.benchmarks.footprint [store] [soak]

The daemon writes the 1,000 tasks, of which 50 stay unfinished, and one session of 1,000 events.
SQL then copies that session, closed, with its events and records, until there are a million events.
"""

import json
import socket
import sqlite3
import sys
from contextlib import closing
from functools import partial

import psutil

from tests.benchmarks.measuring import fresh_world, medians, seconds, shell_call, show, versus
from tests.support.hooks import Window
from tests.support.world import Repo

TASKS, UNFINISHED, EVENTS, SESSION_EVENTS = 1000, 50, 1_000_000, 1000
CONNECTIONS, WARM_UP = 10_000, 2000
ORIGINAL = "first-session"


def megabytes(world):
    return psutil.Process(world.pid()).memory_info().rss / 1e6


def tool_call(client, session, number, cwd):
    call = shell_call(session, number)
    client.call("session/beforeTool", call, cwd=cwd)
    result = {"callId": call["callId"], "status": "ok", "output": f"{number} passed"}
    client.call("session/afterTool", result, sessionId=session)


def fill(world, repo):
    client = world.connect()
    steps = [{"title": f"Move table {n}"} for n in range(5)]
    for n in range(TASKS):
        terms = {"objective": f"Migrate service {n}", "checks": ["true"], "plan": {"steps": steps}}
        task = client.call("task/create", terms, cwd=repo)
        if n % (TASKS // UNFINISHED):
            client.call("task/cancel", taskId=task["id"])
    for n in range(SESSION_EVENTS // 2):
        tool_call(client, ORIGINAL, n, repo)
    client.call("session/close", sessionId=ORIGINAL)
    world.stop()
    with closing(sqlite3.connect(world.home / "waypost.db")) as database, database:
        copies = f"(SELECT 'copy-' || seq AS name FROM events LIMIT {EVENTS // SESSION_EVENTS - 1})"
        subject, id, owner, body = (
            f"replace({column}, '{ORIGINAL}', name)"
            for column in ("subject", "id", "owner", "body")
        )
        database.execute(
            f"INSERT INTO events (subject, body) SELECT {subject}, {body} FROM {copies}"
            f" CROSS JOIN events WHERE subject = 'session:{ORIGINAL}'"
        )
        database.execute(
            f"INSERT INTO records (kind, id, owner, live, body)"
            f" SELECT kind, {id}, {owner}, live, {body} FROM {copies}"
            f" CROSS JOIN (SELECT * FROM records WHERE instr(id, '{ORIGINAL}') LIMIT -1 OFFSET 0)"
        )
        assert database.execute("SELECT count(*) FROM events").fetchone()[0] >= EVENTS


def status(world, repo):
    assert world.cli("status", cwd=repo).code == 0


def start_up(world, repo):
    world.stop()
    return seconds(status, world, repo)


def store():
    with fresh_world() as (old, folder), fresh_world() as (new, _):
        repo = Repo(folder / "project", {"README": ""})
        fill(old, repo)
        for name, rounds, measure in (
            ("start-up and first status", 7, start_up),
            ("status", 30, partial(seconds, status)),
        ):
            full, empty = medians(rounds, *(partial(measure, w, repo) for w in (old, new)))
            show(f"{name}, full / empty", versus(full, empty), full / empty, at_most=1.5)
        client = old.connect()
        tool_call(client, "copy-1", -1, repo)
        assert old.cli("sessions", cwd=repo).code == 0
        repo.write({"shop.py": "PRICE = 1\n"})
        assert old.cli("verify", "--check", "true", cwd=repo).code == 0
        detail = f"MB; the store has {(old.home / 'waypost.db').stat().st_size / 1e6:,.0f} MB"
        show("memory, after those and a review", detail, megabytes(old), at_most=120)


def hook(world, payload):
    """What `waypost-hook` sends, without the cost of its process."""
    head, body = b"claude\0/", json.dumps(payload).encode()
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(str(world.home / "daemon.hook"))
        line.sendall(b"%d %d\n%b%b" % (len(head), len(body), head, body))
        assert line.makefile("rb").read().lstrip(b".").startswith(b"0\0")


def soak():
    """Half are JSON-RPC clients and half are hooks. A session ends after 20 tool calls."""
    with fresh_world() as (world, folder):
        repo, readings = Repo(folder / "project", {"README": ""}), []
        for start in range(0, WARM_UP + CONNECTIONS, 40):
            if start in (WARM_UP, WARM_UP + CONNECTIONS // 2):
                readings.append(megabytes(world))
            window = Window(world, "claude", repo)
            for n in range(start, start + 20):
                with world.connect() as client:
                    client.call("events/subscribe")
                    tool_call(client, window.id, n, repo)
                hook(world, window.payload("PreToolUse", **window.call(f"cat file{n}")))
            with world.connect() as client:
                client.call("session/close", sessionId=window.id)
        readings.append(megabytes(world))
    detail = ", ".join(f"{reading:.1f}" for reading in readings) + " MB"
    show(f"memory after / before {CONNECTIONS:,} connections", detail, readings[-1] / readings[0])


def main():
    parts = {part.__name__: part for part in (store, soak)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
