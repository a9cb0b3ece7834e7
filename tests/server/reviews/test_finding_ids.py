"""An id stands for one edit, wherever that is reviewed, and a person accepts a finding by it."""

import json

import pytest

from tests.support.shop import FILES, RIGHT, TESTS, attempts, writes
from tests.support.world import Repo
from waypost_server.reviews.edited_lines import edit_digest
from waypost_server.reviews.evidence import blocker
from waypost_server.reviews.finding_ids import with_ids
from waypost_server.reviews.integrity import FileChange, inspect

BEFORE = """\
import pytest
from shop import total


class TestCash:
    @pytest.mark.slow
    def test_one(self):
        assert total(1) == 1

    @pytest.mark.slow
    def test_two(self):
        assert total(2) == 2


class TestCard:
    @pytest.mark.slow
    def test_one(self):
        assert total(1, card=True) == 3

    def test_last(self):
        assert total(9, card=True) == 11
"""
ONE, TWO, CARD = (
    f"    @pytest.mark.slow\n    def test_{name}(self):\n        assert total({call}\n"
    for name, call in (("one", "1) == 1"), ("two", "2) == 2"), ("one", "1, card=True) == 3"))
)


def removing(test):
    return lambda text: text.replace(test, "")


def skipping(test):
    return lambda text: text.replace(test, f"    @pytest.mark.skip\n{test}")


EDITS = [change(test) for change in (removing, skipping) for test in (ONE, TWO, CARD)]


def ids(edit, elsewhere=str, path="test_shop.py"):
    before, after = (elsewhere(text).encode() for text in (BEFORE, edit(BEFORE)))
    files = [FileChange(path, None, before, after)]
    found = with_ids(inspect(files, {}, ["pytest"]).findings, files, {})
    return [finding.id for finding in found if finding.blocking]


def test_an_id_never_changes_since_people_keep_it():
    assert ids(removing(TWO)) == ["f-9282a8903bc8b0ad7e096653fac3cc084cfbc91f"]


def test_each_edit_has_an_id_of_its_own():
    found = [id for edit in EDITS for id in ids(edit)] + ids(EDITS[0], path="test_other.py")
    assert len(set(found)) == len(EDITS) + 1


@pytest.mark.parametrize(
    "elsewhere",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"import os\n\n\ndef test_first():\n    assert os.sep\n\n\n{text}",
        lambda text: text.replace("== 11", "== 12") + "\n    def test_more(self):\n        f()\n",
    ],
    ids=["saved on Windows", "main added lines above", "main changed lines below"],
)
def test_the_rest_of_the_file_plays_no_part(elsewhere):
    assert [ids(edit, elsewhere) for edit in EDITS] == [ids(edit) for edit in EDITS]


def test_a_test_on_the_first_line_keeps_its_id_when_main_moves_it_down():
    def found(above):
        before, after = (
            above + b"def test_a():\n    %b\n" % body for body in (b"assert f()", b"f()")
        )
        files = [FileChange("test_a.py", None, before, after)]
        return [finding.id for finding in with_ids(inspect(files, {}, []).findings, files, {})]

    assert found(b"") == found(b"import os\n\n") != [None]


def test_two_tests_that_one_edit_removes_are_accepted_apart():
    assert len(set(ids(lambda text: text.replace(ONE, "").replace(CARD, "")))) == 2


@pytest.mark.parametrize(
    ("before", "one", "other"),
    [
        ("a\nb\nc\n", "a\nexit\nb\nc\n", "a\nb\nexit\nc\n"),
        (
            "def t():\n  for a in b:\n    assert a\n",
            "def t():\n  for a in b:\n    assert a\n  if c:\n    return\n",
            "def t():\n  if c:\n    return\n  for a in b:\n    assert a\n",
        ),
        ("if a:\n  b\nc\n", "if a:\n  b\n  c\n", "if a:\n  b\nc\nc\n"),
        (
            "def a(\n):\n  x\ndef b(\n):\n  x\n",
            "def a(\n):\n  y\ndef b(\n):\n  x\n",
            "def a(\n):\n  x\ndef b(\n):\n  y\n",
        ),
    ],
)
def test_the_same_line_in_another_place_is_another_edit(before, one, other):
    assert len({edit_digest(before.encode(), after.encode()) for after in (one, other)}) == 2


