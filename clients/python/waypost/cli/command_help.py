"""Formats a command's usage line and help, and refuses an extra argument."""

from collections.abc import Callable
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand

F = TypeVar("F", bound=Callable[..., Any])


class Command(TyperCommand):
    """A command whose help leaves out Python's types and ranges, which add nothing."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        extra = super().parse_args(ctx, args)
        if extra and not ctx.resilient_parsing:
            arguments = [_name(param) for param in self._shown(ctx, "argument")]
            advice = " Put text of several words in quotes." if arguments else ""
            if any("--task" in param.opts for param in self.params) and "[TASK]" not in arguments:
                advice += " Name a task with --task ID."
            ctx.fail(f"Unexpected argument {extra[0]!r}.{advice}")
        return extra

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*map(_name, self._shown(ctx, "argument")), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            if rows := [(_name(param), param.help or "") for param in self._shown(ctx, kind)]:
                with formatter.section(f"{kind.capitalize()}s"):
                    formatter.write_dl(rows, col_max=24)

    def _shown(self, ctx: Any, kind: str) -> list[Any]:
        params: list[Any] = self.get_params(ctx)
        return [param for param in params if param.param_type_name == kind and not param.hidden]


class Commands(typer.Typer):
    """An area's commands, each of them a `Command`."""

    def command(self, name: str | None = None, **settings: Any) -> Callable[[F], F]:
        return super().command(name, cls=Command, **settings)

    def group(self, name: str, help: str) -> "Commands":
        commands = Commands(no_args_is_help=True, help=help)
        self.add_typer(commands, name=name)
        return commands


def _name(param: Any) -> str:
    if param.param_type_name == "argument":
        word = (param.metavar or param.name).upper().strip("[]")
        return word if param.required else f"[{word}]"
    names = ", ".join([*sorted(param.opts, key=len), *param.secondary_opts])
    return names if param.is_flag else f"{names} {param.metavar}"
