"""Tells a call whose result was lost from one that failed.

Harnesses report an MCP server that timed out, or whose connection broke, as an ordinary error. The
server may have done the work all the same.
"""

import re
from typing import Literal

from waypost_protocol.tools import Tool, ToolStatus

Loss = Literal["timedOut", "interrupted", "cutOff"]

_MAX_CHARS = 1000
_BY_STATUS: dict[ToolStatus, Loss] = {"timeout": "timedOut", "interrupted": "interrupted"}
# Some harnesses give no status, and then a result is an error only if it begins as one.
_OPENS_AS_ERROR = re.compile(r"\W*(?:MCP (?:error|server|tool)|tool call (?:error|failed)|Error\b)")
_NEVER_SENT = re.compile(
    r"not connected|ECONNREFUSED|connection refused|ENOTFOUND|failed to (?:start|connect)"
    r"|(?:handshake|startup|initiali[sz]\w+) (?:timed out|failed)|-3260[12]\b",
    re.IGNORECASE,
)
_TIMED_OUT = re.compile(
    r"timed[ -]out|\btime-?out (?:of|after|exceeded|error|expired|reached)|TimeoutError|ETIMEDOUT"
    r"|(?:request|gateway|read|idle|due to) time-?out|deadline (?:exceeded|has elapsed)"
    r"|-32001\b|no response",
    re.IGNORECASE,
)
_CUT_OFF = re.compile(
    r"\b(?:connection|transport|stream|socket|channel|session|server)\b[^.]{0,60}?"
    r"\b(?:closed|lost|reset|dropped|disconnected|terminated|aborted|crashed|exited|hang up)"
    r"|lost (?:the |its )?connection|transport (?:send )?error|fetch failed|broken pipe"
    r"|ECONNRESET|EPIPE|unexpected EOF",
    re.IGNORECASE,
)


def how_lost(tool: Tool | None, status: ToolStatus, output: str) -> Loss | None:
    """Returns how a call's result was lost, or None if it came."""
    if status in _BY_STATUS or not tool or tool.kind != "other":
        return _BY_STATUS.get(status)
    if status != "error" and not (status == "unknown" and _OPENS_AS_ERROR.match(output)):
        return None
    # An error may repeat the call, and an issue's title may well be "Request timed out".
    error = output.rpartition(" with response: ")[2][:_MAX_CHARS]
    for argument in tool.input.values() if isinstance(tool.input, dict) else ():
        if isinstance(argument, str):
            error = error.replace(f'"{argument}"', "").replace(f"'{argument}'", "")
    if _NEVER_SENT.search(error):
        return None
    return "timedOut" if _TIMED_OUT.search(error) else "cutOff" if _CUT_OFF.search(error) else None
