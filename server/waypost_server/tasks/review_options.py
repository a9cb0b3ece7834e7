"""Chooses and validates the reviewer and the other review options, before any work is done."""

import shutil
from dataclasses import dataclass

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.review import VerifyParams
from waypost_protocol.methods.task import CreateParams
from waypost_protocol.proofs import RequiredLevel
from waypost_server import agents, llm
from waypost_server.config.keys import Config
from waypost_server.config.loader import FILE_NAME
from waypost_server.redaction import Redactor
from waypost_server.workspace import sandbox
from waypost_server.workspace.processes import Env


@dataclass(frozen=True)
class ReviewOptions:
    reviewer: str | None = None
    independent: bool = False
    tolerate_failing: bool = False
    measure_proof: bool = True
    require: RequiredLevel | None = None
    must_pass: tuple[str, ...] = ()
    accept: frozenset[str] = frozenset()
    """The ids of the findings that a person accepts with this request."""


def review_options(
    params: CreateParams | VerifyParams, config: Config, env: Env, harness: str | None = None
) -> ReviewOptions:
    """Lays the request over the configuration, and refuses options that a review could not meet."""
    redact = Redactor(env)
    redact.refuse_keys(params.objective, params.checks, params.must_pass)
    if params.checks is None:
        redact.refuse_keys(config.checks, source=f"A check in {FILE_NAME}")
    name = params.reviewer or config.reviewer or default_reviewer(harness, env)
    require = params.require or config.require
    options = ReviewOptions(
        usable_reviewer(name, config, env),
        config.independent if params.independent is None else params.independent,
        config.tolerate_failing if params.tolerate_failing is None else params.tolerate_failing,
        measure_proof=config.proof or require is not None,
        require=require,
        must_pass=tuple(dict.fromkeys(params.must_pass)),
    )
    if options.independent and not options.reviewer:
        raise Refusal("setup", "Independent mode needs a reviewer. Name one with --reviewer.")
    if options.independent:
        sandbox.require(config.sandbox, env)
    return options


def default_reviewer(harness: str | None, env: Env) -> str | None:
    """Returns the CLI that does the work, if it can review, so that nobody needs a new key."""
    known = harness in agents.NAMES
    return harness if known and shutil.which(harness or "", path=env.get("PATH", "")) else None


def usable_reviewer(name: str | None, config: Config, env: Env) -> str | None:
    """Returns the name, or None for checks only. Refuses a reviewer that cannot be reached."""
    if name is None or name == "none":
        return None
    route = name.partition(":")[0]
    if route in config.models:
        llm.connect(config.models[route], env)
    elif route not in agents.NAMES:
        known = ", ".join([*agents.NAMES, *config.models, "none"])
        raise Refusal("notFound", f"There is no reviewer {name!r}. Choose from {known}.")
    elif not shutil.which(route, path=env.get("PATH", "")):
        raise Refusal(
            "setup", f"The reviewer `{route}` is not on PATH. Install it, or choose another."
        )
    return name
