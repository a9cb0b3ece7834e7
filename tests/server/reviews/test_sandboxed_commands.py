"""A reviewer's commands and counterexamples. The sandbox is real, and the model is scripted."""

import compileall
import json
import re
import shutil
import subprocess
import sys
import venv

import pytest
import tomlkit

from tests.server.execution.conducted.stage import Stage, by_step, steps
from tests.support.provider import Answer, Provider
from tests.support.rulings import evidence, in_turn, passes, ruling
from tests.support.shop import OBJECTIVE, RIGHT, attempts, writes
from tests.support.world import Repo
from waypost.cli import review_view
from waypost_protocol.reviews import CommandRun
from waypost_server.config.keys import UserKeys
from waypost_server.reviews.evidence import Rerun
from waypost_server.reviews.sandboxed.outcomes import outcome
from waypost_server.reviews.stages.counterexamples import is_unchanged
from waypost_server.tasks.counterexamples import RULE
from waypost_server.workspace.sandbox import Finished

HALF_RIGHT = RIGHT.replace("- percent", "- min(percent, 20)")
NEIGHBOUR = "python -c 'import prices; print(prices.discounted(4400, 25))'"
ALIKE = "The same on the change and on the base: Exit code 0."
RERUN = f"An earlier review's counterexample, run again: {NEIGHBOUR}"


def asks(*commands):
    return Answer({"requests": [{"kind": "command", "target": command} for command in commands]})


def shown(model, command):
    return evidence(model.requests[-1])[f"$ {command}"][1]


def objects(request):
    """Names the neighbour's run, whether the model asked for it or Waypost ran it again."""
    items = evidence(request)
    id, _ = items.get(RERUN) or items[f"$ {NEIGHBOUR}"]
    return Answer(ruling(request, "revise", "failed", counterexample=id))


def excuses(request):
    ids = re.findall(r"BLOCKING (f-\w+)", request.text)
    return Answer(ruling(request, legitimate=[{"finding": id, "why": "Capped."} for id in ids]))


def verify(client, repo, **params):
    review = client.call("review/verify", params, cwd=repo, checks=["true"], reviewer="scripted")
    return client.call("review/wait", reviewId=review["id"], waitMs=150_000)


def try_out(client, repo, model, *commands):
    """Returns what the model is shown for each command."""
    rounds = [asks(*commands[start : start + 5]) for start in range(0, len(commands), 5)]
    model.script = in_turn(*rounds, passes)
    assert (review := verify(client, repo)).get("verdict") == "pass", review
    return [shown(model, command) for command in commands]


def sides(change, base):
    return f"On the change: Exit code 0.\n  {change}\nOn the base: Exit code 0.\n  {base}"


@pytest.fixture
def library(tmp_path):
    """A src layout, installed as editable into a venv, and a workspace package in node_modules."""
    files = {".gitignore": ".venv/\nnode_modules/\n_version.py\n", "package.json": "{}"}
    files |= {
        "src/lib.py": "import _version\nANSWER = 41\n",
        "packages/a/index.js": "answer = 41\n",
    }
    repo = Repo(tmp_path / "my lib", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "lib.pth").write_text(f"{repo.path}/src\n")
    repo.write({"src/_version.py": "", "node_modules/.vite-temp/old": ""})
    (repo.path / "node_modules/a").symlink_to("../packages/a")
    return repo


LIBRARY_CHANGE = {
    "src/lib.py": "import _version\nANSWER = 42\n",
    "packages/a/index.js": "answer = 42\n",
}
LIBRARY_COMMANDS = (
    ".venv/bin/python -c 'import lib; print(lib.ANSWER)'",
    "mkdir -p node_modules/.vite-temp/new && tail -c 3 node_modules/a/index.js",
)


@pytest.mark.parametrize("sandbox", [[], "copy", ["env"]], ids=str)
def test_each_side_imports_its_own_code(client, library, model, sandbox):
    model.configure(sandbox=sandbox)
    library.write(LIBRARY_CHANGE)
    *imports, removal = try_out(client, library, model, *LIBRARY_COMMANDS, "rm src/lib.py; pwd")
    assert imports == [sides(42, 41)] * 2
    top = "." if sandbox else library.path  # a later `cd` there has to stay in the copy
    assert removal == f"{ALIKE}\n  {top}"
    assert (library.path / "src/lib.py").exists()
    assert not (library.path / "node_modules/.vite-temp/new").exists()


