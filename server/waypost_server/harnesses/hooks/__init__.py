"""A harness's hook payloads, answered through the session calls."""

from waypost_server.harnesses.hooks.handler import HookOutput, Hooks

__all__ = ["HookOutput", "Hooks"]
