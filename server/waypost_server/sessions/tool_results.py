"""A tool call, from the gate to its result."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from waypost_protocol.base import Model, Role
from waypost_protocol.methods.session import (
    AfterToolParams,
    AfterToolResult,
    BeforeToolParams,
    BeforeToolResult,
)
from waypost_protocol.sessions import Denial, Notice
from waypost_protocol.tools import Tool
from waypost_server.runtime import bypass, circuit, facts, progress, reconcile
from waypost_server.runtime.circuit import label_of
from waypost_server.runtime.contracts import Veto
from waypost_server.runtime.matching import call_identity
from waypost_server.runtime.observations import observe
from waypost_server.sessions import follow_ups, log_excerpts, records, unconfirmed_calls
from waypost_server.sessions.gate import Gate
from waypost_server.sessions.notices import log_notices, take_notices
from waypost_server.sessions.records import Call
from waypost_server.sessions.session_config import SessionConfig, SessionConfigs
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.environments import Env
from waypost_server.workspace.processes import Processes

MOST_RUNNING = 64
LARGEST_RUNNING = 2**20
"""A larger call is not kept in memory until its result, which is then taken for a change."""
MOST_RECENT = 1000
"""A call that is announced again after so many others is taken for a new one."""
MOST_AWAITED = 20

_LOST = ("timeout", "interrupted")
_ENDINGS = {
    "ok": "succeeded",
    "error": "failed",
    "timeout": "timed out",
    "interrupted": "was interrupted",
    "unknown": "ended",
}


class _Named(Model):
    id: str


@dataclass(frozen=True)
class ToolResults:
    session_log: SessionLog
    configs: SessionConfigs
    gate: Gate
    task_notices: Callable[[Entry, SessionConfig, Call, bool], Awaitable[list[Notice]]]
    processes: Processes

    async def before(self, params: BeforeToolParams, role: Role, env: Env) -> BeforeToolResult:
        async with self.session_log.receive(params, role, env) as entry:
            tool, state = params.tool, entry.state
            cwd = params.cwd or self._folder(entry)
            identity = call_identity(tool, cwd or ".")
            known = params.call_id in await self._recent(entry)
            earlier = await self._recall(entry, params.call_id) if known else None
            if earlier and earlier.answer and earlier.identity == identity:
                return earlier.answer
            entry.begin_turn()
            shown = log_excerpts.logged(tool, entry.redact)
            call = Call(
                id=params.call_id, turn=state.turn, cwd=cwd or ".", tool=shown, identity=identity
            )
            label = label_of(shown)
            rules = await self.configs.at(cwd)
            veto, risks = self.gate.judge(entry, rules, tool, identity, call.cwd)
            call.answer = _denied(entry, call, label, veto) if veto else _ALLOW
            entry.log(
                "call",
                f"Denied {label}: {call.answer.reason}" if veto else f"Calls {label}",
                callId=call.id,
                turn=state.turn,
                messageIds=state.message_ids,
                tool=shown.model_dump(exclude_none=True),
                **call.answer.model_dump(exclude_none=True),
            )
            entry.live.running.pop(call.id, None)
            if not veto:
                unconfirmed_calls.begin(entry, call, label, risks)
                if earlier and not earlier.answer:
                    # Its result overtook it.
                    call.status, call.exit_code = earlier.status, earlier.exit_code
                    call.refused, call.notices = earlier.refused, earlier.notices
                    unconfirmed_calls.ended(entry, call, None, "")
                else:
                    _remember(entry, call, tool)
            _keep(entry, call)
            return call.answer

    async def after(self, params: AfterToolParams, role: Role, env: Env) -> AfterToolResult:
        # A duplicate waits for the first delivery's probes, and so gets the same answer.
        async with self.session_log.lock(f"call {records.key(params.session_id, params.call_id)}"):
            async with self.session_log.receive(params, role, env, reopens=False) as entry:
                call, job = await self._take(entry, params)
            if job:
                found = await follow_ups.carry_out(job, self.processes, env)
                async with self.session_log.amend(params.session_id, env=env) as entry:
                    notices = follow_ups.conclude(entry, call, job, found)
                    call.notices += log_notices(entry, notices, call.id)
                    _keep(entry, call)
            return AfterToolResult(notices=call.notices)

    async def _take(
        self, entry: Entry, params: AfterToolParams
    ) -> tuple[Call, follow_ups.Job | None]:
        call = await self._recall(entry, params.call_id)
        call = call or Call(id=params.call_id, turn=entry.state.turn)
        # The only second result that counts is the real one, after word that it was lost.
        if call.status and (call.status not in _LOST or params.status in _LOST):
            return call, None
        output, late = params.output or "", call.status is not None
        denied = call.answer is not None and call.answer.decision == "deny"
        call.status, call.exit_code = params.status, params.exit_code
        call.refused = params.refused or denied or reconcile.never_ran(params.status, output)
        tool = _whole_tool(entry, call)
        label = label_of(call.tool) if call.tool else "A call that was never announced"
        code = f" (exit {call.exit_code})" if call.exit_code else ""
        entry.log(
            "result",
            f"{label} {'was refused' if call.refused else _ENDINGS[params.status]}{code}",
            callId=call.id,
            status=call.status,
            exitCode=call.exit_code,
            output=log_excerpts.excerpt(output, log_excerpts.OUTPUT, entry.redact) or None,
            refused=call.refused or None,
        )
        rules = await self.configs.at(call.cwd if call.cwd != "." else self._folder(entry))
        setting, terms = rules.for_session(entry)
        if tool and call.risky and not late and not unconfirmed_calls.is_held(entry, call):
            # It was taken for refused, because the harness moved on while it ran.
            unconfirmed_calls.begin(entry, call, label, reconcile.risks(terms, tool, call.cwd))
        unconfirmed_calls.ended(entry, call, tool, output)
        notices, job, failed = [], None, False
        if tool and not call.refused and not late:
            failed, fact = _fold(entry, call, tool, output)
            if fact and "circuit" in setting.switches:
                notices.append(Notice(kind="circuit", text=fact))
        elif not denied:
            entry.outside_change()
            entry.state.hook_stops = []
        notices += take_notices(entry, setting)
        notices += await self.task_notices(entry, rules, call, failed)
        if tool and call.status == "ok" and not (failed or call.refused or call.exit_code):
            job = follow_ups.job_after(entry, self.gate, rules, call, tool, label)
        call.notices = log_notices(entry, notices, call.id)
        _keep(entry, call)
        return call, job

    async def _recall(self, entry: Entry, call_id: str) -> Call | None:
        live = entry.live
        if running := live.running.get(call_id):
            return running[0]
        return await self.session_log.store.get(
            records.CALL, records.key(live.state.id, call_id), Call
        )

    async def _recent(self, entry: Entry) -> dict[str, None]:
        live = entry.live
        if live.recent is None:
            calls, _ = await self.session_log.store.page(
                records.CALL, _Named, owner=live.state.id, limit=MOST_RECENT
            )
            live.recent = dict.fromkeys(call.id for call in reversed(calls))
        return live.recent

    def _folder(self, entry: Entry) -> str | None:
        if cwd := next((e.state.cwd for e in (entry.live, *entry.ancestors) if e.state.cwd), None):
            return cwd
        task = self.gate.task_over(entry)
        return task.cwd if task else None


_ALLOW = BeforeToolResult(decision="allow")


def _denied(entry: Entry, call: Call, label: str, veto: Veto) -> BeforeToolResult:
    state, reason = entry.state, entry.redact(veto.reason)
    state.denial = Denial(
        call_id=call.id,
        call=label,
        rule=veto.rule,
        reason=reason,
        contract_id=veto.contract_id,
        at=entry.at,
    )
    if veto.awaited:
        state.awaited[veto.awaited] = facts.mark(entry.facts[veto.awaited], entry.at)
        state.awaited = dict(list(state.awaited.items())[-MOST_AWAITED:])
    return BeforeToolResult(
        decision="deny", rule=veto.rule, reason=reason, contract_id=veto.contract_id
    )


def _fold(entry: Entry, call: Call, tool: Tool, output: str) -> tuple[bool, str | None]:
    """Take the result of a call that ran. Gives whether it failed, and any circuit notice."""
    assert call.status
    state = entry.state
    seen = observe(tool, call.status, call.exit_code, output, call.cwd)
    call.effect = progress.effect_of(call.status, seen)
    state.changes += seen.may_change
    if verbs := bypass.hooked(tool):
        stopped = seen.failed and call.status != "timeout" and bypass.stopped_by_hook(tool, output)
        state.hook_stops = sorted({*state.hook_stops} - {*verbs} | {*verbs * stopped})
    after, fact = circuit.after_call(
        entry.live.circuit, tool, call.status, call.exit_code, output, entry.at, call.cwd, seen
    )
    entry.set_circuit(after)
    return seen.failed, fact


def _remember(entry: Entry, call: Call, tool: Tool) -> None:
    running = entry.live.running
    if len(tool.model_dump_json()) <= LARGEST_RUNNING:
        running[call.id] = call, tool
    if len(running) > MOST_RUNNING:
        del running[next(iter(running))]


def _whole_tool(entry: Entry, call: Call) -> Tool | None:
    """After a restart only the logged form is left, which serves if nothing was cut from it."""
    if running := entry.live.running.pop(call.id, None):
        return running[1]
    return call.tool if call.tool and call_identity(call.tool, call.cwd) == call.identity else None


def _keep(entry: Entry, call: Call) -> None:
    entry.keep(records.CALL, call.id, call)
    if (recent := entry.live.recent) is not None:
        recent[call.id] = None
        if len(recent) > MOST_RECENT:
            del recent[next(iter(recent))]
