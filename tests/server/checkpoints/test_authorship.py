"""Whose a file is, when only its time can tell."""

import os
from types import SimpleNamespace

import pytest

from waypost_protocol.tools import Tool
from waypost_server.checkpoints import authorship

START, END = 1000.0, 1002.0


@pytest.mark.parametrize(
    ("written", "is_agent_s"),
    [
        pytest.param(START - 0.1, False, id="before the call"),
        pytest.param(START - 0.008, True, id="at its start, by a coarse clock"),
        pytest.param(END - 0.001, True, id="at its end, by an exact clock"),
        pytest.param(END + 0.1, False, id="after the call"),
    ],
)
def test_a_file_made_at_either_end_of_a_call_is_the_agent_s(
    tmp_path, monkeypatch, written, is_agent_s
):
    clock = SimpleNamespace(time=lambda: START)
    monkeypatch.setattr(authorship, "time", clock)
    session, path = authorship.Authorship(), tmp_path / "out.txt"
    session.before("c1", Tool(name="Bash", kind="shell", command="make"), str(tmp_path), None)
    path.touch()
    os.utime(path, (written, written))
    clock.time = lambda: END
    session.after("c1", refused=False)

    origins = session.origins(path, tracked=False, by_name=True, existed=False)
    assert origins == ([] if is_agent_s else None)