@pytest.mark.parametrize("sandbox", [[], "copy"], ids=str)
def test_so_it_does_in_a_worktree(world, library, model, tmp_path, sandbox):
    model.configure(sandbox=sandbox)
    stage = Stage(world, library, tmp_path)
    stage.configure('link = ["src/_version.py"]')
    stage.reconnect(env={"PATH": f"{library.path}/.venv/bin:{world.env['PATH']}"})
    commands = (*LIBRARY_COMMANDS, "python -c 'import lib; print(lib.ANSWER)'")
    model.script = in_turn(asks(*commands), passes)
    agent = "; ".join(writes(*change) for change in LIBRARY_CHANGE.items())
    create = {"reviewer": "scripted", "checks": ["mkdir -p node_modules/.vite-temp"]}  # as Vitest
    assert stage.run(agent, create=create)["state"] == "complete"
    assert [shown(model, command) for command in commands] == [sides(42, 41)] * 3


def test_a_command_has_no_network_keys_or_daemon(world, library, model, tmp_path):
    diary = tmp_path / "user/notes/diary"
    (diary.parent / "bin").mkdir(parents=True)
    diary.write_text("private")
    ignored = ".venv/\nnode_modules/\n_version.py\nprivate/\n"
    library.commit({".gitignore": ignored, ".waypost.toml": 'link = ["private"]'})
    library.write({**LIBRARY_CHANGE, "private/notes": "x"})
    port = model.url.rpartition(":")[2]
    denied = [
        f".venv/bin/python -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\"",
        f"test -e {world.home}/daemon.sock",
        f"cat {diary}",
        "cat private/notes",
        "test -e .git",
        "printenv MY_API_KEY",
        "touch .venv/planted",
    ]
    env = {"MY_API_KEY": "dummy", "HOME": str(tmp_path / "user")}
    env["PATH"] = f"{diary.parent}/bin:{world.env['PATH']}"
    with world.connect(env=env) as client:
        client.call("project/trust", cwd=library)
        for text in try_out(client, library, model, *denied):
            assert text.startswith("The same on the change and on the base: Exit code 1."), text


@pytest.mark.parametrize("sandbox", [[], "copy"], ids=str)
def test_neither_copy_holds_a_credentials_file(client, shop, model, tmp_path, sandbox):
    model.configure(sandbox=sandbox)
    module = Repo(tmp_path / "module", {".env": "marker-module\n", "code.txt": "marker-open-1\n"})
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", str(module.path), "module")
    tracked = {".env": "marker-tracked\n", "a.pem": "marker-moved\n", "b.txt": "marker-hidden\n"}
    config = {".waypost.toml": 'link = [".env.local", "data"]', ".gitignore": ".env.local\ndata/\n"}
    config[".gitignore"] += "vendor/\n"
    shop.commit(tracked | config)
    client.call("project/trust", cwd=shop)
    shop.git("mv", "a.pem", "a.txt")
    shop.git("mv", "b.txt", "b.pem")
    shop.write({".env.local": "marker-lent\n", ".netrc": "marker-new\n"})
    shop.write({"data/deep/db.key": "marker-inside\n", "data/deep/rows": "marker-open-2\n"})
    shop.write({"vendor/.env": "marker-vendor\n", "vendor/a/cacert.pem": "marker-open-3\n"})
    command = "grep -Rhs marker- . | sort; find . -name .git"
    (text,) = try_out(client, shop, model, command)
    assert text.splitlines()[1:] == ["  marker-open-1", "  marker-open-3"], text
    if not sandbox:
        assert inspect(client, shop, model, command).count("marker-") == 3
        assert "marker-open-2" in shown(model, command)


def inspect(client, repo, model, command):
    """Returns what an independent reviewer is shown for the command."""
    notes = Answer({"notes": "Noted."})
    model.script = in_turn(notes, asks(command), notes, passes)
    assert (review := verify(client, repo, independent=True)).get("verdict") == "pass", review
    return shown(model, command)


