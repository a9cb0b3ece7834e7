"""The table of event kinds is what the surface records, so it must be true of the source."""

import json
import re
from pathlib import Path

from tests.compatibility.sample import STORES
from waypost_protocol.event_kinds import AREAS

SERVER = Path(__file__).parents[2] / "server/waypost_server"
KINDS = {f"{area}/{name}" for area, names in AREAS.items() for name in names}
WRITERS = {
    "task": ("tasks", "execution"),
    "run": ("execution",),
    "agent": ("execution",),
    "review": ("reviews",),
    "consult": ("execution",),
    "session": ("sessions", "execution", "harnesses"),
    "guard": ("guard",),
    "notify": ("execution",),
    "store": ("store",),
}


def source_of(*folders):
    files = (file for folder in folders for file in (SERVER / folder).rglob("*.py"))
    return "".join(file.read_text() for file in files)


def test_each_kind_is_named_in_the_part_that_writes_it():
    for area, names in AREAS.items():
        named = re.findall(rf'"(?:{area}/)?(\w+)"', source_of(*WRITERS[area]))
        assert set(names) <= set(named), area


def test_kinds_that_are_written_in_full_are_listed():
    """The others are held to the table by their types."""
    written = set(re.findall(r'(?:kind=|_write\()"(\w+/\w+)"', source_of(".")))
    assert written
    assert written <= KINDS


def test_every_kind_that_a_release_stored_is_listed():
    stored = {
        event["kind"]
        for file in STORES.glob("*/answers.json")
        for method, _, answer in json.loads(file.read_text())["answers"]
        if method == "events/list"
        for event in answer["events"]
    }
    assert stored
    assert stored <= KINDS
