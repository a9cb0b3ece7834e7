"""Internal names stay out of what people and agents read."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import pytest

from waypost_protocol import words
from waypost_protocol.checks import CheckResult
from waypost_protocol.reviews import Review, ReviewKind
from waypost_protocol.tasks import NodeState, TaskState

ROOT = Path(__file__).parents[2]
SOURCES = [*(ROOT / "server").rglob("*.py"), *(ROOT / "clients/python").rglob("*.py")]
INTERNAL = re.compile(
    r"(?<![`\w-])(?:nodes?|lanes?|waypost\.(?:finish|objective)"
    r"|stepFailed|reviewFault|awaiting[A-Z]\w+|needsRevision|landingBlocked)(?![`\w:.-]\w|[`\w])"
)
# A state, or the hash of a tree, that goes into a sentence as it is stored.
RAW_VALUE = re.compile(
    r"(?:task|t|node|review|pause|acceptance)(?:\.|\[')(?:state|tree|kind)(?:'\])?(?:\[:\d+\])?"
    r"|(?:task\.)?pause\.reason"
)
# The reviewer answers in the protocol's terms, and a failed assertion is for developers.
EXEMPT = ("packet_contents.py", "is not in the table")


def sentences(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yields each string literal that reads as prose, with the expressions that fill it in."""
    tree = ast.parse(path.read_text())
    docstrings = {id(n.value) for n in ast.walk(tree) if isinstance(n, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.JoinedStr) and id(node) not in docstrings:
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            text = "".join(str(p.value) if isinstance(p, ast.Constant) else "X" for p in parts)
            values = [ast.unparse(p.value) for p in parts if isinstance(p, ast.FormattedValue)]
            if re.search(r"\b(?:is|are|the|an?|of|in|has|task|Task|Paused|Tree)\b[ :]", text):
                yield text, values


def test_no_sentence_in_the_source_has_an_internal_name():
    found = [
        f"{path.name}: {text}"
        for path in SOURCES
        for text, values in sentences(path)
        if INTERNAL.search(text) or any(map(RAW_VALUE.fullmatch, values))
        if not any(part in f"{path.name} {text}" for part in EXEMPT)
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    ['x = "Name the node."', 'x = f"it is {task.state}."', "x = f\"Tree: {review['tree'][:12]}\""],
)
def test_that_search_finds_what_it_is_for(tmp_path, source):
    (path := tmp_path / "sample.py").write_text(source)
    text, values = next(sentences(path))
    assert INTERNAL.search(text) or any(map(RAW_VALUE.fullmatch, values))


def test_every_state_and_kind_has_plain_words():
    fields = (Review.model_fields["state"], CheckResult.model_fields["status"])
    types = (TaskState, NodeState, *(field.annotation for field in fields))
    names = [words.state_name(state) for each in types for state in get_args(each)]
    names += [words.review_name(kind) for kind in get_args(ReviewKind)]
    assert [name for name in names if not name.islower() or INTERNAL.search(name)] == []
