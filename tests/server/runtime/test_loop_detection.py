from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import call_identity
from waypost_server.runtime.loop_detection import (
    LoopState,
    after_call,
    after_outside_change,
    unchanged_failures,
)

RED = "FAILED test_a.py::test_sum - assert 3 == 4\n1 failed in 0.12s"
REPLAY = 0.002


def sh(command):
    return Tool(name="Bash", kind="shell", command=command)


class Agent:
    """Makes calls `pace` seconds apart. Its state goes through JSON after each, as if restarted."""

    def __init__(self, pace=5):
        self.pace = pace
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.state = LoopState()
        self.calls = 0
        self.notices = {}

    def call(self, tool, status="ok", output="", exit_code=None):
        self.calls += 1
        self.now += timedelta(seconds=self.pace)
        state, notice = after_call(self.state, tool, status, exit_code, output, self.now)
        self.state = LoopState.model_validate_json(state.model_dump_json())
        if notice:
            self.notices[self.calls] = notice

    def run(self, command, output="", exit_code=0):
        self.call(sh(command), "error" if exit_code else "ok", output, exit_code)

    def fail(self, command="pytest", output=RED):
        self.run(command, output, exit_code=1)

    def read(self, path):
        self.call(Tool(name="Read", kind="read", paths=[path]), output=f"text of {path}")

    def edit(self, text, error=None):
        tool = Tool(name="Edit", kind="edit", paths=["a.py"], input={"new": text})
        self.call(tool, "error" if error else "ok", error or "Updated")

    def poll(self, output="running", **arguments):
        self.call(Tool(name="job", kind="poll", input=arguments), output=output)

    def failures(self, command="pytest"):
        return unchanged_failures(self.state, call_identity(sh(command)))

    @property
    def noticed_at(self):
        return list(self.notices)


@pytest.fixture
def agent():
    return Agent()


def test_the_third_identical_failure_is_stated_once(agent):
    for attempt in range(60):
        agent.fail(f"timeout {60 + attempt} pytest", f"1 failed in {attempt}.5s")
    assert agent.notices == {
        3: "`timeout 62 pytest` has failed the same way 3 times, with nothing changed in between."
    }


def test_looking_around_changes_nothing(agent):
    for attempt in range(3):
        agent.read(f"{attempt}.py")
        agent.run(f"grep -n x{attempt} a.py", exit_code=1)
        agent.fail()
    assert agent.noticed_at == [9]


def test_slow_failures_are_still_failures():
    agent = Agent(pace=600)
    for _ in range(3):
        agent.call(sh("pytest"), "timeout")
    assert agent.noticed_at == [3]


@pytest.mark.parametrize(
    "change",
    [
        lambda agent, n: agent.edit(f"try {n}"),
        lambda agent, n: agent.run(f"sed -i s/a/{n}/ a.py"),
        lambda agent, n: agent.run(f"pip install lib=={n}"),
        lambda agent, n: agent.fail(f"./migrate {n}", "stopped half way"),
        lambda agent, n: agent.run(f"fix {n} 'unreadable"),
        lambda agent, n: agent.call(Tool(name="Task", kind="delegate", input={"prompt": n})),
    ],
    ids=["edit", "sed", "install", "failed change", "unreadable", "delegate"],
)
def test_red_after_each_new_attempt_is_ordinary_work(agent, change):
    for attempt in range(20):
        change(agent, attempt)
        agent.fail()
    assert not agent.notices


def test_failures_that_differ_or_alternate_with_success_are_no_loop(agent):
    for left in (5, 4, 3, 2):
        agent.fail(output=f"{left} failed")
    agent.fail()
    agent.fail()
    agent.run("pytest", "all passed")
    agent.fail()
    assert not agent.notices


def test_repeats_far_apart_are_no_loop(agent):
    for attempt in range(6):
        agent.fail()
        agent.run("git status", "clean")
        for number in range(6):
            agent.read(f"{attempt}/{number}.py")
    assert not agent.notices


def test_a_new_loop_after_a_real_change_has_its_own_notice(agent):
    for attempt in range(2):
        agent.edit(f"try {attempt}")
        for _ in range(4):
            agent.fail()
    assert agent.noticed_at == [4, 9]


def test_two_failures_in_turn_are_one_loop(agent):
    for _ in range(20):
        agent.fail()
        agent.fail("mypy .", "Found 1 error")
    assert agent.noticed_at == [5]


def test_a_failure_behind_a_pipe_counts(agent):
    agent.fail()
    agent.run("pytest 2>&1 | tail -5", RED)
    agent.run("pytest | tail -20", RED)
    assert agent.noticed_at == [3]


@pytest.mark.parametrize("command", ["cat report.txt | tail", "./show-last-error"])
def test_printing_a_failure_is_not_failing(agent, command):
    for _ in range(3):
        agent.run(command, RED)
    assert not agent.notices


def test_searching_one_output_for_different_things_is_no_loop(agent):
    for word in "abcdefgh":
        agent.run(f"cat a.py | grep {word}", exit_code=1)
    assert not agent.notices


def test_an_identical_edit_and_an_identical_failure(agent):
    for _ in range(10):
        agent.edit("same")
        agent.fail()
    assert agent.noticed_at == [6]


def test_edit_and_undo(agent):
    for _ in range(10):
        for text in ("new", "old"):
            agent.edit(text)
            agent.fail(output=f"FAILED with {text}")
    assert agent.noticed_at == [12]
    assert agent.notices[12].startswith("The same 4 calls")


