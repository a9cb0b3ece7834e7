"""What is saved before a command, and what the person is told after it."""

import os
import shutil

import pytest

from tests.support.harness import sh
from tests.support.hooks import Window
from tests.support.world import Repo
from waypost_server.checkpoints.contents import MAX_FILE_BYTES

WORK = {"doc.md": "a day of writing\n", "src/draft.py": "two = 2\n"}


def work_in(repo):
    return {name: (repo.path / name).read_text() for name in WORK}


@pytest.mark.parametrize(
    ("command", "went"),
    [
        ("git reset --hard && git clean -fd", "doc.md, src/draft.py"),
        ("git checkout .", "doc.md"),
        ("git checkout doc.md && echo again >> doc.md", "doc.md"),
        ("git checkout -f", "doc.md"),
        ("git restore --source=HEAD '*.md'", "doc.md"),
        ("git switch --discard-changes -c other HEAD", "doc.md"),
        ("git diff --name-only | xargs git checkout --", "doc.md"),
        ("git show HEAD:doc.md > doc.md", "doc.md"),
        ("git rm -qf doc.md", "doc.md"),
        ("cd src && git checkout -- ../doc.md; false", "doc.md"),
        ("cd / && git -C '{root}' -C src clean -f", "src/draft.py"),
        ('cd "$(git rev-parse --show-toplevel)" && git reset --hard', "doc.md"),
        ("mv src old && rm -r ./old", "src/draft.py"),
        ("git add src && rm -r src", "src/draft.py"),
        ("bash -c 'rm -r src'", "src/draft.py"),
        ("for f in src/d*; do rm $f; done", "src/draft.py"),
        ("find . -name 'draft.*' -delete", "src/draft.py"),
        ("git stash -u && git stash drop", "doc.md, src/draft.py"),
        ("git add -A && git reset --hard", "doc.md, src/draft.py"),
        ("git add src && git rm -rqf src/draft.py", "src/draft.py"),
        ("git commit -am wip && git reset --hard HEAD~", "doc.md"),
        ("cd nope; git clean -fd", "src/draft.py"),
        ("cd nope; cd src; rm draft.py", "src/draft.py"),
        ("mkdir new && cd new && git reset --hard", "doc.md"),
    ],
)
def test_discarded_work_is_told_of_once_and_comes_back(agent, repo, command, went):
    line = agent.does(command.format(root=repo.path))

    [checkpoint] = agent.checkpoints
    assert line.endswith(f"in {went}. `waypost restore {checkpoint['id']}` brings it back.")
    assert "message" not in agent.stop()
    repo.git("checkout", "HEAD", "--", *(["doc.md"] if "doc.md" in went else ["src/app.py"]))
    agent.restore()
    assert work_in(repo) == WORK


@pytest.mark.parametrize(
    "command",
    [
        "git reset --hard no-such-commit",
        "git clean -nd; git checkout -b other; git reset; git restore --staged .",
        "rm -rf node_modules build.log src/app.py",
        "git add -A && git commit -m Keep && git branch keep && git reset --hard HEAD~",
        "git commit -am A && echo b >> doc.md && git commit -a --amend -m B && git reset --hard",
        "git add src && git clean -fd && echo more >> doc.md && git add doc.md",
        "cd nope && git clean -fd",
        "git stash -u && git reset --hard && git clean -fd",
        "git stash && git stash apply && git stash drop",
        "rm -f $NOTHING; echo more >> doc.md",
        "git reset --hard nowhere; git checkout -- src; echo more >> src/draft.py",
    ],
)
def test_nothing_is_said_or_kept_when_nothing_went(agent, repo, command):
    repo.write({"node_modules/a/index.js": "x", "build.log": "x"})

    assert agent.does(command) is None
    assert "message" not in agent.stop()
    assert agent.checkpoints == []


@pytest.mark.parametrize(
    "command", ["mkdir lib && mv src/* lib && rm -r src", "cp doc.md ../doc && git checkout doc.md"]
)
def test_work_that_was_moved_or_copied_is_no_news(agent, command):
    assert agent.does(command) is None


def test_a_file_that_is_unstaged_and_then_cleaned_comes_back(agent, repo):
    repo.git("add", "-A")

    assert "in src/draft.py." in agent.does("git reset && git clean -fd")
    agent.restore()
    assert work_in(repo) == WORK


@pytest.mark.parametrize(
    "command", ["git reset --hard && git clean -fd", "git stash; git clean -fd notes"]
)
def test_what_only_an_uncommitted_rule_ignores_is_saved(agent, repo, command):
    rules = (repo.path / ".gitignore").read_text()
    repo.write({".gitignore": f"{rules}notes/\n", "notes/a.md": "mine\n", "build.log": "x"})

    assert "notes/a.md" in agent.does(command)
    agent.restore()
    assert (repo.path / "notes/a.md").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("rewrite", "discard"),
    [("sh tidy.sh", "git clean -fd"), ("sh tidy.sh --fix", "rm src/draft.py")],
)
def test_a_formatter_does_not_make_a_file_the_agent_s(agent, repo, rewrite, discard):
    repo.write({"tidy.sh": "sed -i s/2/3/ src/*.py\n"})
    agent.say("Tidy up")
    agent.does(rewrite)

    assert "src/draft.py" in agent.does(discard)


