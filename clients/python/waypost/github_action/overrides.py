"""Reads the findings that people who may merge have accepted in a pull request's comments."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from urllib.parse import quote

import httpx

from waypost.client import Json
from waypost.github_action import workflow
from waypost.github_action.event import Event

COMMAND = "/waypost accept"
MAX_PUSHED_COMMITS = 20
PAGE_SIZE = 100
MAY_MERGE = ("admin", "write")
"""GitHub reports the role `maintain` as `write`, and `triage` as `read`."""

_COMMAND_LINE = re.compile(rf"(?m)^{COMMAND}((?:[ \t,]+f-[0-9a-f]+)+)(?=[ \t.:,]|$)")
_NOT_SAID = re.compile(
    r"(?ms)<!--.*?(?:-->|\Z)|^ {0,3}(?P<fence>`{3,}|~{3,}).*?(?:^ {0,3}(?P=fence)|\Z)"
)
_LAST_EDIT = "query($id: ID!) { node(id: $id) { ... on IssueComment { lastEditedAt } } }"
_QUEUED = re.compile(r"/pr-(\d+)-[0-9a-f]+$")


def accepted_ids(event: Event, token: str) -> list[str]:
    """Returns the ids. If GitHub cannot be asked there are none, and the findings block."""
    headers = {"Accept": "application/vnd.github+json"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    url = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}"
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=30, follow_redirects=True) as api:
            return sorted(set(_accepted(api, event)))
    except (httpx.HTTPError, ValueError) as error:
        workflow.annotate(
            "warning",
            "No finding counts as accepted, since the pull request's comments or their authors' "
            "permissions could not be read. The job needs `pull-requests: read`. "
            + str(error).partition("\n")[0],
        )
        return []


def ids_in(comment: str) -> list[str]:
    """Returns the ids that a comment accepts, other than in quotes, code or hidden text."""
    said = _NOT_SAID.sub("\ufffd", comment.replace("\r\n", "\n"))
    return re.findall(r"f-\w+", " ".join(_COMMAND_LINE.findall(said)))


def _accepted(api: httpx.Client, event: Event) -> Iterator[str]:
    may_merge = cache(partial(_may_merge, api))
    for number in _pull_requests(api, event):
        for comment in _listed(api, f"issues/{number}/comments"):
            if not (ids := ids_in(comment.get("body") or "")):
                continue
            user = comment.get("user") or {}
            login = user.get("login", "a deleted account")
            if user.get("type") != "User" or comment.get("performed_via_github_app"):
                why = "only a person can accept a finding, and an app wrote it"
            elif _was_edited(api, comment):
                # Others can edit a comment, and it stays under its author's name.
                why = "it was edited. Write a new one"
            elif not may_merge(login):
                why = "they may not merge here"
            else:
                workflow.log(f"{login} accepted {', '.join(ids)} in pull request {number}.")
                yield from ids
                continue
            workflow.annotate("warning", f"`{COMMAND}` from {login} does not count: {why}.")


def _pull_requests(api: httpx.Client, event: Event) -> list[int]:
    """Returns the numbers of the pull requests that the change comes from."""
    if event.name == "pull_request":
        return [event.payload["pull_request"]["number"]]
    if event.name == "merge_group":
        return list(map(int, _QUEUED.findall(event.payload["merge_group"]["head_ref"])))
    pushed = [commit["id"] for commit in event.payload.get("commits", [])]
    commits = {event.commit, *pushed[-MAX_PUSHED_COMMITS:]}
    return sorted({p["number"] for id in commits for p in _listed(api, f"commits/{id}/pulls")})


def _was_edited(api: httpx.Client, comment: Json) -> bool:
    """The two times can differ with no edit. Only GraphQL can tell, and in doubt it was edited."""
    if comment["updated_at"] == comment["created_at"]:
        return False
    with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
        query = {"query": _LAST_EDIT, "variables": {"id": comment["node_id"]}}
        answer = api.post(os.environ["GITHUB_GRAPHQL_URL"], json=query).raise_for_status().json()
        return "errors" in answer or answer["data"]["node"]["lastEditedAt"] is not None
    return True


def _may_merge(api: httpx.Client, login: str) -> bool:
    response = api.get(f"collaborators/{quote(login, safe='')}/permission")
    if response.status_code == httpx.codes.NOT_FOUND:
        return False
    return response.raise_for_status().json().get("permission") in MAY_MERGE


def _listed(api: httpx.Client, path: str) -> Iterator[Json]:
    page, has_more = 1, True
    while has_more:
        response = api.get(path, params={"per_page": PAGE_SIZE, "page": page}).raise_for_status()
        yield from response.json()
        page, has_more = page + 1, "next" in response.links
