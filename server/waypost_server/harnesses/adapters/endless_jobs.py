"""Tells a background command that never ends, such as a server or a watcher, from one that will.

In doubt a command will end: the task then waits for it, which the person is told.
"""

import re

from waypost_server.runtime.call_identity import essential_commands
from waypost_server.shell import commands
from waypost_server.shell.commands import SimpleCommand

_SCRIPT = r"(?:[\w.-]+[:_-])?(?:dev|start|serve|server|watch|preview|storybook)(?:[:_-][\w:.-]+)?"
_ENDLESS = re.compile(
    r"(?:uvicorn|gunicorn|hypercorn|daphne|nodemon|http-server|live-server|browser-sync|serve"
    r"|json-server|webpack-dev-server|air|watch|watchexec|entr|bacon|ptw|pytest-watcher|ngrok"
    r"|redis-server|mongod|postgres|mysqld|nginx|puma|sphinx-autobuild|http\.server)(?: |$)"
    r"|vite(?: -|$)|(?:npm|pnpm|yarn|bun|deno|make|just|task|turbo|nx|mise|poe|composer)"
    rf"(?: \S+)*? {_SCRIPT}(?: |$)"
    r"|(?!gh |git |kubectl |docker |systemctl |service |brew |pm2 |pytest )"
    r"\S+(?: \S+)? (?:dev|develop|serve|server|runserver|start|preview|watch|phx\.server)(?: |$)"
    r"|(?:flask|streamlit|fastapi)(?: \S+)*? run\b|rails s\b|php -S|jupyter[ -](?:lab|notebook)"
    r"|docker[ -]compose(?: \S+)*? up\b(?!.* --(?:abort-on|exit-code|wait|detach)|.* -d\b)"
    r"|kubectl .*\bport-forward"
    r"|(?:tail|journalctl|\S+(?: \S+)? logs)(?: \S+)*? (?:-[fF]|--follow)\b"
    r"|(?!gh ).* --(?:watch|watchAll|reload|hot|looponfail)(?: |=true|$)"
    r"|(?:tsc|rollup|webpack) .*?-w\b"
    r"|.*\b(?:bootRun|spring-boot:run|quarkus:dev)\b"
    r"|(?:node|bun|tsx|ts-node|python[\d.]*|ruby|go run|sh|bash) "
    r"(?:\S*/)?(?:app|dev|serve|server|[aw]sgi)(?:\.\w+)?(?: |$)"
)
_DESCRIBED = re.compile(
    r"(?i)(?:(?:(?:re)?start|launch|run|boot|spin|serv|bring)\w*(?: up)? "
    r"(?:(?!(?:against|and|for|in|of|on|to|with) )[\w.-]+ ){0,4}?"
    r"(?:server|watcher|app|application|api|service|back-?end|front-?end|(?:web)?site|dashboard"
    r"|daemon|proxy)|(?:[\w.-]+ )?(?:dev|development|web) server)"
    r"(?: (?:on|in|at|with|for|to|so|locally|again)\b.*| \(.*|\.)?$"
)
_ENDS = re.compile(r"(?i)\b(?:tests?|e2e|build|lint|check|ci|install|migrat\w+|stop)\b")
_WATCHES = re.compile(r"\bwatch")
_SINKS = ("tee", "cat", "grep", "sed", "awk", "wait")
MAX_CHARS_READ = 500


def is_endless(text: str, description: str = "") -> bool:
    """Judges by the last command, so that a server which is started for a test run is none."""
    found = essential_commands(commands.parse(text))
    last = next((c for c in reversed(found) if c.words and c.program not in _SINKS), None)
    if not last or any(wrapper[0] == "timeout" for wrapper in last.wrappers):
        return False
    line = _line_of(last)
    if _ENDS.search(line) and not _WATCHES.search(line) and last.program != "tail":
        return False
    return bool(_ENDLESS.match(line) or _DESCRIBED.match(description[:MAX_CHARS_READ]))


def _line_of(command: SimpleCommand) -> str:
    return " ".join((command.program, *command.words[1:]))[:MAX_CHARS_READ]
