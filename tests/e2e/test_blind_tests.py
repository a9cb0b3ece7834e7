"""Blind tests and counterexamples, with the real agent CLIs in each part. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json

import pytest

from tests.e2e.agent_clis import agent_env, environment, harness, scripted_model
from tests.e2e.attached import REVIEWER_MARK, Attached
from tests.e2e.scripted_model import Answer, Say, Shell, Status, Write, steps
from tests.support import blind
from tests.support.blind import CHECK, FILE, HALF, OBJECTIVE, RIGHT
from tests.support.leaks import leaks
from tests.support.provider import INPUT_TOKENS
from tests.support.rulings import evidence, in_turn, passes, ruling
from tests.support.shop import writes
from tests.support.world import BIN, Repo

NEIGHBOUR = "python -c 'import prices; print(prices.discounted(4400, 25))'"
SOUND = "test_a_large_share", "test_nothing_off"
LAST_WORDS = "My tests are about shares-of-a-price."
NEVER_SHOWN = ["test_idle", "123123", "shares-of-a-price"]
HIDDEN = [*SOUND, "444400", "765432", "300300", *NEVER_SHOWN]


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "café shop", blind.FILES)


class Cast:
    """A script that gives each part its own, and keeps each part's requests."""

    def __init__(self, **scripts):
        self.scripts, self.requests = scripts, {part: [] for part in scripts}

    def __call__(self, request):
        if REVIEWER_MARK in request.text:
            part = "reviewer"
        elif not request.tools:
            return Say("A side request.")
        else:
            part = "author" if "# Write blind tests" in request.text else "worker"
        self.requests[part].append(request)
        return self.scripts[part](request)

    def first_told(self, part, markers):
        """The number of the part's first request with each marker, in all that its CLI sent."""
        sent = [json.dumps(request.body) for request in self.requests[part]]
        places = {marker: [marker in each for each in sent] for marker in markers}
        return {marker: has.index(True) + 1 for marker, has in places.items() if any(has)}


def author(*names):
    """Writes the tests with the CLI's own tool, tries them, and lists them."""
    listing = json.dumps({"tests": [blind.entry(name) for name in names]})
    # A CLI saves output this long to a file.
    tries = f"{CHECK} -v test_prices_blind; seq 30000"
    tries_and_lists = f"{writes('blind-tests.json', listing)}; {tries}"
    return steps(Write(FILE, blind.source(*names)), Shell(tries_and_lists), Say(LAST_WORDS))


def run(world, shop, model, folder, agent, reviewer):
    """Both CLIs share one home, as a user's do. Returns what `waypost run` did."""
    env = environment(agent, folder, model) | environment(reviewer, folder, model)
    env["PATH"] += f":{BIN}"
    options = ["--check", CHECK, "--agent", agent, "--reviewer", reviewer, "--blind-tests"]
    return world.cli("run", OBJECTIVE, *options, "--json", cwd=shop, env=env)


def test_an_unfair_test_is_disputed_and_dropped_and_the_others_are_committed(
    scripted_model, world, shop, tmp_path
):
    def worker(request):
        if "`test_unfair`" in request.text:
            return Say("DISPUTE: b3 The objective names no type.")
        return Say("Done.") if request.tool_results else Shell(writes("prices.py", RIGHT))

    scripted_model.script = cast = Cast(
        author=author(*SOUND, "test_unfair", "test_idle"),
        worker=worker,
        reviewer=lambda request: Answer(blind.rule_on(request, "disputed")),
    )

    ran = run(world, shop, scripted_model, tmp_path / "clis", "codex", "claude")

    task, review = ran.json, world.cli("review", "--json", cwd=shop).json
    assert (ran.code, task["nodes"][0]["attempt"], review["findings"]) == (0, 2, []), ran
    assert [test["state"] for test in review["blindTests"]] == ["kept"] * 2 + ["dropped"] * 2
    assert review["blindTests"][2]["dispute"] == "b3 The objective names no type."
    assert "does not say what type" in review["blindTests"][2]["reason"]
    assert shop.git("show", f"{task['branch']}:{FILE}") == blind.source(*SOUND).strip()
    assert shop.git("diff", "--name-only", "main", task["branch"]).split() == ["prices.py", FILE]
    assert [len(each) for each in cast.requests.values()] == [3, 3, 2]
    assert task["usage"]["inputTokens"] == INPUT_TOKENS * len(scripted_model.requests)
    assert cast.first_told("worker", HIDDEN) == {"300300": 3}
    assert cast.first_told("reviewer", HIDDEN) == {"300300": 1}
    assert cast.first_told("author", ["100 - off", "444400"]) == {"444400": 2}
    assert leaks(world, task["id"], NEVER_SHOWN, tmp_path / "clis") == {}