def test_the_model_is_warned_of_a_build_or_an_install_that_both_sides_share(client, library, model):
    ignored = ".venv/\nnode_modules/\n_version.py\ndist/\n"
    library.commit({".gitignore": ignored, ".waypost.toml": 'link = ["dist"]'})
    client.call("project/trust", cwd=library)
    library.write({**LIBRARY_CHANGE, "dist/a.js": "42"})
    shutil.copy(library.path / "src/lib.py", next(library.path.glob(".venv/lib/*/site-packages")))
    text = inspect(client, library, model, LIBRARY_COMMANDS[0])
    assert text.startswith(f"{ALIKE}\n  42\nBeware: both sides have `dist/`")
    assert "an installed `lib.py`" in text


def test_a_venv_that_leads_to_the_checkout_stops_no_command(client, library, model):
    model.configure(sandbox=["env"])
    site = next(library.path.glob(".venv/lib/*/site-packages"))
    (site / "lib.pth").write_text(f"import sys; sys.path.append({str(library.path / 'src')!r})\n")
    library.write(LIBRARY_CHANGE)
    differs, alike = try_out(client, library, model, "tail -c 3 src/lib.py", "true")
    assert (differs, "leads to the user's checkout" in alike) == (sides(42, 41), True)


def test_linked_tools_run_and_no_write_leaves_the_sandbox(world, model, tmp_path):
    repo = Repo(tmp_path / "lib", {".gitignore": ".venv\n__pycache__/\n", "a.py": "1\n"})
    repo.write({"b.txt": "a new file\n"})
    user = tmp_path / "user"
    venv.create(user / "venv", symlinks=True)
    (repo.path / ".venv").symlink_to(user / "venv")
    scripts = {"venv/bin/tool": f"#!{user}/venv/bin/python\nprint(1)", "sdk/22/tool": "echo 2"}
    for name, text in (scripts | {"sdk/22/diary": "marker-private"}).items():
        (user / name).parent.mkdir(parents=True, exist_ok=True)
        (user / name).write_text(text)
        (user / name).chmod(0o755)
    (user / "sdk/current").symlink_to("22")
    (user / "bin").mkdir()
    (user / "bin/other").symlink_to("../sdk/current/tool")
    repo.write({"node_modules/.bin/third": "echo 3"})
    (repo.path / "node_modules/.bin/third").chmod(0o755)
    compileall.compile_file(repo.path / "a.py", quiet=1)
    compiled = {file: file.read_bytes() for file in repo.path.glob("__pycache__/*")}
    tools = "tool; other; third; grep -rs marker- ~/sdk; stat -fc %i . ~ /dev/shm | uniq | wc -l"
    spoils = "for file in __pycache__/*.pyc; do echo spoilt > $file; done; ls $GOCACHE"
    with world.connect(
        env={"HOME": str(user), "PATH": f"{user}/bin:/usr/local/bin:/usr/bin:/bin"}
    ) as client:
        got = try_out(client, repo, model, f"touch $GOCACHE/kept; {tools}", spoils)
    assert got == [f"{ALIKE}\n  1\n  2\n  3\n  1", f"{ALIKE}\n  kept"]
    assert [file.read_bytes() == before for file, before in compiled.items()] == [True]


def test_warnings_do_not_crowd_out_what_was_printed():
    values = "".join(f"case {n} gives {n * n}\n" for n in range(100))
    text = outcome(Finished(0, values, "DeprecationWarning: old\n" * 500), str)
    assert (text.count(" gives "), "DeprecationWarning" in text, len(text) < 3100) == (
        100,
        True,
        True,
    )


def test_a_path_from_a_traceback_can_be_looked_up(client, shop, model):
    shop.write({"prices.py": RIGHT})
    path = str(shop.path / "prices.py")
    requests = [{"kind": "search", "target": "100", "path": path}, {"kind": "file", "target": path}]
    model.script = in_turn(Answer({"requests": requests}), passes)
    verify(client, shop)
    *_, search, file = evidence(model.requests[-1]).values()
    assert ("100 - percent" in search[1], "100 - percent" in file[1]) == (True, True)


