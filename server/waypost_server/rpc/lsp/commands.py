"""LSP commands and code actions. Each calls a public method, in the connection's own role."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from waypost_protocol.base import Role
from waypost_protocol.methods import review
from waypost_server.rpc.pygls_server import INVALID_PARAMS
from waypost_server.text import headline

OPEN = "waypost.open"
DECIDE = "waypost.decide"
ACCEPT_FINDING = "waypost.acceptFinding"


class MethodCommand(NamedTuple):
    method: str
    field: str
    """What an argument stands for when it is a string, not the method's params."""


METHOD_COMMANDS = {
    "waypost.verify": MethodCommand("review/verify", "base"),
    "waypost.approve": MethodCommand("task/approve", "taskId"),
    "waypost.pause": MethodCommand("task/pause", "taskId"),
    "waypost.resume": MethodCommand("task/resume", "taskId"),
    "waypost.cancel": MethodCommand("task/cancel", "taskId"),
    "waypost.accept": MethodCommand("task/accept", "taskId"),
    "waypost.answer": MethodCommand("task/answer", "text"),
    "waypost.confirmRepair": MethodCommand("task/confirmRepair", "taskId"),
    "waypost.tell": MethodCommand("task/tell", "text"),
    "waypost.land": MethodCommand("task/land", "taskId"),
    "waypost.allowMessage": MethodCommand("guard/allow", "token"),
    "waypost.cancelMessage": MethodCommand("guard/cancel", "token"),
    "waypost.moveMessage": MethodCommand("guard/move", "token"),
    ACCEPT_FINDING: MethodCommand("review/accept", "reviewId"),
    OPEN: MethodCommand("review/report", "taskId"),
}


def params_of(command: str, arguments: Sequence[object], cwd: str | None) -> dict[str, Any]:
    """Returns the method's params for a command's arguments."""
    field, place = METHOD_COMMANDS[command].field, {"cwd": cwd} if cwd else {}
    match arguments:
        case [] | [None] | [[]]:
            return place
        case [str(value)]:
            return place | {field: value}
        case [dict(given)]:
            return place | given
    message = f"{command} takes one argument at most: `{field}` as a string, or an object."
    raise JsonRpcException(message, INVALID_PARAMS, {"reason": "invalidParams"})


def code_actions(diagnostics: Sequence[types.Diagnostic], role: Role) -> Iterator[types.CodeAction]:
    reviews: dict[str, list[types.Diagnostic]] = {}
    for diagnostic in diagnostics:
        reviews.setdefault((diagnostic.data or {})["reviewId"], []).append(diagnostic)
    # Reading comes first, and nothing is preferred: a key that fixes must not accept.
    for review_id, found in reviews.items():
        yield _action("Open the review", OPEN, {"reviewId": review_id}, found)
    for diagnostic in diagnostics:
        data = diagnostic.data or {}
        if "findingId" in data and role in review.ACCEPT.roles:
            params = {"reviewId": data["reviewId"], "findingIds": [data["findingId"]]}
            title = f"Accept this finding: {headline(diagnostic.message, 60)}"
            yield _action(title, ACCEPT_FINDING, params, [diagnostic])


def _action(
    title: str, command: str, params: dict[str, Any], diagnostics: list[types.Diagnostic]
) -> types.CodeAction:
    title = f"Waypost: {title}"
    return types.CodeAction(
        title,
        types.CodeActionKind.QuickFix,
        diagnostics,
        command=types.Command(title, command, arguments=[params]),
    )
