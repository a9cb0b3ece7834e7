from datetime import UTC, datetime, timedelta

from waypost_server.reviews.time_budget import TimeBudget


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


def test_by_default_a_run_gets_its_own_limit_however_much_was_used():
    budget = TimeBudget(clock := Clock())
    clock.now += 5000
    assert (budget.used, budget.timeout(600)) == (5000, 600)


def test_runs_share_a_limit_and_an_inner_one_cannot_extend_it():
    budget = TimeBudget(clock := Clock())
    with budget.limit(60):
        clock.now += 45
        assert (budget.left, budget.timeout(10), budget.timeout(600)) == (15, 10, 15)
        with budget.limit(1000):
            assert budget.left == 15
        assert budget.deadline(600) <= datetime.now(UTC) + timedelta(seconds=15)
        clock.now += 45
        assert budget.timeout(600) == 0
    assert budget.timeout(600) == 600
