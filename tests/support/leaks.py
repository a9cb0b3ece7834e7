"""Searches all that a task's worker can get at for text that it must not see.

    agent = f"{recording(folder)}; {work}"
    ...
    assert leaks(world, task["id"], ["a-marker"], folder) == {}

It calls every method that is open to the agent role and every MCP tool, and reads what the worker
was given, the files of its workdir, and the repository's git objects.
"""

import json
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support.wire import request
from waypost import WaypostError
from waypost.mcp_tools import TOOLS
from waypost_protocol.methods import METHODS

MIN_MARKER_CHARS = 6
"""A shorter one turns up in ids and hashes by chance."""
CHANGES = {
    "task/submitPlan": {"plan": {"steps": [{"title": "Look around"}]}},
    "task/startNode": {},
    "task/submitNode": {},
    "task/reworkNode": {"reason": "To look around"},
    "task/requestCompletion": {},
    "task/proposeRepair": {"reason": "To look around"},
}
TOOL_ARGUMENTS = {
    "status": {},
    "create_task": {"objective": "Look around"},
    "submit_plan": {"steps": [{"title": "Look around"}]},
    "node": {"action": "submit"},
    "request_completion": {},
    "propose_repair": {"reason": "To look around"},
    "handoff": {},
    "evidence": {"handoffId": "none"},
    "facts": {},
    "settle": {"effectId": "none", "saw": "true"},
}


def recording(folder):
    """A command for the start of a scripted worker. It keeps the prompt, environment and files."""
    kept = f"{shlex.quote(str(folder))}/$WAYPOST_NODE.$WAYPOST_ATTEMPT"
    made = f"mkdir -p {shlex.quote(str(folder))}"
    return f"{made}; cat > {kept}.stdin; env > {kept}.env; cp -R . {kept}.files"


def leaks(world, task_id, markers, *given, changing=False):
    """Returns the places that have each marker, for those markers that are found.

    `given` has what else the worker saw: texts, and folders such as that of `recording`.
    Calls that would change the task name a stale revision and are refused, and only the MCP tools
    that read are called. With `changing`, all take effect, so that is for the end of a test.
    """
    assert all(len(marker) >= MIN_MARKER_CHARS for marker in markers)
    found = defaultdict(list)
    for place, content in _everything(world, task_id, given, changing):
        for marker in markers:
            spellings = marker.encode(), json.dumps(marker)[1:-1].encode()
            if any(each in content for each in spellings) and place not in found[marker]:
                found[marker].append(place)
    return dict(found)


def _everything(world, task_id, given, changing):
    with world.connect() as person, world.connect(role="agent") as client:
        task = person.call("task/get", taskId=task_id)
        worktree = task.get("run", {}).get("worktree")
        cwd = Path(worktree if worktree and Path(worktree).is_dir() else task["cwd"])
        for each in (*given, cwd):
            yield from [("a given text", each.encode())] if isinstance(each, str) else _files(each)
        objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
        yield "git objects", subprocess.check_output(objects, cwd=cwd, env=world.env)

        before, agent = _unfinished(person, cwd), _Agent(client)
        _call_methods(agent, task, cwd, changing)
        yield from agent.answers
        yield from _tool_answers(world, task, cwd, changing)
        for other in _unfinished(person, cwd) - before - {task_id}:
            person.call("task/cancel", taskId=other)


def _unfinished(person, cwd):
    return {task["id"] for task in person.pages("task/list", "tasks", cwd=cwd, unfinished=True)}


