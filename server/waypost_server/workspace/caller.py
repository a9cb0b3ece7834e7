"""Whom the daemon is acting for, so that its children run as they would for that client.

A client's umask and resource limits travel in its environment, as two variables that no child
sees. A client that sends neither gets the daemon's own.
"""

import os
import re
import resource
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

UMASK_VARIABLE = "WAYPOST_UMASK"
LIMITS_VARIABLE = "WAYPOST_LIMITS"
PROCESS_VARIABLES = (UMASK_VARIABLE, LIMITS_VARIABLE)

_LIMIT = re.compile(r"([A-Z]+)=(\d{1,18}|unlimited):(\d{1,18}|unlimited)")

Limits = dict[int, tuple[int, int]]
"""The soft and the hard limit of each resource."""

_environment: ContextVar[Mapping[str, str]] = ContextVar("caller", default=os.environ)

# Read before there are threads, since the only way to read it is to set it.
os.umask(_OWN_UMASK := os.umask(0o077))


def environment() -> Mapping[str, str]:
    """Returns the environment of whoever asked for the work at hand, or else the daemon's."""
    return _environment.get()


@contextmanager
def acting_for(env: Mapping[str, str]) -> Iterator[None]:
    """Makes `env` the caller's, here and in the asyncio tasks that are started here."""
    token = _environment.set(env)
    try:
        yield
    finally:
        _environment.reset(token)


def umask() -> int:
    """Returns the umask of whoever asked for the work at hand, or else the daemon's."""
    return _umask(environment())


def child_options(env: Mapping[str, str]) -> dict[str, Any]:
    """Returns the arguments of `Popen` that give a child `env`, with its umask and limits.

    Where `env` names none, they are the caller's.
    """
    asked = {**environment(), **env}
    limits = _differing_limits(asked)
    return {
        "env": {name: value for name, value in env.items() if name not in PROCESS_VARIABLES},
        "umask": _umask(asked),
        # Only if need be: with this, the child is started by a full fork, which is slower.
        "preexec_fn": partial(_set_limits, limits) if limits else None,
    }


def exceeds_hard_limits() -> bool:
    """Whether the caller may use more of some resource than this process can give a child."""
    return any(
        _lower(soft, resource.getrlimit(kind)[1]) != soft
        for kind, (soft, _) in _differing_limits(environment()).items()
    )


def _umask(env: Mapping[str, str]) -> int:
    text = env.get(UMASK_VARIABLE, "")
    return int(text, 8) if re.fullmatch(r"0?[0-7]{1,3}", text) else _OWN_UMASK


def _differing_limits(env: Mapping[str, str]) -> Limits:
    """Returns the limits in `env` that are not this process's. Unknown ones are passed over."""
    limits = {}
    for found in filter(None, map(_LIMIT.fullmatch, env.get(LIMITS_VARIABLE, "").split())):
        kind = getattr(resource, f"RLIMIT_{found[1]}", None)
        soft, hard = (
            int(n) if n.isdecimal() else resource.RLIM_INFINITY for n in found.group(2, 3)
        )
        if kind is not None and (soft, hard) != resource.getrlimit(kind):
            limits[kind] = soft, hard
    return limits


def _set_limits(limits: Limits) -> None:
    """Sets limits, as far as is allowed. It runs between fork and exec, so it takes no lock."""
    for kind, (soft, hard) in limits.items():
        try:
            resource.setrlimit(kind, (soft, hard))
        except (ValueError, OSError):
            ceiling = _lower(hard, resource.getrlimit(kind)[1])
            with suppress(ValueError, OSError):
                resource.setrlimit(kind, (_lower(soft, ceiling), ceiling))


def _lower(one: int, other: int) -> int:
    return min(one, other, key=lambda limit: (limit == resource.RLIM_INFINITY, limit))
