"""The `env_file` that gives a queued task its variables after a restart."""

import pytest

from waypost_protocol.errors import Refusal
from waypost_server.config.env_file import read_env_file


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "env").write_bytes(text.encode())
        return read_env_file(tmp_path / "env")

    return read


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("", ""),
        ("''", ""),
        (" two words ", "two words"),
        ("a#b=c", "a#b=c"),
        ('"a #b"', "a #b"),
        ("a # a comment", "a"),
        ('"a" # a comment', "a"),
        ("'it \"is\"'", 'it "is"'),
        ("$HOME ${FIRST} $(id)", "$HOME ${FIRST} $(id)"),
        ('"${FIRST}"', "${FIRST}"),
        (r"\\host\new", r"\\host\new"),
        (r"'a\nb'", r"a\nb"),
        (r'"\d+"', r"\d+"),
    ],
)
def test_a_value_is_taken_as_it_is_written(read, written, value):
    text = f"\ufeffFIRST=1\r\n\r\n  # a comment\r\nexport KEY ={written}\r\n"

    assert read(text) == {"FIRST": "1", "KEY": value}


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("hunter2", "is not NAME=value"),
        ("=hunter2", "is not NAME=value"),
        ("MY-KEY=hunter2", "is not NAME=value"),
        ("KEY=hunter2\0", "is not NAME=value"),
        ('KEY="hunter2', "is not NAME=value"),
        ("KEY='hunter2'x'", "is not NAME=value"),
        (r'KEY="hunter2\n"', "has a backslash in quotes"),
        (r"KEY='hunter2\\'", "has a backslash in quotes"),
    ],
)
def test_a_doubtful_line_is_refused_by_its_number_and_never_quoted(read, caplog, line, why):
    with pytest.raises(Refusal, match=f"Line 3 of .* {why}") as caught:
        read(f'A=1\n\n{line}\nB="2"\n')

    assert "hunter2" not in caught.value.message + caplog.text
