"""The progress report: whether each call ran and, apart from that, whether it took effect."""

from collections.abc import Sequence
from typing import NamedTuple

from waypost_protocol.sessions import CallProgress, EffectStatus, Execution, Progress
from waypost_protocol.tools import ToolStatus
from waypost_server.runtime.observations import Observation

_EXECUTIONS: dict[ToolStatus | None, Execution] = {
    "ok": "success",
    "error": "failed",
    "timeout": "failed",
    "interrupted": "failed",
}


class ReportedCall(NamedTuple):
    call_id: str
    call: str
    identity: str
    ran: bool
    status: ToolStatus | None
    lacks_exit_code: bool
    effect: EffectStatus


def effect_of(status: ToolStatus, seen: Observation) -> EffectStatus:
    """Returns whether a call took effect. An error does not rule that out, nor success prove it."""
    if seen.fully_read:
        outcomes = {result.outcome for result in seen.results}
        if seen.kind == "changes" and len(outcomes) > 1:
            return "unknown"  # as when the commit was made, and the push was rejected
        return "failed" if seen.failed else "success"
    if seen.kind == "changes" or status in ("timeout", "interrupted"):
        return "unknown"
    if seen.failed:
        return "failed"
    hidden = seen.kind == "checks" and seen.status_hidden
    return "unknown" if hidden or status == "unknown" else "success"


def summarise_progress(calls: Sequence[ReportedCall]) -> Progress:
    each, unknown = [], []
    latest: dict[str, Execution] = {}
    for call in calls:
        execution = _EXECUTIONS.get(call.status, "none") if call.ran else "none"
        effect = call.effect if call.ran else "failed"
        each.append(
            CallProgress(call_id=call.call_id, call=call.call, execution=execution, effect=effect)
        )
        if execution != "none":
            latest[call.identity] = execution
        gaps = {
            "status": execution == "none",
            "exitCode": call.lacks_exit_code,
            "effect": effect == "unknown",
        }
        unknown += [f"{call.call_id}.{name}" for name, gap in gaps.items() if gap and call.ran]
    overall: Execution = "failed" if "failed" in latest.values() else "success"
    return Progress(execution=overall if latest else "none", calls=each, unknown_fields=unknown)
