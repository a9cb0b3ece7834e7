import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygls.workspace.position_codec import PositionCodec

from waypost_server.rpc.lsp import finding_positions

LINES = st.lists(st.sampled_from("abc"), min_size=1, max_size=8)


@given(LINES, LINES, st.integers(0, 7))
def test_a_line_is_followed_only_to_its_own_text(reviewed, present, index):
    index %= len(reviewed)
    found = finding_positions.present_index(reviewed, present, index)
    assert found is None or present[found] == reviewed[index]


@given(LINES, LINES, LINES, LINES)
def test_a_line_that_is_still_there_is_found(before, after, above, below):
    present = [*above, "    x", *below]
    assert finding_positions.present_index([*before, "x", *after], present, len(before)) == len(
        above
    )


@pytest.mark.parametrize(
    ("content", "index", "expected"),
    [
        ("\ufeffé = 1\n", 0, "0:0-0:5"),
        ("a\r\n\t😀 \r\n", 1, "1:1-1:3"),
        ("a\x0c\u2028b\nc", 1, "1:0-1:1"),
        ("a\rb\n\u3000c\rd", 1, "2:1-2:2"),
        ("", 0, "0:0-0:0"),
    ],
)
def test_a_span_counts_lines_and_columns_as_an_editor_does(content, index, expected):
    lines = finding_positions.lines_of(content.encode())
    assert repr(finding_positions.line_range(lines, index, PositionCodec())) == expected


@pytest.mark.parametrize(
    ("present", "rows"),
    [("abcd", (1, 2)), ("xxabcd", (3, 4)), ("abxd", None), ("abxcd", None), ("ab", None)],
)
def test_a_range_of_lines_is_followed_until_one_of_them_is_edited(present, rows):
    assert finding_positions.present_rows(list("abcd"), list(present), 1, 2) == rows
