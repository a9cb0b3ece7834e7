"""`waypost land --pr` with the real `gh`, bare remotes and a stand-in for GitHub."""

import asyncio
import threading

import pytest

from tests.e2e.github import GitHub
from tests.support.world import Repo, World, eventually
from waypost_protocol.errors import Refusal
from waypost_server.execution.landing.pull_requests import PullRequests
from waypost_server.tasks.record import TaskRecord
from waypost_server.workspace.processes import Processes
from waypost_server.workspace.repository import Repository

BRANCH = "greeting"
AGENT = """\
echo $WAYPOST_ATTEMPT >> greeting.txt
echo "Greets in attempt $WAYPOST_ATTEMPT, in $PWD/greeting.txt. Fixes #1"
echo "WARNING: only in English"
"""


class Project:
    def __init__(self, world, folder):
        self.world, self.github = world, GitHub(folder / "github")
        self.repo = Repo(folder / "shop", {"README.md": "A shop\n"})
        self.github.host(self.repo)
        self.env = self.github.env(world.env["PATH"])

    def cli(self, *arguments, code=0, **env):
        ran = self.world.cli(*arguments, cwd=self.repo, env=self.env | env)
        assert ran.code == code, ran.text
        return ran

    def run(self, *more, **options):
        work = ("--check", "test -s greeting.txt", "--agent-command", AGENT, "--branch", BRANCH)
        return self.cli("run", "Add a greeting", *work, *more, **options)

    def repair(self):
        self.cli("task", "repair", "Greet once more")
        self.cli("task", "confirm")

    def push_from_elsewhere(self, branch, files):
        """Makes a commit that only the remote has."""
        other = Repo(self.repo.path.with_name("elsewhere"))
        other.git("fetch", "-q", str(self.github.bare()), branch)
        other.git("checkout", "-q", "--detach", "FETCH_HEAD")
        other.commit(files)
        other.git("push", "-q", str(self.github.bare()), f"HEAD:{branch}")
        return other.git("rev-parse", "HEAD")

    @property
    def is_pushed(self):
        return self.github.commit_of(BRANCH) == self.repo.git("rev-parse", BRANCH)


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("pull-requests"))
    yield world
    world.stop()


@pytest.fixture
def project(shared_world, tmp_path):
    project = Project(shared_world, tmp_path)
    yield project
    project.github.close()
    assert "Traceback" not in shared_world.log()


def test_one_pull_request_is_opened_and_follows_a_repair_and_a_main_that_moved(project):
    github, repo = project.github, project.repo
    github.add(BRANCH, "stranger")
    github.add(BRANCH, state="MERGED")
    main = repo.git("rev-parse", "main")
    project.run()

    said = project.cli("land", "--pr").text

    pull = github.pulls[2]
    assert pull["url"] in said
    assert project.is_pushed
    assert pull["title"] == repo.git("log", "-1", "--format=%s", BRANCH)
    assert "> Greets in attempt 1, in greeting.txt. Fixes `#1`" in pull["body"]
    assert "## The agent's warnings\n\n- only in English" in pull["body"]
    assert pull["url"] in project.cli("land", "--pr").text
    assert github.writes == ["create"]

    pull["title"], pull["body"] = "Mine", f"Above\n{pull['body']}\nBelow".replace("\n", "\r\n")
    project.repair()
    project.cli("land", "--pr")

    assert project.is_pushed
    assert (pull["title"], pull["body"][:5], pull["body"][-5:]) == ("Mine", "Above", "Below")
    assert [pull["body"].count(f"Greets in attempt {n}") for n in (1, 2)] == [1, 1]

    pushed, moved = github.commit_of(BRANCH), project.push_from_elsewhere("main", {"new.md": "x"})
    github.refuses_pr_edit = True  # as GitHub does that of an older `gh`
    project.cli("land", "--pr")

    assert project.is_pushed
    assert repo.git("log", "-1", "--format=%P", BRANCH).split() == [pushed, moved]
    assert github.commit_of(BRANCH)[:12] in pull["body"]
    assert github.writes == ["create", "edit", "edit"]
    assert repo.git("rev-parse", "main") == main


def test_a_run_ends_with_a_pull_request_from_a_fork_though_the_answer_is_lost(project):
    github, repo = project.github, project.repo
    repo.git("remote", "rename", "origin", "acme")
    github.host(repo, "me", "origin")
    for key, value in {"branch.main.remote": "acme", "remote.pushDefault": "origin"}.items():
        repo.git("config", key, value)
    github.add(BRANCH)
    github.on_write = lambda kind: kind == "create"

    said = project.run("--pr").text

    assert github.writes == ["create"]
    assert github.pulls[1]["url"] in said
    assert github.commit_of(BRANCH, "me") == repo.git("rev-parse", BRANCH)
    assert not github.commit_of(BRANCH)


def test_a_run_does_not_start_without_a_gh_that_works(project):
    (bare := project.repo.path.with_name("bin")).mkdir()
    (bare / "git").symlink_to("/usr/bin/git")
    assert "needs GitHub's `gh`" in project.run("--pr", code=2, PATH=str(bare)).text
    logged_out = {"GH_TOKEN": "", "GH_ENTERPRISE_TOKEN": ""}
    assert "gh auth login" in project.run("--pr", code=2, **logged_out).text
    assert project.repo.git("branch", "--list", BRANCH) == ""


