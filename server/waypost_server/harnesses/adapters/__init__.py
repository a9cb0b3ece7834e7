"""What each harness sends, accepts and is configured by: one module each, with no state."""

from waypost_protocol.errors import Refusal
from waypost_server.harnesses.adapters import claude, codex, cursor, dsh, gemini, opencode
from waypost_server.harnesses.adapters.base import Adapter

ADAPTERS: dict[str, Adapter] = {
    m.ADAPTER.name: m.ADAPTER for m in (claude, codex, gemini, opencode, cursor, dsh)
}
_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini"}


def named(name: str) -> Adapter:
    if adapter := ADAPTERS.get(_ALIASES.get(name.lower(), name.lower())):
        return adapter
    raise Refusal("notFound", f"There is no harness {name!r}. Choose from {', '.join(ADAPTERS)}.")
