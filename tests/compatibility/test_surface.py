"""A program written against a release keeps working. `make generate` adds to the record."""

import pytest

from tools import surface

OLD = {"method a: exists", "method a: needs id", "method a.id: may be string"}


def test_nothing_that_was_released_is_gone_or_asks_for_more():
    assert surface.breaks(surface.recorded(), surface.present()) == []


@pytest.mark.parametrize(
    ("new", "found"),
    [
        (OLD - {"method a.id: may be string"}, ["gone: method a.id: may be string"]),
        (OLD | {"method a: needs name"}, ["new: method a: needs name"]),
        (OLD | {"method a.id: needs maxLength 5"}, ["new: method a.id: needs maxLength 5"]),
        (OLD - {"method a: needs id"}, []),
        (OLD | {"method b: exists", "method b: needs id", "method a.id: may be integer"}, []),
    ],
)
def test_what_counts_as_a_break(new, found):
    assert surface.breaks(OLD, new) == found
