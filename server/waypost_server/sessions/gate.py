"""The one gate before a tool runs. It calls no model and starts no process."""

from collections.abc import Iterator
from dataclasses import dataclass

from waypost_protocol.tasks import Task
from waypost_protocol.tools import Tool
from waypost_server.guard.keeper import Guard
from waypost_server.runtime import bypass, contracts, reconcile
from waypost_server.runtime.contracts import Veto
from waypost_server.runtime.reconcile import Risk
from waypost_server.sessions import boundaries, ownership
from waypost_server.sessions.journal import Entry
from waypost_server.sessions.rulebook import Rules
from waypost_server.tasks.registry import Tasks


@dataclass(frozen=True)
class Gate:
    guard: Guard
    tasks: Tasks
    own: ownership.Own

    def judge(
        self, entry: Entry, rules: Rules, tool: Tool, identity: str, cwd: str
    ) -> tuple[Veto | None, list[Risk]]:
        """The first objection to a call, and what in the call is unsafe to repeat."""
        setting, terms = rules.for_session(entry)
        risks = reconcile.risks(terms, tool, cwd) if "reconcile" in setting.switches else []
        state = entry.state

        def in_order() -> Iterator[Veto | None]:
            if held := self.guard.denial(state.id):
                yield Veto("heldBatch", held)
            paths = boundaries.written(tool, cwd, entry.env.get("HOME"))
            if task := self.task_over(entry):
                yield boundaries.by_task(task, state.id, tool, paths)
            yield ownership.by_ownership(self.own, rules.repository, cwd, tool, paths)
            if terms:
                yield contracts.guarded(terms, tool, entry.facts, entry.at)
            # With no task, people skip a hook that fails for reasons of its own every day.
            supervised = (task and not task.pause) or setting.mode == "strict"
            if supervised and "guard" in setting.switches and not state.may_skip_hooks:
                yield bypass.dodged(tool, state.hook_stops)
            if risks:
                yield reconcile.repeated(entry.holds.values(), risks)
            yield contracts.tripped(terms, tool, identity, entry.live.circuit)

        return next(filter(None, in_order()), None), risks

    def task_over(self, entry: Entry) -> Task | None:
        """A child works under the task of whoever started it."""
        line = (entry.state.id, *entry.state.ancestors)
        return next(filter(None, map(self.tasks.of_session, line)), None)
