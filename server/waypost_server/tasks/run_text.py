"""How the runs of a sandboxed command read, for models and people alike. Pure."""

from waypost_protocol.reviews import CommandRun

_ALIKE, _ON_CHANGE = "The same on the change and on the base: ", "On the change: "


def both_sides(run: CommandRun) -> str:
    if run.on_base is None:
        return f"{_ALIKE}{run.on_change}"
    return f"{_ON_CHANGE}{run.on_change}\nOn the base: {run.on_base}"


def with_command(run: CommandRun) -> str:
    return f"$ {run.command}\n{both_sides(run)}"


def is_about(text: str, command: str) -> bool:
    """Whether `with_command` gave this text for some run of that command."""
    return text.startswith((f"$ {command}\n{_ALIKE}", f"$ {command}\n{_ON_CHANGE}"))