def test_the_same_edit_again_and_again(agent):
    for _ in range(10):
        agent.edit("same")
    assert agent.noticed_at == [3]


def test_a_batch_of_rejected_edits_is_one_mistake_until_it_is_sent_again(agent):
    for text in "abcdefabcdef":
        agent.edit(text, error="The file has not been read yet")
    assert agent.notices == {7: "`Edit a.py` has been rejected 7 times with the same error."}


@pytest.mark.parametrize("pace", [REPLAY, 5, 120])
def test_read_compact_reread(pace):
    agent = Agent(pace)
    for _ in range(10):
        agent.read("a.py")
        agent.read("b.py")
    assert agent.noticed_at == [6]


def test_rereading_in_no_fixed_order(agent):
    for name in "abcd" + "cadbbdacabdcdabc":
        agent.read(name)
    assert agent.noticed_at == [14]


def test_rereading_one_file_is_a_loop_sooner_than_watching_a_log():
    source, log = Agent(), Agent()
    for _ in range(10):
        source.read("a.py")
        log.read("build.log")
    assert (source.noticed_at, log.noticed_at) == ([5], [])


def test_rapid_identical_polling_is_stated_once(agent):
    for _ in range(100):
        agent.poll()
    assert agent.notices == {
        15: "`job` has returned the same result 15 times running, less than 20 seconds apart."
    }


def test_polling_two_jobs_in_turn_is_polling_and_no_cycle(agent):
    for _ in range(40):
        agent.poll(job=1)
        agent.poll(job=2)
    assert agent.noticed_at == [29]


@pytest.mark.parametrize("pace", [REPLAY, 305])
@pytest.mark.parametrize("exit_code", [0, 8])
def test_waiting_on_a_slow_job_is_silent(pace, exit_code):
    joined, apart = Agent(pace), Agent(pace)
    for _ in range(50):
        joined.run("sleep 300; ./status", "running", exit_code)
        apart.run("sleep 5m")
        apart.run("./status", "running", exit_code)
    assert not joined.notices
    assert not apart.notices


def test_long_gaps_are_waiting():
    agent = Agent(pace=60)
    for _ in range(50):
        agent.run("gh pr checks", "pending", exit_code=8)
    assert not agent.notices


def test_changing_output_is_news(agent):
    for percent in range(100):
        agent.poll(f"{percent // 5}% done")
    assert not agent.notices


@pytest.mark.parametrize(
    ("arguments", "noticed_at"),
    [({}, [20]), ({"yield_time_ms": 1000}, [40]), ({"timeout": 300_000}, [])],
)
def test_without_real_times_polls_are_judged_by_how_long_they_asked_to_wait(arguments, noticed_at):
    agent = Agent(REPLAY)
    for _ in range(60):
        agent.poll(**arguments)
    assert agent.noticed_at == noticed_at


def test_a_sleep_that_returned_at_once_shows_that_the_times_are_not_real():
    agent = Agent(pace=1)
    for _ in range(60):
        agent.run("sleep 30 && gh run view", "queued")
    assert not agent.notices


def test_the_count_for_contracts_follows_failures_and_changes(agent):
    agent.fail()
    agent.edit("a", error="No such text")
    agent.fail()
    assert (agent.failures(), agent.failures("mypy")) == (2, 0)
    agent.fail(output="another error")
    assert agent.failures() == 1
    agent.edit("a")
    assert agent.failures() == 0


def test_a_person_or_an_outside_change_starts_afresh(agent):
    for _ in range(3):
        agent.fail()
        agent.fail()
        agent.state = after_outside_change(agent.state)
    assert (agent.notices, agent.failures()) == ({}, 0)


@pytest.mark.parametrize(
    ("status", "output"), [("interrupted", ""), ("error", "The user rejected this call.")]
)
def test_a_call_that_a_person_stopped_did_not_fail(agent, status, output):
    for _ in range(5):
        agent.call(sh("make"), status, output)
    assert not agent.notices


@pytest.mark.parametrize("unit", ["\0\xff\ud800", "1", "a", "/tmp/", "\n"], ids=ascii)
def test_huge_or_binary_output_is_a_failure_like_any_other(agent, unit):
    for _ in range(3):
        agent.fail(output=unit * 10_000_000)
    assert agent.noticed_at == [3]


def test_a_notice_never_cuts_a_word_that_could_be_a_secret(agent):
    for _ in range(3):
        agent.fail("login --token " + "s3cret" * 20)
    assert agent.notices[3].startswith("`login --token ...` has failed")


TOOLS = st.builds(
    Tool,
    name=st.sampled_from(["a", "{b}"]),
    kind=st.sampled_from(["shell", "read", "edit", "poll", "delegate", "other"]),
    command=st.sampled_from([None, "", " ", "pytest", "sleep 9", "ls {x}", "x=1", "a '"]),
    input=st.sampled_from([None, "text", [1], {"timeout": float("nan")}, {"cwd": 3}]),
)
CALLS = st.tuples(
    TOOLS,
    st.sampled_from(["ok", "error", "timeout", "unknown"]),
    st.text(max_size=3),
    st.floats(-100, 100),
    st.integers(1, 8),
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(CALLS, min_size=8, max_size=20))
def test_any_calls_at_any_times_leave_a_small_state(calls):
    agent = Agent()
    for tool, status, output, agent.pace, times in calls:
        for _ in range(times):
            agent.call(tool, status, output)
    assert len(agent.state.model_dump_json()) < 4096
