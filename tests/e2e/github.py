"""A stand-in for GitHub on loopback: bare repositories, and as much of the API as `gh pr` uses.

`gh` speaks plain HTTP to the host `github.localhost`. This server is its proxy for every host, and
forwards nothing. Git's ssh is a script that runs the remote command here.
"""

import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST = "github.localhost"
TOKEN = "dummy-token-for-the-stand-in"
GH_FOLDER = Path(os.environ.get("GH_UNDER_TEST", Path(__file__).parents[2] / ".tools/gh/bin"))
WITHDRAWN = "Projects (classic) is being deprecated. (repository.pullRequest.projectCards)"


class GitHub:
    """Has the repository acme/shop, and any forks of it."""

    def __init__(self, folder):
        self.folder = folder
        self.pulls, self.writes = [], []
        self.on_write = lambda kind: None
        """Called between recording a write and answering. If it returns true, no answer comes."""
        self.refuses_pr_edit = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def env(self, path):
        assert (GH_FOLDER / "gh").exists(), "run tests/e2e/install-gh.sh"
        proxy = f"http://127.0.0.1:{self._server.server_port}"
        return {
            "PATH": f"{GH_FOLDER}{os.pathsep}{path}",
            "GH_HOST": HOST,
            "GH_TOKEN": TOKEN,
            "GH_ENTERPRISE_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "0",
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "GIT_SSH_VARIANT": "simple",
            "GIT_SSH_COMMAND": f"sh -c 'cd {self.folder} && eval \"$2\"' ssh",
        }

    def host(self, repo, owner="acme", remote="origin"):
        """Makes a bare copy of `repo`, and a remote for it."""
        repo.git("clone", "-q", "--bare", ".", str(self.bare(owner)))
        repo.git("remote", "add", remote, f"git@{HOST}:{owner}/shop.git")

    def bare(self, owner="acme"):
        return self.folder / owner / "shop.git"

    def commit_of(self, branch, owner="acme"):
        command = ["git", "rev-parse", "--verify", "--quiet", f"refs/heads/{branch}"]
        done = subprocess.run(command, cwd=self.bare(owner), capture_output=True, text=True)
        return done.stdout.strip() or None

    def add(self, branch, owner="acme", **fields):
        number = len(self.pulls) + 1
        self.pulls.append(
            {
                "id": f"PR_{number}",
                "number": number,
                "url": f"http://{HOST}/acme/shop/pull/{number}",
                "state": "OPEN",
                "title": "Somebody's",
                "body": "",
                "baseRefName": "main",
                "headRefName": branch,
                "headRefOid": "",
                "isCrossRepository": owner != "acme",
                "headRepositoryOwner": {"id": f"U_{owner}", "login": owner},
            }
            | fields
        )
        return self.pulls[-1]

    def graphql(self, query, variables):
        if "mutation" in query:
            if "createPullRequest" in query:
                return self._create(variables["input"])
            pull = next(p for p in self.pulls if p["id"] == variables["input"]["pullRequestId"])
            self.edit(pull, variables["input"])
            return {"data": {"updatePullRequest": {"__typename": "UpdatePullRequestPayload"}}}
        if "__type(" in query:
            return {"data": {name: {"fields": []} for name in re.findall(r"(\w+): ?__type", query)}}
        assert variables["owner"] == "acme", variables
        if "pullRequests(" in query:
            nodes = [self._shown(p) for p in reversed(self.pulls) if _matches(p, variables)]
            page = {"totalCount": len(nodes), "nodes": nodes, "pageInfo": {"hasNextPage": False}}
            return {"data": {"repository": {"pullRequests": page}}}
        if "pullRequest(" in query:
            if self.refuses_pr_edit or "projectCards" in query:
                return {"errors": [{"message": WITHDRAWN}]}
            if "PullRequestProjectItems" in query:
                return {"data": {"repository": {"pullRequest": {"projectItems": {"nodes": []}}}}}
            pull = self.pulls[variables["pr_number"] - 1]
            return {"data": {"repository": {"pullRequest": self._shown(pull)}}}
        repository = {
            "id": "R_1",
            "name": "shop",
            "owner": {"login": "acme"},
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
        }
        return {"data": {"repository": repository}}

    def edit(self, pull, fields):
        pull.update({name: fields[name] for name in ("title", "body") if name in fields})
        self._note("edit")

    def _create(self, fields):
        owner, _, branch = fields["headRefName"].rpartition(":")
        owner = owner or "acme"
        if not self.commit_of(branch, owner):
            return {"errors": [{"message": "Head ref must be a branch"}]}
        # GitHub would refuse a second open one. Here it is let through, for the tests to see.
        text = {name: fields[name] for name in ("title", "body", "baseRefName")}
        pull = self.add(branch, owner, **text)
        self._note("create")
        return {"data": {"createPullRequest": {"pullRequest": pull}}}

    def _note(self, kind):
        self.writes.append(kind)
        if self.on_write(kind):
            raise ConnectionAbortedError

    def _shown(self, pull):
        owner = pull["headRepositoryOwner"]["login"]
        if pull["state"] == "OPEN" and self.bare(owner).exists():
            pull["headRefOid"] = self.commit_of(pull["headRefName"], owner) or ""
        return pull


def _matches(pull, variables):
    branch = variables.get("headBranch") or variables.get("headRefName")
    states = variables.get("state") or variables.get("states") or [pull["state"]]
    return branch in (None, pull["headRefName"]) and pull["state"] in states


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        github = self.server.github
        sent = json.loads(b"".join(self._chunks()))
        with suppress(ConnectionError):
            if TOKEN not in self.headers.get("Authorization", ""):
                self._reply({"message": "Bad credentials"}, 401)
            elif found := re.search(r"/repos/acme/shop/pulls/(\d+)$", self.path):
                github.edit(github.pulls[int(found[1]) - 1], sent)
                self._reply({})
            else:
                self._reply(github.graphql(sent["query"], sent.get("variables") or {}))

    def do_PATCH(self):
        self.do_POST()

    def _chunks(self):
        if length := self.headers["Content-Length"]:
            yield self.rfile.read(int(length))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:size]
        self.rfile.readline()

    def _reply(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
