"""A whole agent harness with Waypost embedded. It needs only Python, and `waypost` on PATH.

    python harness.py "/task Fix the failing test" MODEL-COMMAND...

The model is any program that reads the conversation as JSON and prints its next move:
{"run": "a shell command"} or {"say": "its last message"}.
"""

import json
import subprocess
import sys
import uuid
from pathlib import Path

TOOL_SECONDS = 120


class Waypost:
    """JSON-RPC over the daemon's standard input and output, for one session."""

    def __init__(self):
        command = ["waypost", "serve", "--standalone"]
        self.daemon = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.session = uuid.uuid4().hex
        options = {"waypost": {"role": "harness"}}
        self.call("initialize", capabilities={}, initializationOptions=options)

    def call(self, method, **params):
        params["sessionId"] = self.session
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        self.daemon.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.daemon.stdin.flush()
        while True:
            length = int(self.daemon.stdout.readline().partition(b":")[2])
            self.daemon.stdout.readline()
            reply = json.loads(self.daemon.stdout.read(length))
            if "error" in reply:
                raise RuntimeError(reply["error"]["message"])
            if "result" in reply:
                if message := reply["result"].get("message"):
                    print(f"waypost: {message}")
                return reply["result"]

    def close(self):
        self.call("session/close")
        self.daemon.stdin.close()
        self.daemon.wait()


def use_tool(waypost, command):
    """What the model gets back for a shell command."""
    call_id, tool = uuid.uuid4().hex, {"name": "shell", "kind": "shell", "command": command}
    gate = waypost.call("session/beforeTool", callId=call_id, tool=tool)
    if gate["decision"] == "deny":
        return gate["reason"]
    try:
        done = subprocess.run(
            command, shell=True, capture_output=True, errors="replace", timeout=TOOL_SECONDS
        )
        status, output = "error" if done.returncode else "ok", done.stdout + done.stderr
        result = {"status": status, "exitCode": done.returncode, "output": output}
    except subprocess.TimeoutExpired:
        result = {"status": "timeout", "output": "It timed out."}
    notices = waypost.call("session/afterTool", callId=call_id, **result)["notices"]
    return "\n".join([result["output"], *(notice["text"] for notice in notices)])


def converse(waypost, text, model):
    opened = waypost.call("session/open", cwd=str(Path.cwd()), harness="example")
    prompt = waypost.call("session/prompt", text=text)
    if prompt["decision"] != "admit":
        return
    history = [part for part in (opened.get("context"), text, prompt.get("context")) if part]
    while True:
        move = json.loads(subprocess.check_output(model, input=json.dumps(history), text=True))
        history.append(move)
        if "run" in move:
            history.append(use_tool(waypost, move["run"]))
            continue
        print(f"agent: {move['say']}")
        turn, end = {"turnId": uuid.uuid4().hex, "lastMessage": move["say"]}, None
        while not end or end["decision"] == "pending":
            end = waypost.call("session/turnEnd", **turn)
        if end["decision"] == "stop":
            return
        history.append(end["prompt"])


if __name__ == "__main__":
    waypost = Waypost()
    try:
        converse(waypost, sys.argv[1], sys.argv[2:])
    finally:
        waypost.close()