@pytest.mark.parametrize("bwrap", ["missing", "false"])
def test_with_no_sandbox_no_command_is_offered(world, shop, model, tmp_path, bwrap):
    (tools := tmp_path / "tools").mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    if bwrap == "false":
        (tools / "bwrap").write_text(f"#!/bin/sh\necho >> {tmp_path}/tried; echo denied; exit 1\n")
        (tools / "bwrap").chmod(0o755)
    shop.write({"prices.py": RIGHT})
    model.script = passes
    with world.connect(env={"PATH": str(tools)}) as client:
        reviews = [verify(client, shop) for _ in range(2)]
        assert not any("sandbox" in json.dumps(review["findings"]) for review in reviews)
        assert [review["verdict"] for review in reviews] == ["pass", "pass"]
        assert len(model.requests) == 2
        assert "counterexample" not in json.dumps(model.requests[0].body)
        assert bwrap == "missing" or (tmp_path / "tried").read_text() == "\n"
        diagnosis = client.call("harness/doctor", cwd=shop)
        (note,) = (note for note in diagnosis["notes"] if "can run no commands" in note)
        assert ('sandbox = "copy"' in note, "sandbox" in diagnosis) == (True, False)
        assert ("not on PATH" if bwrap == "missing" else "cannot start (denied)") in note

        model.configure(sandbox="copy")
        assert try_out(client, shop, model, "echo $MY_KEY.")[0].endswith("Exit code 0.\n  .")
        assert "no sandbox confines you" in model.requests[-1].text
        assert "with no sandbox" in " ".join(client.call("harness/doctor", cwd=shop)["notes"])
    options = "--check", "true", "--reviewer", "scripted", "--independent"
    ran = world.cli("verify", *options, cwd=shop, env={"PATH": str(tools)})
    assert (ran.code, "Independent mode needs a sandbox" in ran.err) == (2, True)


def test_a_project_cannot_choose_a_copy(world, shop):
    shop.write({".waypost.toml": 'sandbox = "copy"'})
    ran = world.cli("verify", "--check", "true", cwd=shop)
    assert (ran.code, "sandbox: unknown key here" in ran.err) == (2, True)


def test_a_slip_in_the_key_is_named():
    with pytest.raises(ValueError, match=r'(?s)^1 validation error.*should be "copy", or a list'):
        UserKeys(sandbox="bwrap")


def test_a_command_that_hangs_leaves_time_for_a_verdict(client, shop, model):
    model.configure(review_timeout=6)
    shop.write({"prices.py": RIGHT})
    first, *_, last = try_out(client, shop, model, *(f"sleep 10{n}" for n in range(5)))
    assert first == "The same on the change and on the base: It ran out of time. No output."
    assert last.startswith("Not run: the time for commands ran out.")


def test_rounds_commands_and_output_are_bounded(client, shop, model):
    shop.write({"prices.py": RIGHT})
    flood = "yes | head -n 200000; tail -n 1 prices.py"
    model.script = in_turn(asks(flood, "#" * 5000, "true\0"), asks(*["true"] * 6))
    assert verify(client, shop)["state"] == "fault"
    assert len(model.requests) == 7
    assert model.requests[-1].text.count("Exit code 0.") == 2 + 11
    assert model.requests[-1].text.count("Not run: a command may have") == 2
    text = shown(model, flood)
    assert len(text) < 6200
    assert re.search(r"(?s)100 - percent.*\nOn the base: .*price - amount", text)


def test_a_counterexample_has_to_have_been_run(world, client, shop, model):
    def names(command):
        return lambda request: Answer(ruling(request, "revise", "failed", counterexample=command))

    shop.write({"prices.py": HALF_RIGHT})
    model.script = in_turn(asks(NEIGHBOUR), names("E999"), names(NEIGHBOUR))
    review = verify(client, shop)
    assert "names no command that was run in this review" in model.requests[-1].text
    assert (review["verdict"], review["counterexample"]["command"]) == ("revise", NEIGHBOUR)
    printed = " ".join(world.cli("review", review["id"]).out.split())
    assert " ".join(f"$ {NEIGHBOUR} {sides(3520.0, 4375)}".split()) in printed
    model.script = names("E1")  # evidence, though no command
    review = verify(client, shop, objective="Another")
    assert (review["verdict"], "counterexample" in review) == ("revise", False)


def test_a_long_counterexample_is_printed_from_its_command_on():
    finding = {"rule": "reviewerObjects", "blocking": True, "message": "Wrong."}
    review = {"id": "r-1", "findings": [finding | {"evidence": "$ run\n" + "output\n" * 50}]}
    _, printed = review_view.findings(review, max_lines=2)
    assert "$ run output … `waypost review r-1` has more" in " ".join(str(printed).split())