def test_what_stands_in_the_way_is_named_and_nothing_is_forced(project):
    github, repo = project.github, project.repo
    repo.commit({"private.md": "Not for the world yet"})
    project.run()
    assert "pushed" in project.cli("land", "--pr", code=1).text
    repo.git("push", "-q", str(github.bare()), "main")

    (hook := repo.path / ".git/hooks/pre-push").write_text("#!/bin/sh\necho Not on Friday; exit 1")
    hook.chmod(0o755)
    assert "Not on Friday" in project.cli("land", "--pr", code=1).text
    assert not github.commit_of(BRANCH)
    hook.unlink()
    project.cli("land", "--pr")

    theirs = project.push_from_elsewhere(BRANCH, {"suggestion.md": "x"})
    assert f"git merge origin/{BRANCH}" in project.cli("land", "--pr", code=1).text
    assert github.commit_of(BRANCH) == theirs
    repo.git("switch", "-q", BRANCH)
    repo.git("merge", "-q", f"origin/{BRANCH}")
    repo.git("switch", "-q", "main")
    project.cli("land", "--pr")
    assert project.is_pushed

    (pull,) = github.pulls
    pull["state"] = "CLOSED"
    assert f"gh pr reopen {pull['url']}" in project.cli("land", "--pr", code=1).text
    pull["state"] = "MERGED"
    repo.git("--git-dir", str(github.bare()), "branch", "-qD", BRANCH)
    project.cli("land", "--pr")
    assert (len(github.pulls), github.commit_of(BRANCH)) == (1, None)


def test_nothing_is_combined_for_a_pull_request_that_has_another_base_or_has_ended(project):
    github, repo = project.github, project.repo
    project.run("--pr")
    (pull,), tip = github.pulls, repo.git("rev-parse", BRANCH)
    repo.git("push", "-q", str(github.bare()), "main:next")
    repo.git("branch", "next")
    project.push_from_elsewhere("next", {"unreleased.md": "x"})
    said = project.cli("land", "--pr", "--base", "next", code=1).text
    assert f"gh pr edit {pull['url']} --base next" in said
    assert github.commit_of(BRANCH) == tip

    suggested = project.push_from_elsewhere(BRANCH, {"greeting.txt": "Suggested"})
    repo.git("--git-dir", str(github.bare()), "update-ref", "refs/pull/1/head", suggested)
    repo.git("--git-dir", str(github.bare()), "branch", "-qD", BRANCH)
    project.push_from_elsewhere("main", {"greeting.txt": "Squashed, and edited since"})
    pull["state"] = "CLOSED"
    assert "gh pr reopen" in project.cli("land", "--pr", "--base", "main", code=1).text
    pull.update(state="MERGED", headRefOid=suggested)
    assert project.cli("land", "--pr", "--json").json["landing"]["state"] == "done"
    assert (repo.git("rev-parse", BRANCH), github.writes) == (tip, ["create"])


def test_neither_a_persons_own_commits_nor_work_after_a_merge_are_pushed(project, tmp_path):
    github, repo = project.github, project.repo
    onto = repo.git("rev-parse", "main")
    repo.commit({"private.md": "Not for the world yet"}, "Mine")
    task = TaskRecord.model_validate(project.run("--json").json)

    async def publish():
        env, processes = project.world.env | project.env, Processes(tmp_path / "processes")
        pull_requests = PullRequests(await Repository.find(repo.path), "main", env, processes)
        return await pull_requests.publish(task, onto, [])

    with pytest.raises(Refusal, match="from 1 commit that you have not pushed"):
        asyncio.run(publish())
    assert not github.commit_of(BRANCH)
    repo.git("push", "-q", str(github.bare()), "main:mine")
    assert asyncio.run(publish()) == github.pulls[0]["url"]

    github.pulls[0].update(state="MERGED", headRefOid=onto)
    with pytest.raises(Refusal, match="merged without the branch's latest commits"):
        asyncio.run(publish())
    assert github.writes == ["create"]


@pytest.mark.parametrize("moment", ["push", "create", "edit"])
def test_a_kill_loses_nothing_and_opens_no_second_pull_request(project, moment):
    github, world = project.github, project.world
    project.run()
    if moment == "edit":
        project.cli("land", "--pr")
        project.push_from_elsewhere("main", {"new.md": "x"})
    reached, killed = github.folder / "reached", threading.Event()
    if moment == "push":
        hook = github.bare() / "hooks/post-receive"
        hook.write_text(f'#!/bin/sh\nrm "$0"; touch {reached}; sleep 600')
        hook.chmod(0o755)
    else:
        github.on_write = lambda kind: reached.touch() or killed.wait(60)

    with world.spawn("land", "--pr", cwd=project.repo, env=project.env) as landing:
        eventually(reached.exists)
        world.kill()
        github.on_write = lambda kind: None
        killed.set()
        landing.communicate()
    said = project.cli("land", "--pr").text

    (pull,) = github.pulls
    assert pull["url"] in said
    assert project.is_pushed
    assert github.commit_of(BRANCH)[:12] in pull["body"]
    assert "Greets in attempt 1" in pull["body"]


def test_a_check_that_a_pull_request_only_warned_of_still_binds_a_landing(project):
    project.run()
    project.repo.commit({".waypost.toml": 'checks = ["test ! -e greeting.txt"]'})
    project.repo.git("push", "-q", str(project.github.bare()), "main")
    assert "have not trusted" in project.cli("land", "--pr").text
    project.cli("trust")
    assert "have not trusted" not in project.cli("land", code=1).text
    assert not (project.repo.path / "greeting.txt").exists()
