"""Recognises a tool call that posts `/waypost accept`, which the Action takes for a person's word.

To edit, search for or quote that line is something else, and stays allowed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import folder_of, script_of
from waypost_server.shell.commands import SimpleCommand

MAX_BODY_BYTES = 2**18

# At the start of a line or of a quoted value, and with an id or what may expand to one.
_OVERRIDE = re.compile(r"""(?m)(?:^|\\n|["'=])/waypost accept[ \t,]+["']?(?:f-[0-9a-f]|[$`{%])""")
_CODE_BLOCK = re.compile(r"(?ms)^```.*?^```")
_COMMENTS_API = re.compile(r"/comments\b|addComment|create_?(?:issue_?)?comment", re.IGNORECASE)
_BODY_OPTION = re.compile(r"-[dfFX]|--(?:data|json|field|raw-field|input|method|post-)|body=")
_HTTP_CLIENTS = frozenset({"gh", "hub", "curl", "wget", "http", "https", "xh"})
_TEXT_SOURCES = frozenset({"", "export", "echo", "printf", "cat", "tee", "jq"})
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby")
_POSTING_TOOL = re.compile(r"comment|github|issue|pull_?request|browser|http|api", re.IGNORECASE)
_OTHER_TOOL = re.compile(r"search|file|(?:\b|_)(?:get|list|read)_", re.IGNORECASE)


def posts_override(tool: Tool, cwd: str) -> bool:
    if tool.command is None:
        may_post = _POSTING_TOOL.search(tool.name) and not _OTHER_TOOL.search(tool.name)
        return tool.kind == "other" and bool(may_post) and any(map(_says_it, _texts(tool.input)))
    commands, start = script_of(tool).commands, folder_of(tool, cwd)
    if not any(map(_posts_comment, commands)):
        return False
    # The text may come by a variable, a pipe or a file that the same call writes.
    sources = (c for c in commands if c.program in _TEXT_SOURCES or _posts_comment(c))
    return any(_says_it(body) for command in sources for body in _bodies(command, start))


def _says_it(text: str) -> bool:
    return bool(_OVERRIDE.search(_CODE_BLOCK.sub("", text)))


def _posts_comment(command: SimpleCommand) -> bool:
    program, words = command.program, command.words[1:]
    if program == "gh" and "api" not in words and {"pr", "issue"} & {*words}:
        return bool({"comment", "close", "reopen"} & {*words})
    if program in _HTTP_CLIENTS:
        return any(map(_BODY_OPTION.match, words)) and any(map(_COMMENTS_API.search, words))
    return bool(_INTERPRETER.fullmatch(program)) and any(map(_COMMENTS_API.search, words))


def _bodies(command: SimpleCommand, start: str) -> Iterator[str]:
    """Yields the command's words, and the content of the files that they name."""
    yield from command.assignments
    if command.program == "echo":
        yield " ".join(word for word in command.words[1:] if not word.startswith("-"))
    for word in (*command.words[1:], command.stdin or ""):
        yield word
        name = re.sub(r"^(?:[\w-]+=)?[@<]?", "", word).strip()
        file = Path(start, command.folder or ".", name)
        with suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size <= MAX_BODY_BYTES:
                yield file.read_text("utf-8-sig")


def _texts(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict(fields):
                pending += fields.values()
            case list(items):
                pending += items
