"""Which failing blind tests a worker's reply disputes."""

import textwrap

import pytest

from waypost_server.tasks import blind_tests
from waypost_server.tasks.record import BlindTests, Internal, StoredBlindTest, TaskRecord


def disputes(reply):
    task = TaskRecord.model_construct(objective="Round", planned=False, criteria=[])
    terms = {"kind": "stated", "path": "test_blind.py", "command": "pytest"}
    tests = [
        StoredBlindTest(id=id, name=name, state=state, was_objected_to=state == "failed", **terms)
        for id, name, state in [
            ("b1", "test_up", "failed"),
            ("b2", "test_hidden", "passed"),
            ("b12", "test_up_too", "failed"),
        ]
    ]
    written = BlindTests(requirements=blind_tests.requirements_of(task), tests=tests)
    task.internal = Internal(blind_tests=written)
    return blind_tests.disputes(task, reply)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Done.\nDISPUTE: b1 not asked for", {"b1": "b1 not asked for"}),
        ("**DISPUTE:** b12 - not asked for", {"b12": "b12 - not asked for"}),
        ("**DISPUTE: b1** not asked for", {"b1": "b1 not asked for"}),
        ("- Dispute b1: not asked for", {"b1": "not asked for"}),
        ("DISPUTE: `test_up` pins a type", {"b1": "`test_up` pins a type"}),
        ("DISPUTE: b1\nIt pins a type.", {"b1": "b1 It pins a type."}),
        ("DISPUTE:\n\nb1 pins a type", {"b1": "b1 pins a type"}),
        ("DISPUTE: b1 x\nDISPUTE: b12 y", {"b1": "b1 x", "b12": "b12 y"}),
        ("DISPUTE: they pin a type", dict.fromkeys(("b1", "b12"), "they pin a type")),
        ("DISPUTE: b2 is one that I cannot know", {}),
        ("DISPUTE: none", {}),
        ("DISPUTE:", {}),
        ("I do not dispute b1, and mended it.", {}),
        ("Dispute: the handler now opens one for each chargeback.", {}),
        (None, {}),
    ],
)
def test_a_reply(reply, expected):
    assert disputes(reply) == expected


def test_an_echo_of_the_prompt_disputes_nothing_however_it_is_wrapped():
    assert not any(disputes(textwrap.fill(blind_tests.WAY_OUT, n)) for n in range(20, 260))
