"""Finds the line of a finding in a file that may have been edited since it was reviewed."""

from lsprotocol import types
from pygls.workspace.position_codec import PositionCodec

FILE_START = types.Range(types.Position(0, 0), types.Position(0, 0))


def lines_of(content: bytes) -> list[str]:
    """Splits into lines as git and the rules count them: only a line feed ends one."""
    lines = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").split("\n")
    return lines[:-1] if len(lines) > 1 and not lines[-1] else lines


def present_index(reviewed: list[str], present: list[str], index: int) -> int | None:
    """Returns the index that a reviewed line has now, or None if it was changed or removed."""
    most = min(len(reviewed), len(present))
    head = next((n for n in range(most) if reviewed[n] != present[n]), most)
    if index < head:
        return index
    most -= head
    tail = next((n for n in range(most) if reviewed[-1 - n] != present[-1 - n]), most)
    if index >= len(reviewed) - tail:
        return index + len(present) - len(reviewed)
    # Between the first edit and the last, equal lines are paired in order.
    text = reviewed[index].strip()
    rank = sum(line.strip() == text for line in reviewed[head:index])
    equal = [n for n in range(head, len(present) - tail) if present[n].strip() == text]
    return equal[rank] if rank < len(equal) else None


def present_rows(
    reviewed: list[str], present: list[str], index: int, count: int
) -> tuple[int, int] | None:
    """Returns the first and last index that some reviewed lines have now, unless any was edited."""
    if (first := present_index(reviewed, present, index)) is None:
        return None
    then = [line.strip() for line in reviewed[index : index + count]]
    now = [line.strip() for line in present[first : first + len(then)]]
    return (first, first + len(then) - 1) if now == then else None


def line_range(lines: list[str], index: int, codec: PositionCodec) -> types.Range:
    """Returns the line's range without its indentation, in the units that the editor counts in."""
    # To an editor, a lone carriage return ends a line too.
    row = index + sum(line.count("\r") for line in lines[:index])
    text = lines[index].partition("\r")[0].rstrip()
    indentation = text[: len(text) - len(text.lstrip())]
    start, end = (codec.client_num_units(part) for part in (indentation, text))
    return types.Range(types.Position(row, start), types.Position(row, end))
