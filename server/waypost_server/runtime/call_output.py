"""Reads a call's output: whether it shows a failure, and whether it is the same as another.

Times, addresses and temporary names are masked. Counts and line numbers stay, since `3 failed`
after `4 failed` is progress. Only a bounded part of an output is ever read.
"""

import re
import zlib

_EDGE_CHARS = 1500
_MIDDLE_CHARS = 32_768

# Each expression starts with a literal or a single class, which lets `re` skip ahead quickly.
_TEMPORARY = re.compile(
    r"/(?:tmp|var/folders/[^/\s]+/[^/\s]+/T)/(?:pytest-of-[^/\s]+/)?[\w.-]+|/\.?tmp[\w.-]{6,}"
)
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_CLOCKS = re.compile(
    r"""\d(?:
        x[0-9a-fA-F]+
      | \d{3}[-/]\d\d[-/]\d\d
      | \d?:\d\d:\d\d(?:[.,]\d+)?
      | \d{0,2}\.\d{1,3}\.\d{1,3}\.\d{1,3}(?::\d+)?
      | \d{0,9}(?:\.\d{1,9})?\ ?(?:[nuµm]?s|sec(?:ond)?s?|min(?:ute)?s?)\b
      | \d{0,3}[hm](?=\d)
    )""",
    re.VERBOSE,
)
_NAMED_NUMBERS = re.compile(r"(?:pid|PID|localhost|goroutine|seed)[ :=]+\d+")
# Hashes, UUIDs and epoch times. A shorter run of digits is more likely a count.
_IDS = re.compile(r"[0-9a-f][0-9a-f-]{11,}|[0-9]{10}")
_ID_LIKE = bytes(48 if chr(byte) in "0123456789abcdef-" else 32 for byte in range(256))
_EXIT_LINE = re.compile(r"Exit code:? \d+\s*")

_FAILURE = re.compile(
    r"""\n(?:
        Traceback\ \(most\ recent | FAIL(?:ED)?\b | ---\ FAIL | BUILD\ FAIL | ERROR[: ]
      | (?:[Ee]rror|fatal|panic)(?:\[\w+\])?: | [\w.]{1,60}(?:Error|Exception):
      | npm\ (?:ERR!|error) | make(?:\[\d+\])?:\ \*\*\* | test\ result:\ FAILED | not\ ok\ \d
      | [ =]{0,80}(?:Tests:?\ +)?[1-9]\d*\ (?:fail(?:ed|ing|ures?)?|errors?)\b
      | Found\ [1-9]\d*\ errors?
      | [^\s:(]{1,200}[:(]\d+(?:[:,]\d+)?\)?:\ (?:error|undefined)\b
    )""",
    re.VERBOSE,
)
_PASSED = re.compile(r"OK\b|PASS$|[= ]*\d+ passed(?!.*\b(?:failed|errors?)\b)")
_SHELL_ERROR = re.compile(
    r": (?:command not found|No such file or directory|Permission denied)$", re.MULTILINE
)
_DECLINED = re.compile(
    r"\buser (?:doesn't want|does not want|rejected|denied|declined|cancell?ed)"
    r"|\b(?:rejected|denied|declined|cancell?ed|interrupted|aborted) by (?:the )?user",
    re.IGNORECASE,
)


def masked_hash(output: str) -> int:
    """Returns a hash that two outputs share if they differ only in what differs on every run."""
    head, middle, tail = _head_middle_tail(output)
    text = f"{head}\n{tail}"
    if exit_line := _EXIT_LINE.match(text):
        text = text[exit_line.end() :]
    text = _CLOCKS.sub("#", _TEMPORARY.sub("#", _COLOUR.sub("", text)))
    if any(name in text for name in ("pid", "PID", "localhost", "goroutine", "seed")):
        text = _NAMED_NUMBERS.sub("#", text)
    if b"0" * 10 in _bytes(text).translate(_ID_LIKE):
        text = _IDS.sub("#", text)
    # Runners pad their summary line to a width, so the padding varies with the time in it.
    edges = _bytes(text).translate(None, b"= \t\r\n")
    # The middle is too long to mask with care, so it loses all that could be part of a number.
    rough = _bytes(_TEMPORARY.sub("", middle)).translate(None, b"0123456789abcdef.= ")
    return zlib.crc32(rough[: _MIDDLE_CHARS // 4], zlib.crc32(edges))


def content_hash(output: str) -> int:
    """Returns a hash of a file's content, in which a changed time or address is a change."""
    tail = output[max(_MIDDLE_CHARS, len(output) - _MIDDLE_CHARS) :]
    return zlib.crc32(_bytes(output[:_MIDDLE_CHARS] + tail), len(output))


def shows_failure(output: str) -> bool:
    """Whether a program's output reports a failure, for when its exit status is hidden."""
    head, _, tail = _head_middle_tail(output)
    text = _COLOUR.sub("", f"\n{head}\n{tail}")
    # Passing tests log errors too, and a runner's last line has the last word.
    if _PASSED.match(text.rstrip().rpartition("\n")[2]):
        return False
    return bool(_FAILURE.search(text) or _SHELL_ERROR.search(text))


def shows_shell_error(output: str) -> bool:
    """Whether a command that prints files failed itself. The files may hold others' failures."""
    return len(output) < 300 and bool(_SHELL_ERROR.search(output))


def was_declined(output: str) -> bool:
    """Whether an error is a harness saying that a person stopped the call."""
    return bool(_DECLINED.search(output, 0, 120))


def _head_middle_tail(output: str) -> tuple[str, str, str]:
    if len(output) <= 2 * _EDGE_CHARS:
        return output, "", ""
    # At line ends, so that a time one digit longer does not move the cuts.
    start = output.rfind("\n", 0, _EDGE_CHARS) + 1 or _EDGE_CHARS
    end = (
        output.find("\n", len(output) - _EDGE_CHARS, len(output) - 1) + 1
        or len(output) - _EDGE_CHARS
    )
    return output[:start], output[start : min(end, start + _MIDDLE_CHARS)], output[end:]


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
