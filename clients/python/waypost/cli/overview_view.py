"""Formats the overview of all repositories for the terminal."""

from collections.abc import Iterator
from pathlib import PurePath

from waypost.cli.standing_view import COLOURS
from waypost.cli.terminal import Line, headline, indented
from waypost.client import Json

TITLES = {
    "waiting": "Waiting for you",
    "unlanded": "Finished, and not landed",
    "underWay": "Under way",
    "finished": "Finished in the last {hours} hours",
}
MAX_DETAIL_LINES = 4
MAX_DETAIL_WIDTH = 300


def overview(found: Json) -> Iterator[Line]:
    sections = {name: found[name] for name in TITLES if found[name]["total"]}
    if not sections:
        yield Line(
            f"Nothing waits for you, and no task has run in the last {found['hours']} hours."
        )
    places = _places({task["cwd"] for section in sections.values() for task in section["tasks"]})
    for number, (name, section) in enumerate(sections.items()):
        yield from [Line()] * (number > 0)
        yield Line(TITLES[name].format(hours=found["hours"]), "bold")
        for task in section["tasks"]:
            yield from _task(task, places[task["cwd"]], with_label=name != "unlanded")
        if more := section["total"] - len(section["tasks"]):
            yield Line(f"  And {more:,} more, which `waypost status --all --json` lists.", "dim")
    if closing := [*_total(found), *notify_fault(found)]:
        yield from (Line(), *closing)


def notify_fault(found: Json) -> Iterator[Line]:
    if fault := found.get("notifyFault"):
        yield Line(fault, "yellow")


def _task(task: Json, place: str, with_label: bool) -> Iterator[Line]:
    line = Line(f"  {task['taskId']}", "bold").add(f"  {place}  ", "dim")
    line.add(headline(task["objective"], 60))
    yield line.add(f"  {cost}" if (cost := _cost(task)) else "", "dim")
    detail = [text for text in task["detail"].splitlines() if text.strip()]
    shown = [headline(text, MAX_DETAIL_WIDTH) for text in detail[:MAX_DETAIL_LINES]]
    if detail[MAX_DETAIL_LINES:]:
        shown.append(f"… `waypost status {task['taskId']}` has the rest")
    label = f"{task['label']}{': ' if shown else ''}" if with_label else ""
    if label or shown:
        line = Line(f"      {label}", COLOURS.get(task["tone"]))
        yield line.add(indented("\n".join(shown), 6).lstrip())
    if "proof" in task:
        yield Line(f"      {task['proof']}", "dim")
    if "command" in task:
        yield Line(f"      `{task['command']}`")


def _places(folders: set[str]) -> dict[str, str]:
    """Returns a name for each checkout: its last part, unless another has the same."""
    names = [PurePath(folder).name for folder in folders]
    pairs = zip(folders, names, strict=True)
    return {folder: name if names.count(name) == 1 else folder for folder, name in pairs}


def _cost(task: Json) -> str:
    if "costUsd" not in task:
        return "cost not reported" if task["costUnknown"] else ""
    return _dollars(task["costUsd"], at_least=task["costUnknown"])


def _total(found: Json) -> Iterator[Line]:
    cost, title = found["cost"], f"Cost of the last {found['hours']} hours' tasks: "
    if "costUsd" in cost:
        count = cost["unreported"]
        gap = f" Not all is reported for {count:,} task{'s' * (count != 1)}." if count else ""
        yield Line(f"{title}{_dollars(cost['costUsd'], at_least=count > 0)}.{gap}")
    elif cost["unreported"]:
        yield Line(f"{title}not reported.")


def _dollars(amount: float, at_least: bool) -> str:
    digits = 4 if 0 < amount < 0.01 else 2
    return f"{'at least ' * at_least}${amount:,.{digits}f}"