def test_restoring_takes_the_loss_that_was_told_of_before_later_scratch(agent, repo):
    agent.does("git reset --hard")
    agent.write("probe.py", "print(1)\n")
    agent.does("rm probe.py")

    agent.restore()
    assert work_in(repo) == WORK
    assert not (repo.path / "probe.py").exists()


def test_work_is_stashed_even_if_git_changes_its_line_ends(agent, repo):
    repo.git("config", "core.autocrlf", "true")
    (repo.path / "doc.md").write_bytes(b"one\r\ntwo\r\n")

    assert agent.does("git stash && git reset --hard") is None


def test_the_agent_s_own_scratch_is_saved_in_silence(agent, repo):
    agent.write("probe.py", "print(1)\n")
    agent.write("src/app.py", "one = 0\n")
    agent.does("sed -i.bak s/0/9/ src/app.py")
    agent.does("printf x | tee >(cat > out.txt); sleep 0.05")

    assert agent.does("rm probe.py out.txt src/*.bak && git checkout src/app.py") is None
    agent.restore()
    assert (repo.path / "probe.py").exists()
    assert (repo.path / "src/app.py").read_text() == "one = 9\n"


def test_its_edit_stays_its_own_until_the_person_writes_again(agent):
    agent.say("Tidy up")
    agent.write("src/app.py", "one = 0\n")
    agent.stop()

    assert agent.does("git checkout src/app.py") is None


def test_an_edit_by_an_inline_script_is_the_agent_s_too(agent):
    agent.does("""python -c "open('src/app.py', 'a').write('x')" """)

    assert agent.does("git checkout src/app.py") is None


def test_the_agent_gives_up_its_own_merge_in_silence(agent, repo):
    repo.git("checkout", "-qb", "other")
    repo.commit({})
    repo.git("checkout", "-q", "main")
    repo.commit({"doc.md": "another\n"})
    agent.does("git merge other")
    agent.write("doc.md", "half resolved\n")

    assert agent.does("git merge --abort") is None
    assert len(agent.checkpoints) == 1


def test_the_person_s_work_under_or_over_the_agent_s_edit_is_news(agent, repo):
    agent.write("doc.md", "a day of writing, and a line\n")
    assert "in doc.md" in agent.does("git checkout doc.md")

    agent.write("doc.md", "the agent's\n")
    repo.write({"doc.md": "the agent's, and the person's\n"})
    assert "in doc.md" in agent.does("git checkout doc.md")

    agent.does("mv src/draft.py moved.py")
    assert "in moved.py" in agent.does("rm moved.py")


def test_what_the_agent_handed_over_is_the_person_s_unless_removed_by_name(agent):
    for name in ("src/app.py", "notes.md", "feature.py"):
        agent.write(name, f"# {name}\n")
    agent.stop()
    agent.say("Go on")
    agent.write("src/app.py", "# a moment ago\n")

    assert agent.does("rm notes.md") is None
    assert "in src/app.py." in agent.does("git checkout src")
    assert "feature.py" in agent.does("git clean -f")


def test_a_refused_call_takes_no_blame_for_later_edits(agent, repo):
    agent.ask("git reset --hard")
    assert agent.result("error", refused=True) is None
    agent.ask("git checkout .")
    repo.write({"doc.md": "two days of writing\n"})

    assert "message" not in agent.stop()
    assert agent.checkpoints == []


@pytest.mark.parametrize("then", ["git commit -am Polish", "git add doc.md"])
def test_a_call_with_no_result_takes_no_blame_for_work_that_went_on(agent, repo, then):
    agent.ask("git reset --hard")
    agent.write("doc.md", "a day of writing, polished\n")
    agent.does(then)

    assert "message" not in agent.stop()
    assert agent.checkpoints == []


def test_a_declined_call_is_closed_when_the_agent_acts_on_a_new_message(agent):
    agent.ask("git clean -fd")
    agent.say("No, give it a better name")
    agent.does("mv src/draft.py src/two.py")

    assert "message" not in agent.stop()
    assert agent.checkpoints == []


def test_a_call_that_was_cut_short_is_told_of_though_work_went_on(agent, repo):
    repo.git("checkout", "-qb", "other")
    repo.commit({"doc.md": "another\n"})
    repo.git("checkout", "-q", "main")
    repo.write(WORK)
    agent.ask(command := "git reset --hard other")
    agent.shell(command)
    agent.say("Stop, and add a line")
    agent.does("echo line >> doc.md && git commit -am Line")

    assert "doc.md" in agent.stop()["message"]


