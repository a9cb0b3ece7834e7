"""Enough of GitHub to run the Action: a runner for its steps, and the API and git on loopback."""

import base64
import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.support.manual import ROOT
from tests.support.world import Ran

TOKEN = "dummy-job-token"
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def comment(login, body, **more):
    times = dict.fromkeys(("created_at", "updated_at"), "2026-01-01T00:00:00Z")
    user = {"login": login, "type": "User"}
    return {"user": user, "body": body, "author_association": "MEMBER", **times, **more}


class GitHub(ThreadingHTTPServer):
    """The private repository `acme/shop`, in which pull request 7 is the only one."""

    def __init__(self, repo):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repo, self.comments, self.permissions, self.is_down = repo, [], {}, False
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.variables = {
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": f"{self.url}/api",
            "GITHUB_GRAPHQL_URL": f"{self.url}/graphql",
            "GITHUB_REPOSITORY": "acme/shop",
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, url = self.server, urlsplit(self.path)
        if not url.path.startswith("/api/"):
            return self.do_POST()
        if github.is_down or self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self._json(403, {})
        match url.path.removeprefix("/api/repos/acme/shop/").split("/"):
            case ["issues", "7", "comments"]:
                page, size = (int(parse_qs(url.query)[key][0]) for key in ("page", "per_page"))
                more = {"Link": '<next>; rel="next"'} if github.comments[page * size :] else {}
                return self._json(200, github.comments[(page - 1) * size :][:size], more)
            case ["collaborators", login, "permission"] if login in github.permissions:
                return self._json(200, {"permission": github.permissions[login]})
            case ["commits", _, "pulls"]:
                return self._json(200, [{"number": 7}])
        return self._json(404, {})

    def do_POST(self):
        if self.path == "/graphql" and self.headers["Authorization"] == f"Bearer {TOKEN}":
            id = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["variables"]["id"]
            found = (c.get("graphql") for c in self.server.comments if c.get("node_id") == id)
            return self._json(200, {"data": {"node": next(found)}})
        secret = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if self.headers.get_all("Authorization") != [f"Basic {secret}"]:
            return self._json(403, {})
        url = urlsplit(self.path)
        env = {
            "GIT_PROJECT_ROOT": str(self.server.repo.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": url.path.removeprefix("/acme/shop"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(["git", "http-backend"], env=env, input=request)
        head, _, body = reply.partition(b"\r\n\r\n")
        return self._send(200, dict(re.findall(r"(.+?): (.*?)\r?(?:\n|$)", head.decode())), body)

    def _json(self, status, value, headers=()):
        self._send(status, dict(headers), json.dumps(value).encode())

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def run_action(clone, env, temporary, **inputs):
    """Runs the steps of action.yml that follow the install. Gives the last, and the summary."""
    defaults = {name: input["default"] for name, input in ACTION["inputs"].items()}
    values = {f"inputs.{k}": v for k, v in (defaults | {"token": TOKEN} | inputs).items()}
    values["steps.install.outputs.python"] = sys.executable
    summary, output, log = temporary / "summary.md", temporary / "output", ""
    summary.write_text("")
    for step in ACTION["runs"]["steps"][2:]:
        output.write_text("")
        own = {
            name: re.sub(r"\$\{\{ (\S+) }}", lambda match: values[match[1]], value)
            for name, value in step["env"].items()
        }
        files = {"GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": str(summary)}
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        ran = Ran(
            subprocess.run(
                command, cwd=clone, env=env | files | own, capture_output=True, text=True
            )
        )
        ran.out = log = log + ran.text
        if ran.code:
            break
        for name, value in re.findall(r"(\w+)=(.*)", output.read_text()):
            values[f"steps.{step['id']}.outputs.{name}"] = value
    return ran, summary.read_text()


def workflow_commands(log):
    """The lines of a log that the runner would act on."""
    live = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", log)
    return [line for line in live.splitlines() if line.lstrip().startswith("::") or "##[" in line]