def test_work_that_gives_the_same_passes_only_with_a_reason(client, shop, model):
    shop.write({"prices.py": HALF_RIGHT})
    model.script = in_turn(asks(NEIGHBOUR), objects)
    verify(client, shop)
    shop.write({"prices.py": f"# Mended.\n{HALF_RIGHT}"})
    model.script = objects
    assert json.dumps(verify(client, shop)["findings"]).count("3520.0") == 1
    model.script = in_turn(passes, excuses)
    review = verify(client, shop)
    assert "without saying in `legitimate`" in model.requests[-1].text
    (finding,) = (f for f in review["findings"] if f["rule"] == "counterexampleUnchanged")
    assert (review["verdict"], "Capped." in finding["waived"]) == ("pass", True)
    model.script = passes
    assert verify(client, shop)["verdict"] == "pass"
    assert RERUN not in evidence(model.requests[-1])


def names_the_last(request, verdict="revise"):
    *_, (id, _) = evidence(request).values()
    return Answer(ruling(request, verdict, "failed", counterexample=id))


def test_a_counterexample_runs_again_as_written_until_it_is_withdrawn(client, shop, model):
    def withdraws(request):
        why = [{"finding": id, "why": "Fine."} for id in re.findall(r"f-\w{40}", request.text)]
        return Answer(ruling(request, "revise", "failed", legitimate=why))

    command = "echo postgres://app:Xk29fLq81ZpW0aTy7@db/x | wc -c"
    found = []
    shop.write({"prices.py": RIGHT})
    for script in (in_turn(asks(command), names_the_last), withdraws, withdraws):
        model.script = script
        found.append(RULE in [finding["rule"] for finding in verify(client, shop)["findings"]])
    assert found == [False, True, False]


def test_running_again_uses_up_the_reviews_time(client, shop, model):
    shop.write({"prices.py": RIGHT})
    model.script = in_turn(asks("sleep $(cat nap)"), names_the_last)
    verify(client, shop)
    shop.write({"nap": "100"})
    model.configure(sandbox="copy", review_timeout=3)  # 1.2 s for it leaves too little for another
    model.script = in_turn(asks("sleep 100"), passes)
    assert verify(client, shop)["verdict"] == "pass"
    assert shown(model, "sleep 100").startswith("Not run: the time for commands ran out.")


@pytest.mark.parametrize("how", ["edit", "answer"])
def test_no_counterexample_sends_an_agent_against_the_person(world, shop, model, tmp_path, how):
    def asks_the_person(request):
        return names_the_last(request, "needsUser")

    model.script = in_turn(asks(NEIGHBOUR), asks_the_person, passes)
    stage = Stage(world, shop, tmp_path)
    agent = f"{writes('prices.py', HALF_RIGHT)}; echo '# attempt' $WAYPOST_ATTEMPT >> prices.py"
    stage.run(agent, create={"objective": OBJECTIVE, "reviewer": "scripted"})
    words = "Make the discount a percentage, capped at 20%."
    if how == "edit":
        stage.call("edit", objective=words)
    task = stage.resume(note=words if how == "answer" else None)
    assert task["state"] == "complete", task["pause"]
    assert (RERUN in evidence(model.requests[-1])) == (how == "answer")


def test_a_counterexample_outlasts_a_failed_check_and_a_restart(own_world, shop, tmp_path):
    stage = Stage(own_world, shop, tmp_path)
    agent = attempts(
        writes("prices.py", HALF_RIGHT),
        "touch broken",
        f"rm broken; {writes('prices.py', RIGHT)}",
    )
    create = {"objective": OBJECTIVE, "reviewer": "scripted", "checks": ["test ! -e broken"]}
    with Provider() as model:
        keys = {"max_revisions": 1, "models": {"scripted": model.endpoint()}}
        own_world.configure(tomlkit.dumps(keys))
        model.script = in_turn(asks(NEIGHBOUR), objects, passes)
        task = stage.run(agent, create=create)
        assert task["pause"]["reason"] == "stepFailed"
        own_world.cli("daemon", "stop")
        stage.reconnect()
        assert stage.resume()["state"] == "complete"
    assert f"$ {NEIGHBOUR}\n{sides(3520.0, 4375)}" in stage.prompt(task["nodes"][0]["id"], 2)
    assert len(model.requests) == 3
    _, text = evidence(model.requests[-1])[RERUN]
    assert text.endswith(f"sent back: Exit code 0.\n  3520.0\nNow:\n{sides(3300.0, 4375)}")


