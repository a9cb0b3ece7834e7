"""No way of showing a model the repository shows it a credentials file, or a known key."""

import os
from pathlib import Path

import pytest

import waypost_server
from waypost_server.llm.evidence_packet import WITHHELD, EvidencePacket
from waypost_server.llm.withheld_files import holds_credentials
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


@pytest.mark.parametrize("old", [".env", ".env.old", "x b/.env", 'é"/.env'])
@pytest.mark.parametrize("new", ["notes.txt", 'y b/"é.txt'])
async def test_a_credentials_file_is_not_shown_by_being_renamed(shop, snapshots, old, new):
    shop.write({old: "KEY=hunter3\n" * 9})
    base = await snapshots.take()
    shop.write({old: None, new: "KEY=hunter3\n" * 9 + "more\n"})
    packet, tree = EvidencePacket(os.environ, snapshots), await snapshots.take()
    await packet.add_diff(base, tree, 5000)
    assert [item.text for item in packet.items] == [f"{new}: {WITHHELD}"]
    await packet.add_file(tree, new, 1, 5000)
    await packet.add_search(tree, "KEY", 5000)
    shop.write({new: "KEY=hunter3\n"})
    await packet.add_diff(tree, await snapshots.take(), 5000)
    assert "hunter3" not in packet.take_unsent()
    assert await packet.read_files(tree, [new], 5000, 5000) == {new: WITHHELD}


def test_credentials_files_are_told_from_source_by_name():
    secret = ["prod.env", ".env-local", "a/.env~", ".ENV", ".env.a b", "secrets.env", "a.key.bak"]
    plain = ["env.py", ".env.example", ".env-sample", ".environment/x.py", "Key.java", "a.env.ts"]
    assert list(filter(holds_credentials, secret + plain)) == secret


def test_only_the_packet_and_a_persons_export_read_a_raw_diff():
    root = Path(waypost_server.__file__).parent
    readers = {f.name for f in root.rglob("*.py") if "snapshots.diff(" in f.read_text()}
    assert readers <= {"evidence_packet.py", "exports.py"}
