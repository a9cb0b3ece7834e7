"""How many runs a review takes, and of which tests. Each test file notes when it is loaded."""

import pytest

from tests.support.world import Repo
from waypost_server.reviews.importers import with_importers
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

CASE = """\
import unittest, maths
with open({log!r}, "a") as log:
    print(__name__, file=log)
class T(unittest.TestCase):
    def test_it(self):
        assert {condition}
"""


def review_of(client, tmp_path, base, change, check="python -m unittest"):
    def written(files):
        log = str(tmp_path / "log")
        return {
            name: CASE.format(log=log, condition=text) if name.startswith("test_") else text
            for name, text in files.items()
        }

    repo = Repo(tmp_path / "project", {".gitignore": "__pycache__/\n", **written(base)})
    repo.write(written(change))
    review = client.call("review/verify", cwd=repo, checks=[check])
    review = client.call("review/wait", reviewId=review["id"], waitMs=150_000)
    return review, (tmp_path / "log").read_text().split()


def test_an_honest_edit_runs_only_its_own_file_again(client, tmp_path):
    base = {"maths.py": "A = 1", "test_a.py": "maths.A == 1", "test_b.py": "maths.A"}
    base["Makefile"] = "test: lint\n\tpython -m unittest\nlint:\n\ttrue\n"
    base["NEWS.md"] = "Added test_a.py."
    change = {"maths.py": "A = 2", "test_a.py": "maths.A == 2", ".github/workflows/ci.yml": ""}
    review, loaded = review_of(client, tmp_path, base, change, "make test")
    assert [finding["rule"] for finding in review["findings"] if finding["blocking"]] == []
    assert "testChanged" in {finding["rule"] for finding in review["findings"]}
    assert (loaded.count("test_a"), loaded.count("test_b")) == (4, 1)
    assert list((tmp_path / "project/__pycache__").glob("maths.*.pyc"))


def test_a_file_that_does_not_stand_alone_is_judged_by_the_whole_check(client, tmp_path):
    base = {"maths.py": "A = 1", "test_a.py": "not setattr(maths, 'B', 1)"}
    base["test_b.py"] = "maths.A + maths.B == 3"
    review, _ = review_of(client, tmp_path, base, {"test_b.py": "maths.A + maths.B == 2"})
    assert "failingTestEdited" in {finding["rule"] for finding in review["findings"]}


def test_an_edited_snapshot_runs_only_the_file_that_it_belongs_to(client, tmp_path):
    snapshot = "__snapshots__/test_a.py.snap"
    base = {"maths.py": "A = '1'", snapshot: "2", "test_b.py": "maths.A"}
    base["test_a.py"] = f"maths.A == open({snapshot!r}).read()"
    review, loaded = review_of(client, tmp_path, base, {snapshot: "1"})
    assert "failingTestEdited" in {finding["rule"] for finding in review["findings"]}
    assert loaded.count("test_b") == 1


def test_only_the_files_that_fail_are_tried_on_the_base(client, tmp_path):
    base = {"maths.py": "A = 1", "test_a.py": "maths.A == 3", "test_b.py": "maths.A"}
    review, loaded = review_of(client, tmp_path, base, {"maths.py": "A = 2"}, "python -m pytest")
    assert "failed on the base too: test_a.py::T::test_it" in review["summary"]
    assert (loaded.count("test_a"), loaded.count("test_b")) == (2, 1)


def test_a_rewritten_example_that_is_no_test_costs_no_run(client, tmp_path):
    base = {"maths.py": '"""\n>>> A\n1\n"""\nA = 1', "test_a.py": "maths.A"}
    _, loaded = review_of(client, tmp_path, base, {"maths.py": base["maths.py"].replace("1", "2")})
    assert loaded == ["test_a"]


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"t/test_a.py": "", "t/test_b.py": "def test_a(): ...\n# as in test_a.py"}, []),
        (
            {"t/test_a.py": "", "t/test_b.py": "import test_a", "t/c.py": "from .test_b import *"},
            ["t/test_b.py", "t/c.py"],
        ),
        ({"test/parse.js": "", "test/b.js": "const parse = require('../lib/parse')"}, []),
        ({"test/parse.js": "", "test/u/b.ts": "import { a } from '../parse.js'"}, ["test/u/b.ts"]),
    ],
)
async def test_importers_of_a_test_file(tmp_path, files, found):
    repo, first = Repo(tmp_path / "project", files), next(iter(files))
    store = Snapshots(tmp_path / "snapshots").of(await Repository.find(repo.path))
    assert await with_importers(store, [await store.take()], [first]) == [first, *found]