def test_with_the_author_lost_a_half_general_fix_is_refused_by_a_counterexample_and_mended(
    scripted_model, world, shop, tmp_path
):
    def worker(request):
        if request.tool_results:
            return Say("Done.")
        return Shell(writes("prices.py", RIGHT if NEIGHBOUR in request.text else HALF))

    def objects(request):
        id, _ = evidence(request)[f"$ {NEIGHBOUR}"]
        return Answer(ruling(request, "revise", "failed", counterexample=id))

    tries = Answer({"requests": [{"kind": "command", "target": NEIGHBOUR}]})
    scripted_model.script = cast = Cast(
        author=steps(Shell(blind.author("test_unfair")), Status(402, "No credit is left")),
        worker=worker,
        reviewer=in_turn(tries, objects, passes),
    )

    ran = run(world, shop, scripted_model, tmp_path / "clis", "claude", "codex")

    task = ran.json
    assert (ran.code, task["nodes"][0]["attempt"]) == (0, 2), ran
    [warning] = [each for each in task["warnings"] if "without blind tests" in each]
    assert "No credit is left" in warning
    assert shop.git("show", f"{task['branch']}:prices.py") == RIGHT.strip()
    assert shop.git("diff", "--name-only", "main", task["branch"]) == "prices.py"
    _, shown, again = map(evidence, cast.requests["reviewer"])
    both_sides = "On the change: Exit code 0.\n  {}\nOn the base: Exit code 0.\n  4375"
    assert shown[f"$ {NEIGHBOUR}"][1] == both_sides.format(3520.0)
    assert "3520.0" in cast.requests["worker"][2].text
    _, rerun = again[f"An earlier review's counterexample, run again: {NEIGHBOUR}"]
    assert rerun.endswith(both_sides.format(3300.0))
    assert cast.first_told("worker", HIDDEN) == cast.first_told("reviewer", HIDDEN) == {}


def test_in_a_session_its_own_cli_writes_them_unsupervised_and_leaves_no_trace(
    harness, agent_env, scripted_model, own_world, shop
):
    shop.commit({".waypost.toml": f'checks = ["{CHECK}"]'})
    # The daemon starts here, without the agent's environment.
    assert own_world.cli("trust", cwd=shop).code == 0
    agent = Attached(harness, agent_env, scripted_model, own_world, shop)
    agent.env["PATH"] += f":{BIN}"
    agent.install("--user")
    agent.trust()
    mends = Shell(writes("prices.py", RIGHT))
    scripted_model.script = cast = Cast(
        author=author(*SOUND, "test_idle"),
        worker=in_turn(Shell(writes("prices.py", HALF)), Say("Done."), mends, Say("Mended.")),
        reviewer=lambda request: Answer(blind.rule_on(request, "never")),
    )

    ran = agent.say(f"/task --blind-tests {OBJECTIVE}")

    task = agent.task
    assert (task["state"], task["reviewer"]) == ("complete", harness), (ran, task)
    assert [len(each) for each in cast.requests.values()] == [3, 4, 2]
    assert cast.first_told("worker", HIDDEN) == {"test_a_large_share": 3, "444400": 3}
    assert cast.first_told("reviewer", HIDDEN) == {"test_a_large_share": 1, "444400": 1}
    assert (shop.path / FILE).read_text() == blind.source(*SOUND)
    assert shop.git("diff", "--name-only") == "prices.py"
    assert cast.first_told("author", ["[Waypost", "100 - "]) == {}
    assert not any("waypost" in tool for tool in cast.requests["author"][0].tools)
    with own_world.connect() as person:
        assert len(person.call("session/list", closed=True)["sessions"]) == 1
    assert leaks(own_world, task["id"], NEVER_SHOWN, agent.home.parent) == {}
    assert "Traceback" not in own_world.log()
