"""The wordings are written after those of the agent CLIs, not captured from real accounts."""

from datetime import UTC, datetime

import pytest

from waypost_server.agents.usage_limits import end_of, is_reached

NOW = datetime(2030, 3, 30, 22, 0, 20, tzinfo=UTC)


@pytest.mark.parametrize(
    ("words", "end"),
    [
        (f"Claude AI usage limit reached|{int(NOW.timestamp()) + 3600}", "03-30 23:00:20"),
        ("5-hour limit reached ∙ resets 3am", "03-31 03:00:00"),
        ("You've hit your limit · resets 11:30pm (UTC)", "03-30 23:30:00"),
        # Summer time begins in that night.
        ("You've hit your limit · resets 5am (Europe/Berlin)", "03-31 03:00:00"),
        ("Weekly limit reached ∙ resets Apr 2 at 12am", "04-02 00:00:00"),
        ("Usage limit reached. Your limit will reset at 10pm (Nowhere/Land).", "03-30 22:01:20"),
        ("You've hit your usage limit. Try again in 1 day 2 hours 3 minutes.", "04-01 00:03:20"),
        ("You've hit your usage limit, or try again at Apr 1st, 2030 3:51 PM.", "04-01 15:51:00"),
        ("You have exhausted your capacity. Your quota will reset after 2h3m4s.", "03-31 00:03:24"),
        ("429 Too Many Requests. Please retry in 34s.", "03-30 22:00:54"),
        ("Rate limit reached. Please try again in 20ms.", "03-30 22:00:21"),
        ("Usage limit. Resets at 2030-03-31T01:00:00+02:00.", "03-30 23:00:00"),
        ("Usage limit reached; resets Feb 31 at 3pm", None),
        ("Usage limit reached; try again in 90 days", None),
        ("You've hit your usage limit.", None),
        ("Connection refused; retry in 5 seconds", None),
    ],
)
def test_the_stated_end(words, end):
    found = end_of(words, NOW, "UTC")
    assert (found and f"{found:%m-%d %H:%M:%S}") == end


def test_a_failure_that_only_mentions_a_rate_limiter_is_no_usage_limit():
    assert not is_reached("FAILED test_rate_limit.py::test_429")
    assert is_reached("You exceeded your current quota")
