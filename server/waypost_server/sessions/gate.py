"""The one gate before a tool runs. It calls no model and starts no process."""

from collections.abc import Iterator
from dataclasses import dataclass

from waypost_protocol.tasks import Task
from waypost_protocol.tools import Tool
from waypost_server.guard.service import Guard
from waypost_server.runtime import bypass, contracts, reconcile
from waypost_server.runtime.contracts import Veto
from waypost_server.runtime.reconcile import Risk
from waypost_server.sessions import edit_scope, self_protection
from waypost_server.sessions.session_config import SessionConfig
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.registry import Tasks


@dataclass(frozen=True)
class Gate:
    guard: Guard
    tasks: Tasks
    own: self_protection.ProtectedPaths

    def judge(
        self, entry: Entry, rules: SessionConfig, tool: Tool, identity: str, cwd: str
    ) -> tuple[Veto | None, list[Risk]]:
        """The first objection to a call, and what in the call is unsafe to repeat."""
        setting, terms = rules.for_session(entry)
        risks = reconcile.risks(terms, tool, cwd) if "reconcile" in setting.switches else []
        state = entry.state

        def in_order() -> Iterator[Veto | None]:
            if held := self.guard.denial(state.id):
                yield Veto("heldBatch", held)
            paths = edit_scope.written(tool, cwd, entry.env.get("HOME"))
            if task := self.task_over(entry):
                yield edit_scope.by_task(task, state.id, tool, paths)
            yield self_protection.by_ownership(self.own, rules.repository, cwd, tool, paths)
            if terms:
                yield contracts.guard_veto(terms, tool, entry.facts, entry.at)
            # With no task, people skip a hook that fails for reasons of its own every day.
            supervised = (task and not task.pause) or setting.mode == "strict"
            if supervised and "guard" in setting.switches and not state.may_skip_hooks:
                yield bypass.hook_bypass_veto(tool, state.hook_stops)
            if risks:
                yield reconcile.repeat_veto(entry.holds.values(), risks)
            yield contracts.circuit_veto(terms, tool, identity, entry.live.circuit)

        return next(filter(None, in_order()), None), risks

    def task_over(self, entry: Entry) -> Task | None:
        """A child works under the task of whoever started it."""
        line = (entry.state.id, *entry.state.ancestors)
        return next(filter(None, map(self.tasks.of_session, line)), None)
