"""Words news for the person, for a status line, and for an agent that is sent back. Pure."""

import re
from collections.abc import Sequence

from waypost_server.sessions.watch_record import News, WatchRecord
from waypost_server.text import counted, lines, listed, one_line

MAX_SENTENCES = 3
MAX_NAMES = 3
SEND_BACK_HEADER = "[Waypost checked this turn's work]"

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_INSTRUCTION = (
    "Mend the code, and leave the tests as strict as they were. If the user asked for exactly "
    "this, change nothing, and say so."
)


def line(news: Sequence[News], lead: str = "Waypost:") -> str | None:
    """Returns the one line for the person."""
    sentences = _sentences(news, MAX_NAMES)
    if left := len(sentences[MAX_SENTENCES:]):
        sentences[MAX_SENTENCES:] = [f"{left} more in `waypost session log`."]
    return _plain(" ".join([lead, *sentences])) if sentences else None


def in_full(news: Sequence[News]) -> str:
    return _plain(" ".join(_sentences(news, len(news))))


def send_back(news: Sequence[News]) -> str:
    """Returns the agent's next input."""
    commands = dict.fromkeys(f"`{each.command}`" for each in news if each.command)
    to_see = f"To see why, run {' and '.join(commands)}." if commands else None
    return lines(f"{SEND_BACK_HEADER} {in_full(news)}", to_see, _INSTRUCTION)


def sum_up(record: WatchRecord) -> None:
    """Brings up to date what a status line shows."""
    checkouts = record.checkouts.values()
    problems = [each for checkout in checkouts for each in checkout.news if each.is_problem]
    kinds = {each.kind for checkout in checkouts for each in checkout.news}
    record.problems = len(problems)
    record.checking = not all(checkout.is_checked for checkout in checkouts)
    if problems:
        record.summary = one_line(_plain(_sentences(problems, 1)[0]).removesuffix("."), 60)
    elif "untested" in kinds:
        record.summary = "new code that no test ran"
    elif "unchecked" in kinds:
        record.summary = "a check is left out"
    elif record.obstacle:
        record.summary = "not watching"
    else:
        record.summary = "checks pass" if any(each.checks_pass for each in checkouts) else None


def _sentences(news: Sequence[News], most_names: int) -> list[str]:
    def texts(kind: str) -> list[str]:
        return list(dict.fromkeys(each.text for each in news if each.kind == kind))

    sentences = []
    if tests := texts("failingTest"):
        more = len(tests) - most_names
        names = ", ".join(tests[:most_names]) + f" and {counted(more, 'more test')}" * (more > 0)
        sentences.append(f"{names} now {'fail' if tests[1:] else 'fails'}.")
    sentences += texts("failingCheck") + texts("integrity") + texts("testEdit")
    if places := texts("untested"):
        sentences.append(f"No test ran the new code in {listed(places, most_names)}.")
    return sentences + texts("unchecked")


def _plain(text: str) -> str:
    return " ".join(_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text).split())
