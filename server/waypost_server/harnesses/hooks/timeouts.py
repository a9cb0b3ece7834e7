"""How long a hook waits for the daemon's answer and, at the end of a turn, for a verdict."""

from contextlib import suppress

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import BeforeToolParams, PromptParams, TurnEndParams
from waypost_server.config.loader import ConfigLoader
from waypost_server.harnesses.adapters import hook_commands
from waypost_server.harnesses.adapters.base import AgentIdle, HookEvent, ToolResult
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.tasks.environments import Env

GATE_SECONDS = 5
USUAL_SECONDS = 45
# The harness's own timeout also has to cover the start of the daemon.
MAX_SECONDS = hook_commands.SLOW_SECONDS - 30
REVIEW_WAIT_VARIABLE = "WAYPOST_REVIEW_WAIT"
USUAL_REVIEW_SECONDS = hook_commands.STOP_SECONDS - 30
MAX_REVIEW_SECONDS = 3600


async def seconds_for(
    event: HookEvent, configs: SessionConfigs, projects: ConfigLoader
) -> float | None:
    """Returns the time after which the event passes unchecked.

    Time given to the guard's model or a contract's command is added.
    """
    granted = 0.0
    match event:
        case BeforeToolParams():
            return GATE_SECONDS
        case TurnEndParams() | AgentIdle():
            # These have a bound of their own.
            return None
        case PromptParams():
            with suppress(Refusal):
                keys = projects.user()
                granted = keys.guard_model_timeout if keys.guard_model else 0
        case ToolResult():
            contracts = (term.contract for term in (await configs.at(event.cwd)).compiled)
            granted = sum(each.timeout for each in contracts if each.kind in ("verify", "followUp"))
    return min(USUAL_SECONDS + granted, MAX_SECONDS)


def review_seconds(env: Env) -> int:
    given = env.get(REVIEW_WAIT_VARIABLE, "")
    usual = USUAL_REVIEW_SECONDS
    return min(int(given), usual) if given.isdecimal() and len(given) < 10 else usual
