import pytest

from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Plan
from waypost_server.tasks import plan_validation, scope_globs


def test_a_bad_plan_is_refused_with_every_fault():
    plan = {
        "criteria": [{"id": "used", "text": "x"}, {"id": "idle", "text": "y"}],
        "nodes": [
            {"id": "a", "title": "A", "criteria": ["used"], "dependsOn": ["b"]},
            {"id": "b", "title": "B", "criteria": ["ghost"], "dependsOn": ["a", "nowhere"]},
            {"id": "c", "title": "C"},
            {"id": "c", "title": "C again", "criteria": ["used"]},
        ],
    }
    with pytest.raises(Refusal) as refusal:
        plan_validation.validated(Plan.model_validate(plan))
    for fault in ("cycle", "'c' is used 2 times", "'nowhere'", "'ghost'", "no criterion", "'idle'"):
        assert fault in refusal.value.message


def test_a_step_depends_on_the_one_before_unless_it_says_otherwise():
    steps = [{"title": "One"}, {"title": "Two"}, {"title": "Three", "dependsOn": []}]
    nodes = plan_validation.validated(Plan.model_validate({"steps": steps})).nodes
    assert [node.depends_on for node in nodes] == [[], ["step1"], []]


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("src/a/**", "src/b/**", False),
        ("src/**", "src/b/x.py", True),
        ("src/*.py", "src/*.js", False),
        ("*.py", "docs/**", True),
        ("a.txt", "b.txt", False),
        ("src/a", "src/a/b.py", True),
    ],
)
def test_scopes(first, second, overlap):
    assert (
        scope_globs.may_overlap([first], [second])
        == scope_globs.may_overlap([second], [first])
        == overlap
    )
