"""What calls did, kept apart from whether they ran. It only reports."""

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


class Reported(NamedTuple):
    call_id: str
    call: str
    identity: str
    ran: bool
    status: ToolStatus | None
    lacks_exit_code: bool
    effect: EffectStatus


def effect_of(status: ToolStatus, seen: Observation) -> EffectStatus:
    """An error does not mean that nothing happened, nor success that the effect took hold."""
    if seen.nature == "changes" or status in ("timeout", "interrupted"):
        return "unknown"
    if seen.failed:
        return "failed"
    hidden = seen.nature == "checks" and seen.status_hidden
    return "unknown" if hidden or status == "unknown" else "success"


def summed(calls: Sequence[Reported]) -> Progress:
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
