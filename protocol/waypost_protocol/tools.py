"""An agent's tool calls, in the one form that every harness is translated into."""

from typing import Annotated, Any, Literal

from pydantic import Field

from waypost_protocol.base import Model

ToolKind = Literal["shell", "read", "edit", "poll", "delegate", "other"]
ToolStatus = Literal["ok", "error", "timeout", "interrupted", "unknown"]


class Tool(Model):
    """One tool call of an agent."""

    name: str
    """What the harness calls it, such as `Bash`."""
    kind: ToolKind
    command: str | None = None
    """The shell text that it runs."""
    paths: Annotated[list[str], Field(fail_fast=True)] | None = None
    """The files that it reads or edits."""
    input: Any = None
    """Its arguments as the model gave them: any JSON."""


class Match(Model):
    """The calls that a contract is about. Every field that is given must hold."""

    tool: str | None = None
    """A tool's name, in any case, or a kind."""
    command: str | None = None
    """The words that a simple command starts with, such as `git push`."""
    pattern: str | None = None
    """An RE2 expression, sought in each simple command, or in another tool's paths and input."""