def test_events_that_come_twice_and_a_retry_give_one_checkpoint(agent):
    agent.ask("git checkout doc.md")
    agent.ask(command := "git reset --hard")
    agent.send("beforeTool", callId="c2", tool=sh(command))
    agent.shell(command)

    assert "doc.md" in agent.result()
    agent.send("beforeTool", callId="c2", tool=sh(command))
    assert agent.result() is None
    assert "message" not in agent.stop()
    assert len(agent.checkpoints) == 1


def test_a_subagent_s_and_a_background_command_s_line_comes_at_the_end(agent, session_in):
    child = session_in(agent.world, agent.cwd, parentSessionId=agent.id)
    assert child.does("git reset --hard") is None
    agent.ask(sh("git clean -fd") | {"input": {"run_in_background": True}})
    assert agent.result() is None
    agent.shell("git clean -fd")

    first, second = agent.stop()["message"].splitlines()
    assert "doc.md" in first
    assert "src/draft.py" in second


def test_a_checkpoint_outlives_the_daemon_and_needs_no_result(own_world, repo, session_in):
    agent = session_in(own_world, repo.path)
    agent.ask("git reset --hard")
    assert agent.checkpoints == []
    agent.restart()
    agent.shell("git reset --hard")

    assert len(agent.checkpoints) == 1
    assert "doc.md" in agent.stop()["message"]


def test_a_file_over_the_limit_is_named_only_if_it_went(agent, repo):
    with (repo.path / "film.mov").open("wb") as film:
        film.truncate(MAX_FILE_BYTES + 1)

    assert "film.mov" not in agent.does("git checkout -f")
    assert agent.does("git clean -fd").endswith("too large to save (over 25 MB): film.mov.")
    assert [item["outcome"] for item in agent.restore()["items"]] == ["unsaved", "restored"]


def test_nested_repositories_and_worktrees_are_saved(agent, repo, tmp_path):
    Repo(repo.path / "vendor/lib", {"a.txt": "old\n"}).write({"a.txt": "new\n"})
    repo.git("worktree", "add", "-q", str(tmp_path / "trees/fix"))
    (tmp_path / "trees/fix/doc.md").write_text("in the worktree\n")

    line = agent.does("rm -rf vendor; git worktree remove --force fix")

    assert "vendor/lib/a.txt" in line
    agent.restore()
    assert (repo.path / "vendor/lib/a.txt").read_text() == "new\n"
    assert (tmp_path / "trees/fix/doc.md").read_text() == "in the worktree\n"


def test_a_patch_that_deletes_a_file_is_a_removal(agent, repo):
    patch = {"command": "*** Begin Patch\n*** Delete File: src/draft.py\n*** End Patch"}
    agent.ask({"name": "apply_patch", "kind": "edit", "paths": ["src/draft.py"], "input": patch})
    repo.write({"src/draft.py": None})

    assert "src/draft.py" in agent.result()


def test_nothing_is_taken_when_watching_is_off(own_world, repo, session_in):
    own_world.configure('watch = "off"')
    agent = session_in(own_world, repo.path)

    assert agent.does("git reset --hard") is None
    assert agent.checkpoints == []


@pytest.fixture
def with_git(world, repo, tmp_path):
    """Gives a Claude Code window, in the middle of a turn, whose `git` is now this script."""

    def window(script):
        window = Window(world, "claude", repo, {"PATH": f"{tmp_path}:{world.env['PATH']}"})
        # Watching takes a snapshot before a turn's first change.
        window.before(call := window.call("touch notes.md"))
        window.after(call, tool_response={})
        (git := tmp_path / "git").write_text(f"#!/bin/sh\n{script}\n")
        git.chmod(0o755)
        return window

    return window


def test_an_ordinary_command_starts_no_process(with_git, tmp_path):
    window = with_git(f'echo "$@" >> {tmp_path}/ran; exec {shutil.which("git")} "$@"')

    ordinary = "git checkout main; rm -f .git/index.lock missing; T=$(mktemp -d); rm -rf $T"
    assert window.before(window.call(ordinary)) == {}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "why"),
    [("echo broken >&2; exit 1", "broken"), ("exec sleep 60", "it took too long")],
)
def test_a_checkpoint_that_fails_stops_nothing_and_is_told_of(with_git, script, why):
    window = with_git(script)

    assert window.before(call := window.call("git reset --hard")) == {}
    assert window.after(call, tool_response={})["systemMessage"] == (
        f"Waypost took no checkpoint before `git reset --hard`: {why}."
    )


def test_taking_one_changes_nothing_of_git_s(agent, repo):
    repo.git("stash")
    repo.git("add", "src")
    repo.write({"src/draft.py": "three = 3\n"})
    os.utime(repo.path / "doc.md", (1, 1))

    def files():
        return {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}

    before = files()
    agent.ask("git reset --hard; git stash clear")
    agent.result("error")
    assert files() == before
