"""Finds the commit to compare with, and fetches the history that a shallow clone lacks for it."""

import base64
import os
import subprocess
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from waypost.errors import WaypostError
from waypost.github_action.event import Event

DEPTHS = ("--depth=50", "--depth=1000", "--unshallow")


class Base(NamedTuple):
    base: str
    config_from: str
    """The target's own commit. Where the change forked from it, the checks may have been fewer."""


class Checkout:
    """The clone in the current folder."""

    def __init__(self, server: str, token: str) -> None:
        self._env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        if token:
            secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            # The empty value drops a header that is stored: GitHub refuses two.
            first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
            for n, value in enumerate(("", f"Authorization: Basic {secret}"), first):
                self._env[f"GIT_CONFIG_KEY_{n}"] = f"http.{server}/.extraheader"
                self._env[f"GIT_CONFIG_VALUE_{n}"] = value
                self._env["GIT_CONFIG_COUNT"] = str(n + 1)
        if not self.git("rev-parse", "--verify", "--quiet", "HEAD", ok=range(256)):
            raise WaypostError("setup", "Nothing is checked out. Run actions/checkout first.")

    def git(self, *arguments: str, ok: Container[int] = (0,)) -> str:
        done = subprocess.run(
            ["git", *arguments], env=self._env, input="", capture_output=True, errors="replace"
        )
        if done.returncode not in ok:
            raise WaypostError("setup", f"git {arguments[0]} failed: {done.stderr.strip()}")
        return done.stdout.strip()

    def require_no_stored_token(self) -> None:
        pattern = r"^http\..*extraheader$"
        stored = self.git("config", "--local", "--includes", "--get-regexp", pattern, ok=(0, 1))
        if "authorization:" in stored.lower():
            raise WaypostError(
                "setup",
                "The checkout holds the job's token, which the change's checks could read. "
                "Give actions/checkout `persist-credentials: false`.",
            )

    def parents(self, commit: str) -> list[str]:
        """Returns them from the commit itself, since a shallow clone's history leaves them out."""
        header = self.git("cat-file", "commit", commit).partition("\n\n")[0]
        return [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]

    def fetch(self, name: str) -> str:
        """Returns the commit that has this id, or that this ref of the remote is at."""
        is_ref = name.startswith("refs/")
        if not is_ref and self.git("cat-file", "-t", name, ok=(0, 128)) == "commit":
            return name
        self._fetch(*["--depth=1"] * bool(self._cut_off()), "origin", name)
        return self.git("rev-parse", "FETCH_HEAD^{commit}")

    def merge_base(self, one: str, other: str) -> str:
        for depth in DEPTHS:
            if not (cut_off := self._cut_off()):
                break
            if found := self.git("merge-base", one, other, ok=(0, 1)):
                # While history is cut off above it, a later one may be out of sight.
                since = self.git("rev-list", one, other, f"^{found}").split()
                if cut_off.isdisjoint(since):
                    return found
            self._fetch(depth, "origin", one, other)
        if found := self.git("merge-base", one, other, ok=(0, 1)):
            return found
        raise WaypostError("setup", f"{one[:12]} and {other[:12]} have no history in common.")

    def empty_commit(self) -> str:
        author = ("-c", "user.name=Waypost", "-c", "user.email=waypost@localhost")
        return self.git(*author, "commit-tree", "-m", "Nothing", self.git("mktree"))

    def _fetch(self, *arguments: str) -> None:
        self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *arguments)

    def _cut_off(self) -> set[str]:
        """Returns the commits whose parents the clone lacks."""
        path = Path(self.git("rev-parse", "--git-path", "shallow"))
        return set(path.read_text().split()) if path.exists() else set()


def find_base(event: Event, checkout: Checkout) -> Base:
    head, payload = checkout.git("rev-parse", "HEAD"), event.payload

    def own(commit: str) -> Base:
        return Base(checkout.fetch(commit), commit)

    def forked_from(name: str) -> Base:
        tip = checkout.fetch(name)
        return Base(checkout.merge_base(head, tip), tip)

    if event.name == "pull_request":
        pull_request = payload["pull_request"]
        if head == pull_request["head"]["sha"]:
            return forked_from(f"refs/heads/{pull_request['base']['ref']}")
        # The event's own `base.sha` can be older than what the merge commit was made from.
        if (parents := checkout.parents(head))[1:] == [pull_request["head"]["sha"]]:
            return own(parents[0])
    elif head == event.commit:
        if event.name == "merge_group":
            return own(payload["merge_group"]["base_sha"])
        # On another branch, the push before is no base to trust: it may have removed the checks.
        default = f"refs/heads/{payload['repository']['default_branch']}"
        if payload["ref"] != default:
            return forked_from(default)
        if not payload["before"].strip("0"):
            return Base(checkout.empty_commit(), head)
        return forked_from(payload["before"]) if payload.get("forced") else own(payload["before"])
    raise WaypostError(
        "setup",
        f"The checkout is at {head[:12]}, which is not the commit of this {event.name} event. "
        "Leave out the `ref` of actions/checkout.",
    )
