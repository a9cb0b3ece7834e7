"""The table of event kinds is what the surface records, so it must be true of the source."""

import json
import re
from pathlib import Path

from tests.compatibility.sample import STORES
from waypost_protocol.event_kinds import AREAS

ROOT = Path(__file__).parents[2]
KINDS = {f"{area}/{name}" for area, names in AREAS.items() for name in names}
WRITERS = {
    "task": ("tasks", "conductor", "sessions"),
    "run": ("conductor",),
    "agent": ("conductor",),
    "review": ("reviews",),
    "consult": ("reviews",),
    "session": ("sessions",),
    "guard": ("guard",),
    "store": ("store",),
}


def test_no_kind_has_gone_from_the_code_that_writes_it():
    for area, names in AREAS.items():
        folders = (ROOT / "server/waypost_server" / folder for folder in WRITERS[area])
        source = "".join(file.read_text() for folder in folders for file in folder.rglob("*.py"))
        assert set(names) <= set(re.findall(rf'"(?:{area}/)?(\w+)"', source)), area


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
