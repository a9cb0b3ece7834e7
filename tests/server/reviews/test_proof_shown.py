"""A proof that is really measured reaches the chat, the editor and the (scripted) reviewer."""

import pytest
from lsprotocol import types

from tests.support import rulings
from tests.support.editor import Editor, until
from tests.support.harness import Harness
from tests.support.provider import Answer
from tests.support.proving import TIME_FOR_HINTS
from tests.support.verifying import IGNORED
from tests.support.world import Repo

CHECK = "python -m unittest"
TESTS = """\
import unittest
import fees

class Fees(unittest.TestCase):
    def test_fee(self):
        self.assertTrue(fees.fee(10))
"""
OLD = "def fee(total):\n    return 5\n"
UNCALLED = f"{OLD}\n\ndef refund(paid):\n    share = paid / 2\n    return -share\n"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", IGNORED | {"fees.py": OLD, "test_fees.py": TESTS})


@pytest.fixture
async def editor(proving_world, repo):
    opened = await Editor().open(proving_world, repo.path)
    yield opened
    await opened.leave()


async def test_hints_outlast_a_complete_task_until_their_lines_are_edited_or_committed(
    proving_world, repo, editor
):
    session, uri = Harness(proving_world, repo.path), (repo.path / "fees.py").as_uri()
    task = session.start(checks=[CHECK])
    session.write("fees.py", UNCALLED)
    said = session.stop("NO TEST: refunds are not offered yet")["message"]
    line = session.person.call("task/get", taskId=task["id"])["proof"]["summary"]
    assert "ran none" in line
    assert said.splitlines()[1:3] == [line, "No test, the agent says: refunds are not offered yet"]
    assert line in session.say("/task status")["message"]

    await until(lambda: any(line in str(bar[-1:]) for bar in editor.bars.values()))
    (hint,) = await until(lambda: editor.diagnostics.get(uri))
    assert (hint.severity, hint.code) == (types.DiagnosticSeverity.Hint, "notRun")
    assert (hint.range.start.line, hint.range.end.line) == (5, 6)
    repo.write({"fees.py": UNCALLED.replace("-share", "share")})
    await until(lambda: editor.diagnostics[uri] == [])
    repo.write({"fees.py": f"# Fees\n{UNCALLED}"})
    (moved,) = await until(lambda: editor.diagnostics[uri])
    assert moved.range.start.line == 6
    repo.commit({})
    await until(lambda: editor.diagnostics[uri] == [])


async def test_a_mutant_that_survives_is_a_hint(proving_client, repo, editor):
    repo.write({"fees.py": "def fee(total):\n    return total + 5\n"})
    started = proving_client.call("review/verify", cwd=repo, checks=[CHECK, TIME_FOR_HINTS])
    (mutant,) = proving_client.call("review/wait", reviewId=started["id"])["proof"]["survivors"]
    (hint,) = await until(lambda: editor.diagnostics.get((repo.path / "fees.py").as_uri()))
    assert (hint.code, hint.range.start.line) == ("mutantSurvived", 1)
    assert mutant["description"] in hint.message


def test_the_reviewer_can_cite_the_lines_that_nothing_ran(client, repo, model):
    def objects(request):
        id, _ = rulings.evidence(request)["What Waypost measured by running the checks"]
        answer = rulings.ruling(request, "revise", "failed")
        answer["criteria"][0]["citations"] = [{"evidence": id, "quote": "fees.py:6-7"}]
        return Answer(answer)

    model.configure(proof=True)
    model.script = objects
    repo.write({"fees.py": UNCALLED})
    options = {"checks": [CHECK], "reviewer": "scripted", "objective": "Add refunds"}
    started = client.call("review/verify", options, cwd=repo)
    review = client.call("review/wait", reviewId=started["id"])
    assert review["criteria"][0]["citations"][0]["quote"] == "fees.py:6-7"