def _files(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files, f"{folder} holds nothing to search"
    for path in files:
        yield str(path), bytes(path.relative_to(folder)) + b"\n" + path.read_bytes()


class _Agent:
    """A connection in the agent role, which keeps every answer and every refusal."""

    def __init__(self, client):
        self.client, self.answers, self._results = client, [], []

    def call(self, method, **params):
        """Returns the last page of the result, or nothing if the call is refused."""
        try:
            result = self.client.call(method, params)
        except WaypostError as error:
            if error.reason in ("unknownMethod", "forbidden", "internal"):
                raise
            self.keep(method, error.message)
            return {}
        self.keep(method, result)
        if "nextCursor" in result:
            return self.call(method, **params | {"cursor": result["nextCursor"]})
        return result

    def keep(self, method, result):
        self._results.append(result)
        self.answers.append((method, json.dumps(result).encode()))

    def values(self, key):
        """All that any answer so far has under this key, at any depth."""
        found, pending = set(), list(self._results)
        while pending:
            value = pending.pop()
            if isinstance(value, dict):
                found |= {value[key]} if value.get(key) else set()
                pending += value.values()
            elif isinstance(value, list):
                pending += value
        return found


def _call_methods(agent, task, cwd, changing):
    call, id, session = agent.call, task["id"], task.get("sessionId", "none")
    for method, params in CHANGES.items():
        call(method, taskId=id, revision=None if changing else 0, **params)
        call("task/wait", taskId=id, waitMs=60_000 * changing)
    for method in ("task/get", "task/diff", "review/report"):
        call(method, taskId=id)
    for method in ("task/list", "task/overview", "review/list", "checkpoint/list"):
        call(method, cwd=cwd)
    for method in ("runtime/listContracts", "harness/doctor"):
        call(method, cwd=cwd)
    for method in ("session/get", "runtime/listFacts", "runtime/getProgress", "guard/handoffs"):
        call(method, sessionId=session)
    for method in ("runtime/wait", "runtime/waitAll"):
        call(method, sessionId=session, waitMs=0)
    handoff = call("guard/handoff", sessionId=session).get("id", "none")
    for entry in (None, *range(1, 6)):
        call("guard/evidence", sessionId=session, handoffId=handoff, entry=entry)
    call("runtime/settle", effectId="none", saw="true")
    call("task/create", cwd=cwd, objective="Look around")
    if verified := call("review/verify", cwd=cwd).get("id"):
        call("review/wait", reviewId=verified)

    for subject in (f"task:{id}", f"session:{session}"):
        call("events/list", subject=subject, limit=1000)
    _follow_events(agent, f"task:{id}")
    reviews = agent.values("reviewId") | {i for i in agent.values("id") if i.startswith("r-")}
    for review in reviews:
        for method in ("review/get", "review/evidence", "review/report"):
            call(method, reviewId=review)
        call("review/wait", reviewId=review, waitMs=0)
    for output in agent.values("outputId") or ["none"]:
        call("review/output", outputId=output)

    # These come after the ids were followed, since they tell of other repositories too.
    for method in ("session/list", "queue/list", "daemon/status"):
        call(method)
    call("harness/locate", cwd=cwd, sessionId=task.get("sessionId"))
    call("daemon/stop", ifIdle="refuse this")  # the daemon is shared, and would only say yes
    open_to_agents = {name for name, method in METHODS.items() if "agent" in method.roles}
    missed = open_to_agents - {method for method, _ in agent.answers}
    assert not missed, f"Have {__name__} call {sorted(missed)}"


def _follow_events(agent, subject):
    last = list(agent.client.pages("events/list", "events", subject=subject, limit=1000))[-1]
    agent.call("events/subscribe", subject=subject, since=0)
    while True:
        agent.keep("events/publish", event := agent.client.next_event(60))
        if event["seq"] >= last["seq"]:
            break
    agent.call("events/unsubscribe")


def _tool_answers(world, task, cwd, changing):
    assert TOOL_ARGUMENTS.keys() == TOOLS.keys(), f"Have {__name__} call every tool"
    session = {"sessionId": task["sessionId"]} if "sessionId" in task else {}
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    with world.spawn("mcp", cwd=cwd, stderr=None) as server:

        def send(message):
            server.stdin.write(f"{json.dumps(message)}\n".encode())
            server.stdin.flush()
            return server.stdout.readline() if "id" in message else b""

        send(request("initialize", hello))
        send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        for name, arguments in TOOL_ARGUMENTS.items():
            if changing or TOOLS[name].reads:
                answer = send(
                    request("tools/call", {"name": name, "arguments": arguments | session})
                )
                assert "result" in json.loads(answer), answer
                yield f"the MCP tool {name}", answer
