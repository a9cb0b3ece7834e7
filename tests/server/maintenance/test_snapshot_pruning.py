"""`waypost gc` frees the snapshots that nothing cites, and never makes their store larger."""

import os
import random
import subprocess

from tests.support.world import Repo, eventually

MB = 10**6


def size(world):
    return sum(file.stat().st_size for file in world.home.glob("snapshots/**/*") if file.is_file())


def gc(world, client, **params):
    before = size(world)
    client.call("daemon/collect", **params)
    assert size(world) <= before
    assert "WARNING" not in world.log()
    return size(world)


def verify(client, repo):
    review = client.call("review/verify", cwd=repo, checks=["true"])
    review = client.call("review/wait", reviewId=review["id"], waitMs=60_000)
    assert review["verdict"] == "pass", review
    return review["tree"]


def is_whole(world, tree):
    (store,) = world.home.glob("snapshots/*")
    archive = ["git", "--git-dir", store, "archive", "-o", os.devnull, tree]
    return not subprocess.run(archive, capture_output=True).returncode


def noise(seed):
    return random.Random(seed).randbytes(MB)


def test_versions_of_a_large_file_are_packed_and_then_freed(own_world, shop):
    client, trees = own_world.connect(), []
    for version in range(3):
        (shop.path / "dev.sqlite").write_bytes(noise(0) + bytes([version]))
        trees.append(verify(client, shop))
    (shop.path / "dev.sqlite").unlink()
    assert size(own_world) > 3 * MB
    assert gc(own_world, client) == gc(own_world, client) < 1.2 * MB
    assert all(is_whole(own_world, tree) for tree in trees)
    assert gc(own_world, client, days=0) == 0
    assert is_whole(own_world, verify(client, shop))


def test_what_a_task_cites_stays_when_the_rest_of_its_pack_goes(own_world, shop):
    client = own_world.connect()
    (shop.path / "kept.bin").write_bytes(noise(1))
    base = client.call("task/create", cwd=shop, objective="Later")["base"]["tree"]
    (shop.path / "kept.bin").write_bytes(noise(2))
    verify(client, shop)
    (shop.path / "kept.bin").unlink()
    last = verify(client, shop)
    assert gc(own_world, client) > 2 * MB
    assert MB < gc(own_world, client, days=0) < 1.2 * MB
    assert is_whole(own_world, base)
    assert is_whole(own_world, last)
    shop.write({"more.txt": "more"})
    assert is_whole(own_world, verify(client, shop))


def test_a_review_under_way_keeps_its_snapshots(own_world, shop, tmp_path):
    client, started, go = own_world.connect(), tmp_path / "started", tmp_path / "go"
    shop.write({"new.txt": "new"})
    check = f"touch {started}; until [ -e {go} ]; do sleep 0.05; done"
    review = client.call("review/verify", cwd=shop, checks=[check])
    eventually(started.exists)
    gc(own_world, client, days=0)
    go.touch()
    review = client.call("review/wait", reviewId=review["id"], waitMs=60_000)
    assert (review["verdict"], is_whole(own_world, review["tree"])) == ("pass", True)


def test_nothing_is_fetched_or_copied_from_a_partial_clone(own_world, tmp_path):
    origin = Repo(tmp_path / "origin", {"a.txt": "a"})
    (origin.path / "old.bin").write_bytes(noise(3))
    origin.commit({})
    origin.commit({"old.bin": None})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "-q", "--filter=blob:none", origin.path.as_uri(), tmp_path / "clone")
    client, clone = own_world.connect(), tmp_path / "clone"
    client.call("task/create", cwd=clone, objective="Later", base="HEAD~")
    verify(client, clone)
    theirs = set(clone.glob(".git/objects/**/*"))
    assert gc(own_world, client, days=0) < MB
    assert set(clone.glob(".git/objects/**/*")) == theirs