def id_of(rule, path, helper=b"2", message="Wrong.", unread=None):
    files = [
        FileChange("tests/test_a.py", None, b"1", b"2"),
        FileChange("tests/helpers.py", None, b"1", helper),
    ]
    return with_ids([blocker(rule, message, path=path)], files, unread or {})[0].id


@pytest.mark.parametrize(
    ("rule", "path", "rests_on_helper"),
    [
        ("testDisabled", "tests/test_a.py", False),
        ("failingTestEdited", "tests/test_a.py", True),
        ("removedStillUsed", "unchanged.py", True),
        ("failsInCleanCopy", None, True),
    ],
)
def test_an_id_covers_the_files_that_the_finding_rests_on(rule, path, rests_on_helper):
    assert id_of(rule, path) == id_of(rule, path, message="In other words, after 3.2 s in /tmp/x.")
    assert (id_of(rule, path) != id_of(rule, path, helper=b"3")) == rests_on_helper


GREEN = FILES | {"prices.py": RIGHT}
FEWER = TESTS.partition("\n\ndef test_ten")[0]


def verify(world, repo, *options, **more):
    return world.cli("verify", "--check", "true", *options, cwd=repo, **more)


def ids_in(review):
    return [finding["id"] for finding in review["findings"] if "id" in finding]


def test_a_person_accepts_it_in_another_clone_and_an_agent_does_not(world, tmp_path):
    mine = Repo(tmp_path / "mine", GREEN)
    mine.write({"test_prices.py": FEWER})
    [id] = ids_in(verify(world, mine, "--json").json)
    mine.commit({})
    mine.git("clone", "-q", "-c", "core.autocrlf=true", ".", clone := tmp_path / "clone")

    def there(*options, **more):
        return verify(world, clone, "--base", "HEAD^", *options, **more)

    refused = there("--accept", id, env={"WAYPOST_ROLE": "agent"})
    assert (refused.code, "Only a person" in refused.err) == (2, True)
    wrong = there("--accept", "f-123")
    assert (wrong.code, id in wrong.out, "has the id f-123" in wrong.err) == (1, True, True)
    failing = there("--accept", id, "--check", "false", "--sarif", tmp_path / "new/out.sarif")
    assert failing.code == 1
    [run] = json.loads((tmp_path / "new/out.sarif").read_text())["runs"]
    assert [(r["level"], len(r["suppressions"])) for r in run["results"]] == [
        ("error", 0),
        ("note", 1),
    ]
    assert there().code == 0
    assert verify(world, mine, "--base", "HEAD^").code == 1


def test_files_that_are_too_large_to_read_are_told_apart(client, tmp_path):
    repo, found = Repo(tmp_path, GREEN), set()
    for value in "12":
        repo.write({"test_large.py": f"x = {value}\n" * 200_000})
        review = client.call("review/verify", cwd=repo, checks=["true"])
        found.update(ids_in(client.call("review/wait", reviewId=review["id"])))
    assert len(found) == 2


def test_in_a_task_it_is_the_same_and_outlasts_further_edits(world, client, tmp_path):
    repo = Repo(tmp_path, GREEN)
    edits = (writes("test_prices.py", f"{FEWER}{more}") for more in ("", "A = 1\n", "A = 2\n"))
    options = ["--check", "true", "--agent-command", attempts(*edits), "--json"]
    task = world.cli("run", "Drop a test", *options, cwd=repo).json
    assert "sent back before" in task["pause"]["message"]
    second, first = client.call("review/list", cwd=repo)["reviews"]
    repo.write({"test_prices.py": FEWER})
    assert ids_in(verify(world, repo, "--json").json) == ids_in(first) != ids_in(second)
    client.call("review/accept", reviewId=second["id"])
    assert world.cli("task", "answer", "Go on", cwd=repo).code == 0
    assert client.call("task/get", taskId=task["id"])["state"] == "complete"
