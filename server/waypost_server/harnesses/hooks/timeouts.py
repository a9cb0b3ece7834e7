"""How long a hook waits for the daemon's answer, after which its event passes unchecked."""

from contextlib import suppress

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import BeforeToolParams, PromptParams, TurnEndParams
from waypost_server.config.projects import Projects
from waypost_server.harnesses.adapters import commands
from waypost_server.harnesses.adapters.adapter import Event, Idle, Result
from waypost_server.sessions.session_config import SessionConfigs

GATE_SECONDS = 5
USUAL_SECONDS = 45
# The harness's own timeout also has to cover the start of the daemon.
LONGEST_SECONDS = commands.SLOW_SECONDS - 30


async def seconds_for(event: Event, configs: SessionConfigs, projects: Projects) -> float | None:
    """Returns the timeout. Time given to the guard's model or a contract's command is added."""
    granted = 0.0
    match event:
        case BeforeToolParams():
            return GATE_SECONDS
        case TurnEndParams() | Idle():
            # These have a bound of their own.
            return None
        case PromptParams():
            with suppress(Refusal):
                keys = projects.user()
                granted = keys.guard_model_timeout if keys.guard_model else 0
        case Result():
            contracts = (term.contract for term in (await configs.at(event.cwd)).terms)
            granted = sum(each.timeout for each in contracts if each.kind in ("verify", "followUp"))
    return min(USUAL_SECONDS + granted, LONGEST_SECONDS)
