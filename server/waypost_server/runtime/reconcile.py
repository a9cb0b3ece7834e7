"""Calls that may have taken effect unseen, and what it takes to run one again."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from waypost_protocol.base import Model
from waypost_protocol.contracts import Contract
from waypost_protocol.sessions import Effect
from waypost_protocol.tools import Tool, ToolStatus
from waypost_server.runtime.contracts import CompiledContract, Veto
from waypost_server.runtime.effects import Reach, effects_of, reach_of
from waypost_server.runtime.matching import command_identity, digest, essential_commands, script_of
from waypost_server.shell import commands
from waypost_server.shell.programs import plain

MOST_RISKS = 16
MOST_LOOKS = 20

_PROBES = {
    name.strip(): [probe.strip() for probe in probes.split(",")]
    for names, probes in {
        # After a commit it is another push.
        "git push": "git ls-remote, git fetch, git pull, git commit",
        "npm publish, pnpm publish, yarn publish, bun publish": "npm view, npm info",
        "cargo publish": "cargo info, cargo search",
        "docker push, docker image push": "docker manifest inspect",
        "gh pr create, gh pr comment, gh pr review, gh pr merge": "gh pr view, gh pr list",
        "gh issue create, gh issue comment": "gh issue view, gh issue list",
        "gh release create, gh release upload": "gh release view, gh release list",
        "gh workflow run, gh run rerun": "gh run list, gh run view",
        "terraform apply, terraform destroy": "terraform plan",
        "tofu apply, tofu destroy": "tofu plan",
        "pulumi up, pulumi destroy": "pulumi preview",
        "helm install, helm upgrade, helm rollback": "helm history, helm status",
        "kubectl create": "kubectl get",
        "kubectl rollout restart, kubectl rollout undo": "kubectl rollout history",
    }.items()
    for name in names.split(",")
}
_FATES = {
    "inFlight": "is still running",
    "timedOut": "timed out",
    "interrupted": "was interrupted",
    "cutOff": "was cut off before its result came",
}
_SEES_NOTHING = frozenset({"", "sleep", "echo", "printf", "true", ":", "cd", "pwd", "waypost"})
_REFUSED = re.compile(
    r"\buser (?:doesn't want|does not want|rejected|denied|declined)"
    r"|\b(?:rejected|denied|declined) by (?:the )?user",
    re.IGNORECASE,
)


class Risk(NamedTuple):
    identity: str
    contract: Contract | None
    probes: list[str]
    reach: Reach


class Look(Model):
    call_id: str
    words: str
    """`said` of its command, or of its tool's name."""


class UnconfirmedCall(Effect):
    identity: str
    family: str
    """The session at the top, whose children all share the hold."""
    folder: str | None = None
    """Once its outcome is lost, it binds the other sessions there too."""
    brief: bool = False
    """Any other call that does something lifts it."""
    expect: str | None = None
    hint: str | None = None
    looks: list[Look] = []
    """Calls that began after the outcome was lost, and came back."""


def risks(terms: Sequence[CompiledContract], tool: Tool, cwd: str) -> list[Risk]:
    """What in a call is unsafe to repeat. A contract outranks the built-in row for its command."""
    found: dict[str, Risk] = {}
    for effect in effects_of(script_of(tool))[:MOST_RISKS]:
        identity = command_identity(tool, effect.command, cwd)
        found[identity] = Risk(identity, None, _PROBES.get(effect.name, []), reach_of(effect))
    applying = (term for term in terms if term.contract.kind == "nonAtomic")
    for contract, matcher in sorted(applying, key=lambda term: term.contract.once):
        probes = [contract.probe] if contract.probe else []
        if is_probe(tool, probes, alone=True):
            continue
        for identity in matcher.identities(tool, cwd)[:MOST_RISKS]:
            found[identity] = Risk(identity, contract, probes, "folder")
    return list(found.values())


def repeat_veto(holds: Iterable[UnconfirmedCall], found: Sequence[Risk]) -> Veto | None:
    identities = {risk.identity for risk in found}
    hold = next((hold for hold in holds if hold.identity in identities), None)
    if not hold:
        return None
    if hold.state == "ran":
        parts = [f"{hold.call} has run already, and {hold.contract_id!r} allows it once."]
    else:
        parts = [f"{hold.call} {_FATES[hold.state]}, so it may have taken effect already."]
    settle = f"waypost session settle {hold.id}"
    if hold.state == "inFlight":
        parts.append("Wait for its result.")
    elif hold.brief:
        parts.append("Look whether it did. Any other call lifts this hold.")
    else:
        if hold.probes:
            parts.append(f"Running `{hold.probes[0]}` shows whether it did, and lifts this hold.")
        if hold.once:
            parts.append(f"The user can allow a repeat with `{settle}`.")
        else:
            start = "After any other look" if hold.probes else "Look whether it did. After that"
            parts.append(f"{start}, `{settle} --saw 'THE COMMAND THAT LOOKED'` allows a repeat.")
    return Veto("reconcile", " ".join(filter(None, [*parts, hold.hint])), hold.contract_id)


def never_ran(status: ToolStatus, output: str) -> bool:
    """Whether a result is only the harness saying that its user refused the call."""
    return status != "ok" and bool(_REFUSED.search(output, 0, 120))


def after_result(hold: UnconfirmedCall, status: ToolStatus) -> UnconfirmedCall | None:
    """None once nothing is left to hold: any result that came back is a confirmation."""
    if status in ("timeout", "interrupted"):
        return hold.model_copy(update={"state": "timedOut" if status == "timeout" else status})
    return hold.model_copy(update={"state": "ran"}) if hold.once else None


def after_look(
    hold: UnconfirmedCall, call_id: str, tool: Tool, output: str
) -> UnconfirmedCall | None:
    """The hold after a later call came back. None if that was its probe."""
    if is_probe(tool, hold.probes):
        happened = hold.once and hold.expect and hold.expect in output
        return hold.model_copy(update={"state": "ran"}) if happened else None
    blind = {command.program for command in script_of(tool).commands} <= _SEES_NOTHING
    blind = blind and tool.command is not None
    if hold.brief and not blind:
        return None
    if hold.once or tool.kind == "edit" or blind:
        return hold
    look = Look(call_id=call_id, words=said(tool.command or tool.name))
    return hold.model_copy(update={"looks": [*hold.looks[1 - MOST_LOOKS :], look]})


def cites(hold: UnconfirmedCall, saw: str) -> bool:
    return any(saw == look.call_id or said(saw) == look.words for look in hold.looks)


def is_probe(tool: Tool, probes: Iterable[str], alone: bool = False) -> bool:
    """Whether the call runs all of one probe, perhaps with more arguments."""
    ran = [plain(command.words) for command in essential_commands(script_of(tool))]
    for probe in probes:
        wanted = [plain(c.words) for c in essential_commands(commands.parse(probe)) if c.words]
        if alone:
            if wanted and wanted == ran:
                return True
        elif wanted and all(any(words[: len(w)] == w for words in ran) for w in wanted):
            return True
    return False


def said(command: str) -> str:
    """The same for a command however it is quoted or trimmed. It keeps none of its text."""
    return digest([c.words for c in essential_commands(commands.parse(command))] or command)
