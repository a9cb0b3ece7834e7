"""Whom the daemon is acting for, so that its children run as they would for that client."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_environment: ContextVar[Mapping[str, str]] = ContextVar("caller", default=os.environ)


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