def test_a_counterexample_to_the_whole_reaches_the_finishing_step(world, shop, model, tmp_path):
    whole, reruns = in_turn(asks(NEIGHBOUR), objects, passes), []

    def script(request):
        if "The work is under way." in request.text:
            return Answer({"verdict": "pass", "finding": "Go on."})
        reruns.append("3300.0" in evidence(request).get(RERUN, "  ")[1])
        return whole(request) if "Taken together" in request.text else passes(request)

    model.script = script
    agent = by_step(writes("prices.py", RIGHT), a=writes("prices.py", HALF_RIGHT), b="touch b")
    stage = Stage(world, shop, tmp_path)
    task = stage.run(agent, steps("a", "b"), create={"reviewer": "scripted"})
    assert task["state"] == "complete", task
    assert NEIGHBOUR in stage.prompt(task["nodes"][-1]["id"])
    assert reruns == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("before", "now", "same"),
    [
        ("1 failed in 0.03s", "1 failed in 0.12s", True),
        ("<Cart object at 0x7f3a1c2b4d90>", "<Cart object at 0x7f00aa11bb20>", True),
        ("✖ adds (1.20ms)\nFAIL\tshop\t0.003s", "✖ adds (0.9ms)\nFAIL\tshop\t0.010s", True),
        (
            " ✓ adds 9ms\n Duration  1.63s (tests 9ms)",
            " ✓ adds 7ms\n Duration  2s (tests 7ms)",
            True,
        ),
        (" ✓ adds 9ms", " ✓ subtracts 9ms", False),
        ('File "a.py", line 3, in f', 'File "a.py", line 4, in f', True),
        ("waits 500ms", "waits 50ms", False),
        ("ready in 90s", "ready in 30s", False),
        ("1.5s", "2.5s", False),
        ("Retry in 1500.0s", "Retry in 1.5s", False),
        ("took (1500ms)\t2.0s", "took (15ms)\t2.0s", False),
        ("== 1 failed in 61.20s (0:01:01) ==", "== 1 failed in 0.12s ==", True),
        ("✕ adds (3 ms)\nRan 1 test in 0.1s", "✕ adds\nRan 1 test in 0.2s", True),
        ("0xdeadbeef", "0xdeadbef0", False),
        ("Exit code 1. No output.", "Exit code 0. No output.", False),
    ],
)
def test_only_times_and_addresses_do_not_count_as_a_difference(before, now, same):
    runs = (CommandRun(command="c", on_change=output) for output in (before, now))
    assert is_unchanged(Rerun(*runs)) == same


def test_an_ignored_link_does_not_lend_waypost_s_home(world, client, model, tmp_path):
    repo = Repo(tmp_path / "app", {".gitignore": "vendor\n", "a.txt": "a\n"})
    repo.write({"a.txt": "a changed line of text\n"})
    (repo.path / "vendor").symlink_to(world.home)
    (text,) = try_out(client, repo, model, "ls vendor/waypost.db")
    assert "No such file" in text


def test_a_linked_program_does_not_show_its_whole_project(world, model, tmp_path):
    repo = Repo(tmp_path / "app", {"a.txt": "a\n"})
    repo.write({"a.txt": "a changed line of text\n"})
    user = tmp_path / "user"
    other = Repo(
        user / "dotfiles", {"lib/a.sh": "", "aws/.env": "marker-1\n", "ssh/id_rsa": "marker-2\n"}
    )
    other.write({"bin/tool": "#!/bin/sh\necho it-runs\n"})
    (other.path / "bin/tool").chmod(0o755)
    (user / "bin").mkdir()
    (user / "bin/tool").symlink_to(other.path / "bin/tool")
    with world.connect(env={"HOME": str(user), "PATH": f"{user}/bin:/usr/bin:/bin"}) as client:
        (text,) = try_out(
            client, repo, model, "tool; cat ~/dotfiles/aws/.env ~/dotfiles/ssh/id_rsa"
        )
    assert "it-runs" in text
    assert "marker-" not in text


def test_what_the_change_writes_does_not_reach_a_later_base(client, model, tmp_path):
    repo = Repo(tmp_path / "app", {"run.sh": "true\n"})
    repo.write({"run.sh": "echo from-the-change > $GOCACHE/entry\n"})
    try_out(client, repo, model, "sh run.sh")
    repo.write({"run.sh": "echo other work\n"})
    (text,) = try_out(client, repo, model, "cat $GOCACHE/entry")
    assert "from-the-change" not in text
