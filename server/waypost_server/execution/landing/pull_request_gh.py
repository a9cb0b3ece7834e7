"""Lists, opens and edits pull requests through GitHub's `gh`."""

import json
import shutil
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from waypost_protocol.errors import Refusal
from waypost_server.execution.landing.pull_request_remotes import Address, Answer, Commands, Remotes
from waypost_server.execution.landing.pull_request_text import Description

MAX_LISTED = 200
NOT_LOGGED_IN = 4  # an exit code of `gh`


class PullRequest(BaseModel):
    url: str
    number: int
    state: Literal["OPEN", "CLOSED", "MERGED"]
    title: str
    body: str
    base: str = Field(validation_alias="baseRefName")
    commit: str = Field("", validation_alias="headRefOid")
    is_from_fork: bool = Field(False, validation_alias="isCrossRepository")
    owner: str = Field("", validation_alias=AliasPath("headRepositoryOwner", "login"))


_FIELDS = "url,number,state,title,body,baseRefName,headRefOid,isCrossRepository,headRepositoryOwner"
_LISTING = TypeAdapter(list[PullRequest])


@dataclass(frozen=True)
class Gh:
    commands: Commands
    repository: str | None
    """Absent: `gh` has only one to choose, or the person's `GH_REPO` names it."""
    fork_owner: str | None
    """Of the repository that the branch is pushed to, if that is a fork."""

    @classmethod
    async def of(cls, remotes: Remotes) -> Self:
        commands = remotes.commands
        if not shutil.which("gh", path=commands.env.get("PATH")):
            raise Refusal(
                "setup",
                "A pull request needs GitHub's `gh`, which is not on PATH. "
                "Install it from https://cli.github.com, and run `gh auth login`.",
            )
        base, head = await remotes.address(), await remotes.address(of_head=True)
        repository = None
        if base and not remotes.is_only_one and not commands.env.get("GH_REPO"):
            repository = f"{await _host_of(base, commands)}/{base.owner}/{base.name}"
        is_fork = base and head and base.owner.lower() != head.owner.lower()
        return cls(commands, repository, head.owner if head and is_fork else None)

    async def require_access(self) -> None:
        _require(await self._pr("list", "--limit", "1", "--json", "url"), "read the repository")

    async def pull_requests(self, branch: str) -> list[PullRequest]:
        """Returns those of this branch in any state, and not of its namesakes in other forks."""
        options = ("--head", branch, "--state", "all", "--limit", str(MAX_LISTED))
        answer = _require(await self._pr("list", *options, "--json", _FIELDS), "list pull requests")
        try:
            found = _LISTING.validate_json("\n".join(answer.stdout))
        except ValidationError:
            message = f"`gh pr list` gave no list of pull requests:\n{answer.account}"
            raise Refusal("unavailable", message) from None
        if not self.fork_owner:
            return [each for each in found if not each.is_from_fork]
        return [each for each in found if each.owner.lower() == self.fork_owner.lower()]

    async def create(self, branch: str, base: str, text: Description) -> str:
        head = f"{self.fork_owner}:{branch}" if self.fork_owner else branch
        options = ("--head", head, "--base", base, "--title", text.title, "--body-file", "-")
        answer = await self._pr("create", *options, stdin=text.body)
        lines = _require(answer, "open the pull request").stdout
        if url := next((line for line in reversed(lines) if line.startswith("http")), None):
            return url.strip()
        raise Refusal("unavailable", f"`gh pr create` gave no address:\n{answer.account}")

    async def edit(self, old: PullRequest, text: Description) -> None:
        title = ("--title", text.title) if text.title != old.title else ()
        answer = await self._pr(
            "edit", str(old.number), *title, "--body-file", "-", stdin=text.body
        )
        # Before 2.82.1, `gh pr edit` asks for a field that GitHub has withdrawn.
        if answer.exit_code != 0 and "projectCards" in answer.account:
            host, owner, name = old.url.split("/")[2:5]
            answer = await self.commands.run(
                *("gh", "api", "--hostname", host, "--method", "PATCH", "--silent", "--input", "-"),
                f"repos/{owner}/{name}/pulls/{old.number}",
                stdin=json.dumps({"body": text.body} | ({"title": text.title} if title else {})),
            )
        _require(answer, f"update {old.url}")

    async def _pr(self, *args: str, stdin: str = "") -> Answer:
        repository = ("--repo", self.repository) if self.repository else ()
        return await self.commands.run("gh", "pr", *args, *repository, stdin=stdin)


async def _host_of(address: Address, commands: Commands) -> str:
    """Returns the host that the URL means, which may be an alias in the configuration of ssh."""
    host = address.host
    if address.is_ssh:
        settings = (await commands.run("ssh", "-G", "--", host)).stdout
        host = next((s.split()[-1] for s in settings if s.startswith("hostname ")), host)
    return "github.com" if host == "ssh.github.com" else host


def _require(answer: Answer, purpose: str) -> Answer:
    if answer.exit_code == NOT_LOGGED_IN or (answer.exit_code and "HTTP 401" in answer.account):
        raise Refusal("setup", "`gh` is not logged in. Run `gh auth login`, or set GH_TOKEN.")
    if answer.exit_code != 0:
        raise Refusal("unavailable", f"`gh` could not {purpose}:\n{answer.account}")
    return answer
