"""The time that a proof gets, by a clock that the tests move."""

import pytest

from waypost_server.reviews.proof.allowance import Allowance
from waypost_server.reviews.time_budget import TimeBudget


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def after_a_check_of(seconds, *, is_required=False):
    clock = Clock()
    budget = TimeBudget(clock)
    clock.now = seconds
    return clock, Allowance(budget, 0, seconds, is_required=is_required)


@pytest.mark.parametrize(("check", "aim"), [(6, 21), (30, 93), (60, 90), (600, 900)])
def test_the_whole_review_ends_within_its_aim(check, aim):
    _, allowance = after_a_check_of(check)
    assert 0 < allowance.for_hints < allowance.for_deciding <= aim - check


def test_a_quick_suite_still_has_time_to_decide_but_not_to_add_hints():
    _, allowance = after_a_check_of(0.5)
    assert allowance.for_deciding == 15
    assert allowance.for_hints < 4


def test_a_required_level_gets_three_runs_and_a_minute():
    _, allowance = after_a_check_of(100, is_required=True)
    assert allowance.for_deciding == 360


def test_hints_stop_after_twenty_seconds():
    clock, allowance = after_a_check_of(600)
    allowance.begin_hints()
    clock.now += 19
    assert allowance.for_hints == 1
    clock.now += 2
    assert allowance.for_hints == 0


def test_a_wait_for_another_review_is_not_counted():
    clock, allowance = after_a_check_of(10)
    before = allowance.for_deciding, allowance.for_hints
    with allowance.stopped():
        clock.now += 100
    assert (allowance.for_deciding, allowance.for_hints) == before
