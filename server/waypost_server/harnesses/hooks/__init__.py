"""A harness's hook payloads, answered through the session calls."""

from waypost_server.harnesses.hooks.exchange import Hooks, Reply

__all__ = ["Hooks", "Reply"]
