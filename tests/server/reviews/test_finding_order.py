import pytest

from tests.support.verifying import IGNORED
from tests.support.world import Repo
from waypost_server.reviews.evidence import blocker, note
from waypost_server.reviews.finding_order import folded


def edited(line, path="test_a.py"):
    return note("testEdited", f"Test `case {line}` expects something else.", path=path, line=line)


def test_notes_alike_become_one_that_keeps_each_place_and_its_words():
    notes = [edited(1), edited(5), *(edited(n, "test_b.py") for n in (2, 7, 9))]
    (one,) = folded(notes)
    assert (one.rule, one.path, one.line, one.blocking) == ("testEdited", "test_a.py", 1, False)
    assert one.message == (
        "Test `case 1` expects something else. "
        "Likewise in 4 more places: test_a.py:5, test_b.py:2, test_b.py:7, …"
    )
    assert [(o.path, o.line, o.message) for o in one.occurrences] == [
        (n.path, n.line, n.message) for n in notes
    ]
    assert folded([one]) == [one]


def test_names_need_no_quotes_to_be_told_from_the_wording():
    notes = [
        note("any", "a.T.test_one, b.py::test_two never ran.", path="a.py"),
        note("any", "test_three never ran.", path="b.py"),
    ]
    (one,) = folded(notes)
    assert one.message.endswith("never ran. Likewise in 1 more place: b.py.")


@pytest.mark.parametrize(
    "differing",
    [
        [{"blocking": True}, {"blocking": True}],
        [{"waived": "Accepted.", "id": "f-1"}, {"waived": "Accepted.", "id": "f-2"}],
        [{"evidence": "one"}, {"evidence": "two"}],
        [{"path": None, "line": None}, {"path": None, "line": None}],
        [{"rule": "credentialsFile"}, {"rule": "credentialsFile"}],
        [{}, {"rule": "another"}],
        [{}, {"message": "Test `case 2` asserts less."}],
    ],
)
def test_nothing_is_folded_that_would_lose_by_it(differing):
    findings = [edited(n).model_copy(update=update) for n, update in enumerate(differing, 1)]
    result = folded(findings)
    assert len(result) == 2
    assert all(finding in result for finding in findings)


def test_a_note_that_is_raised_twice_is_said_once():
    assert folded([note("redone", "Again.")] * 2) == [note("redone", "Again.")]


def test_what_blocks_comes_first_and_routine_notes_last():
    rules = ["todoComment", "testEdited", "assertionWeakened", "dependenciesUntried"]
    findings = [note(rule, "So.") for rule in rules]
    findings += [
        note("testRemoved", "So.", waived="Yes."),
        blocker("z", "So."),
        blocker("a", "So."),
    ]
    assert [f.rule for f in folded(findings)] == ["z", "a", "testRemoved", *reversed(rules)]


def test_an_upgrade_that_adapts_many_tests_draws_one_note_for_them(world, tmp_path):
    def project(sign):
        tests = "".join(
            f"    def test_{n}(self):\n        self.assertEqual(label({n}), '{sign}{n}')\n"
            for n in range(10, 16)
        )
        head = "import unittest\nfrom shop import label\nclass T(unittest.TestCase):\n"
        code = f"def label(n):\n    return '{sign}' + str(n)\n"
        pin = f"money=={len(sign)}\n"
        return {"shop.py": code, "test_shop.py": head + tests, "requirements.txt": pin}

    repo = Repo(tmp_path / "repo", IGNORED | project("$"))
    repo.write(project("USD "))
    review = world.cli("verify", "--check", "python -m unittest", "--json", cwd=repo).json
    assert review["verdict"] == "pass"
    rules = [finding["rule"] for finding in review["findings"]]
    assert rules == ["dependenciesUntried", "testChanged", "testEdited"]
    assert [each["line"] for each in review["findings"][-1]["occurrences"]] == [*range(5, 16, 2)]
