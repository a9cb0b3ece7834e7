"""No way of showing a model the repository shows it a credentials file, or a known key."""

import os
from pathlib import Path

import pytest

import waypost_server
from waypost_server.llm.evidence_packet import WITHHELD, EvidencePacket
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

KEY = "sk-ant-api03-" + "Zq7x" * 12


@pytest.fixture
async def snapshots(shop, tmp_path):
    shop.commit({".env": "DSN=hunter2\n" * 9})
    return Snapshots(tmp_path / "snapshots").of(await Repository.find(shop.path))


async def test_credentials_are_withheld_and_keys_masked_in_every_form(shop, snapshots):
    base = await snapshots.take()
    shop.write({"a b/.netrc": "DSN=hunter2\n", "app.py": f"DSN='{KEY}'\n"})
    tree, paths = await snapshots.take(), ["a b/.netrc", "./.env", "app.py"]
    packet = EvidencePacket(os.environ, snapshots)
    await packet.add_diff(base, tree, 5000)
    await packet.add_search(tree, "DSN", 5000)
    for path in paths:
        await packet.add_file(tree, path, 1, 5000)
    files = await packet.read_files(tree, [".env", "app.py"], 5000, 5000)
    shown = "".join([packet.take_unsent(), *files.values(), packet.quote(".env", "hunter2", 99)])
    assert ("hunter2" in shown, KEY in shown, shown.count("DSN='")) == (False, False, 4)
    assert f"a b/.netrc: {WITHHELD}" in shown


async def test_a_credentials_file_is_not_shown_by_being_renamed(shop, snapshots):
    base = await snapshots.take()
    shop.write({".env": None, "notes.txt": "DSN=hunter2\n" * 9 + "more\n"})
    packet = EvidencePacket(os.environ, snapshots)
    await packet.add_diff(base, await snapshots.take(), 5000)
    assert [item.text for item in packet.items] == [f"notes.txt: {WITHHELD}"]


def test_only_the_packet_and_a_persons_export_read_a_raw_diff():
    root = Path(waypost_server.__file__).parent
    readers = {f.name for f in root.rglob("*.py") if "snapshots.diff(" in f.read_text()}
    assert readers <= {"evidence_packet.py", "exports.py"}
