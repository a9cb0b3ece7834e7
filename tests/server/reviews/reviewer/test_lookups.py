"""What a model gets when it asks for a file, a search or the log."""

import os
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from waypost_protocol.events import Event
from waypost_server.llm.evidence_packet import WITHHELD, EvidencePacket
from waypost_server.reviews.reviewer.answers import Request
from waypost_server.reviews.reviewer.lookups import MAX_LOOKUP_CHARS, Lookups
from waypost_server.store import Store
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

NOW = datetime.now(UTC)
LINES = "".join(f"line {n} of the file\n" for n in range(1, 1001))
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"


@pytest.fixture
async def lookups(shop, tmp_path):
    snapshots = Snapshots(tmp_path / "snapshots").of(await Repository.find(shop.path))
    shop.write({"gone.py": "needle = 0\n", "notes.txt": "DSN=hunter2\n" * 9})
    base = await snapshots.take()
    key = f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----\nbelow the key\n"
    shop.write({"gone.py": None, "notes.txt": None, "a.env": "DSN=hunter2\n" * 9, "key.txt": key})
    shop.write({"long.txt": LINES, "src/a.py": "\f\na\nneedle\nb\nc\nd\ne\nneedle\n"})
    shop.write({"src/deep/b.js": "needle\n"})
    packet, tree = EvidencePacket(os.environ, snapshots), await snapshots.take()
    await packet.add_diff(base, tree, 5000)
    store = await Store.open(tmp_path / "store.db")
    yield Lookups(packet, store, tree, SimpleNamespace(id="t", session_id="s", created_at=NOW))
    await store.close()


async def ask(lookups, kind, target, **more):
    await lookups.serve(Request.model_validate({"kind": kind, "target": target, **more}))
    return lookups.packet.items[-1]


def event(summary, subject="task:t", kind="task/nodeStarted", **data):
    return Event(subject=subject, kind=kind, summary=summary, at=NOW, data=data)


async def test_a_file_is_read_by_range_and_says_where_to_go_on(lookups):
    part = await ask(lookups, "file", "long.txt", line=7, end_line=8)
    assert part.title == "long.txt, lines 7-8 of 1000"
    assert part.text == "7: line 7 of the file\n8: line 8 of the file"
    whole = await ask(lookups, "file", "long.txt", line=0, end_line=None, path=None, base=None)
    *_, last, mark = whole.text.splitlines()
    assert mark == f"[left out: from line {int(last.partition(':')[0]) + 1} on]"
    assert len(whole.text) - len(mark) <= MAX_LOOKUP_CHARS
    assert (await ask(lookups, "file", "long.txt", line=2000)).text == "It has only 1000 lines."
    assert (await ask(lookups, "file", "src/a.py", line=3, end_line=3)).text == "3: needle"


async def test_the_base_can_be_read_but_not_for_credentials(lookups):
    old = await ask(lookups, "file", "gone.py", base=True)
    assert (old.text, "before the change" in old.title) == ("1: needle = 0", True)
    assert (await ask(lookups, "search", "needle", base=True)).text == "gone.py:1: needle = 0"
    assert (await ask(lookups, "file", "notes.txt", base=True)).text == WITHHELD
    assert "hunter2" not in (await ask(lookups, "search", "DSN", base=True, context=2)).text


async def test_a_search_keeps_to_its_path(lookups):
    a, b = {"src/a.py"}, {"src/deep/b.js"}
    expected = {"src": a | b, ".": a | b, "./src/deep/": b, "*.py": a, "src/a.py": a}
    expected |= {path: set() for path in ("../src", "/etc", ":(bad)x", ":!src", "a\0", "--all")}
    for path, paths in expected.items():
        text = (await ask(lookups, "search", "needle", path=path)).text
        assert set(re.findall(r"(?m)^(\S+):\d+: ", text)) == paths, path


async def test_a_search_shows_context_and_no_secret_in_it(lookups):
    found = await ask(lookups, "search", "needle", path="*.py", context=1)
    assert found.text == "src/a.py:\n2: a\n3: needle\n4: b\n...\n7: e\n8: needle"
    near_key = (await ask(lookups, "search", "below the key", context=2)).text
    assert near_key.startswith("key.txt:\n2: [redacted]\n")
    assert "hunter2" not in (await ask(lookups, "search", "DSN", context=10**9)).text


async def test_the_index_leads_to_any_entry_of_a_long_log(lookups):
    await lookups.store.commit(
        [event(f"Entry {n}.", ("task:t", "session:s", "task:other")[n % 3]) for n in range(3000)]
    )
    index = await ask(lookups, "log", "index")
    assert (index.text[:13], "left out" in index.text) == ("2000 entries,", False)
    part = await ask(lookups, "log", re.findall(r"(?m)^\d+-\d+", index.text)[1])
    number = re.search(r"(?m)^#(\d+) task step started \(waypost\): Entry 61\.$", part.text)[1]
    assert "Entry 62." not in part.text
    assert '"summary":"Entry 61."' in (await ask(lookups, "log", int(number))).text


async def test_the_log_holds_nothing_internal_held_or_late(lookups):
    entries = [
        event("Created", internal={"hiddenChecks": ["marker-internal"]}, task={"id": "t"}),
        event("marker-held", "session:s", "guard/held"),
        event("marker-other", "task:other"),
        event("marker-late"),
    ]
    await lookups.store.commit(entries)
    lookups.cutoff = 3
    texts = [(await ask(lookups, "log", target)).text for target in ("#1", 2, 3, 4, "1-9", "all")]
    assert ('"task":{"id":"t"}' in texts[0], "marker" in "".join(texts)) == (True, False)
    assert texts[-1] == "#1 task step started (waypost): Created"
