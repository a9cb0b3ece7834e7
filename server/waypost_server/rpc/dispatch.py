"""Calls the handler of a method. Roles, validation and errors are dealt with once, here."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pygls.exceptions import JsonRpcException

from waypost_protocol.base import Model, Role
from waypost_protocol.errors import REFUSED, Refusal
from waypost_protocol.methods.table import Method, P, R
from waypost_server.background_jobs import JobGroup
from waypost_server.config.toml_files import describe_errors
from waypost_server.redaction import Redactor
from waypost_server.rpc.public_results import to_public
from waypost_server.rpc.pygls_server import INVALID_PARAMS
from waypost_server.services import Services
from waypost_server.workspace.caller import acting_for
from waypost_server.workspace.git import GitError

log = logging.getLogger(__name__)


@dataclass
class Caller:
    """One connection, as its handlers see it."""

    services: Services
    env: Mapping[str, str]
    notify: Callable[[str, Model], Awaitable[None]]
    """Waits while the client is behind with its reading."""
    role: Role = "human"
    jobs: JobGroup = field(default_factory=lambda: JobGroup("job", keeps_daemon_alive=False))
    """What runs for this client until it leaves: its subscription, and an editor's features."""


Handler = Callable[[Caller, P], Awaitable[R]]

HANDLERS: dict[str, Handler[Any, Any]] = {}

# What these are given is stored word for word. Sessions mask what they keep.
_STORED_VERBATIM = ("task/", "plan/", "queue/", "consult/", "guard/bind", "runtime/addContract")


def handles(method: Method[P, R]) -> Callable[[Handler[P, R]], Handler[P, R]]:
    """Registers the decorated function as the handler of `method`."""

    def register(handler: Handler[P, R]) -> Handler[P, R]:
        HANDLERS[method.name] = handler
        return handler

    return register


async def call(caller: Caller, method: Method[P, R], raw: dict[str, Any]) -> R:
    try:
        if caller.role not in method.roles:
            raise Refusal(
                "forbidden",
                f"{method.name} is not open to the {caller.role} role. Ask the user to do it.",
            )
        params = _validated(method, raw)
        if method.name.startswith(_STORED_VERBATIM):
            params = _without_keys(params, Redactor(caller.env))
        with acting_for(caller.env):
            result: R = await HANDLERS[method.name](caller, params)
    except Refusal as refusal:
        code = INVALID_PARAMS if refusal.reason == "invalidParams" else REFUSED
        raise JsonRpcException(refusal.message, code, {"reason": refusal.reason}) from None
    except (GitError, OSError) as error:
        log.warning("%s failed: %r", method.name, error)
        cause = str(error).rstrip(".") or type(error).__name__
        message = f"{method.name} failed: {cause}. Mend that, then try again."
        data = {"reason": "unavailable"}
        raise JsonRpcException(Redactor(caller.env)(message), REFUSED, data) from None
    return to_public(result, caller.services.guard, caller.role)


def _without_keys(params: P, redact: Redactor) -> P:
    """Refuses params that hold a secret key, but masks one in a report, which is only read."""
    if report := getattr(params, "report", None):
        params = params.model_copy(update={"report": redact(report)})
    redact.refuse_keys(params)
    return params


def _validated(method: Method[P, R], raw: dict[str, Any]) -> P:
    try:
        return method.params.model_validate(raw)
    except ValidationError as error:
        too_much = all(fault["type"].endswith("too_long") for fault in error.errors())
        message = f"{method.name} cannot take this:{describe_errors(error, method.params)}"
        raise Refusal("limit" if too_much else "invalidParams", message) from None
