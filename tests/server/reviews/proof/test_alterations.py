"""A mutant's value keeps its type and size, so that only a test of its content notices."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from http import HTTPMethod
from pathlib import PurePath

import pytest

from waypost_server.reviews.proof.python_alterations import altered


@dataclass(frozen=True)
class Price:
    cents: int


VALUES = [
    *(True, -1, 2.5, 1j, Decimal("1.10"), "az9", b"a", date(2020, 1, 1), PurePath("a/b")),
    *(HTTPMethod.GET, Price(5), [1, 2], {"a": ("b",)}, {1}, [int, str]),
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_only_the_content_changes(value):
    before, new = repr(value), altered(value)
    assert (type(new), bool(new)) == (type(value), value is not True)
    assert new != value
    assert repr(value) == before


@pytest.mark.parametrize(
    "value", [None, "", "--", [], {}, object(), [object()]], ids=lambda v: type(v).__name__
)
def test_a_value_that_cannot_be_altered_is_the_same_one(value):
    assert altered(value) is value
