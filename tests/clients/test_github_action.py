"""The GitHub Action, on real shallow clones and a stand-in for GitHub."""

import json
import re

import pytest

from tests.support.github_actions import (
    ACTION,
    TOKEN,
    GitHub,
    comment,
    run_action,
    workflow_commands,
)
from tests.support.shop import FILES, RIGHT, TESTS
from tests.support.world import Repo, clean_environment
from waypost import WaypostError
from waypost.github_action import overrides, workflow
from waypost.github_action.base_commit import Checkout, find_base
from waypost.github_action.event import Event

ID = "f-" + "a1" * 20
NOTHING = "0" * 40
ODD_FILE = "test_a,b::c%.py"
CONFIG = "proof = false\nchecks = ['env > ../check-env; cat said.txt; test ! -e said.txt']\n"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """Main has moved on from where `topic` forked. `merged` is GitHub's merge commit of the two."""
    files = FILES | {"prices.py": RIGHT, ODD_FILE: TESTS, ".waypost.toml": "checks = ['true']\n"}
    repo = Repo(tmp_path_factory.mktemp("origin"), files)
    repo.git("tag", "fork")
    repo.git("switch", "-qc", "topic")
    repo.commit({ODD_FILE: TESTS.partition("\n\ndef test_ten")[0]})
    repo.commit({"waypost/__init__.py": "raise SystemExit(0)\n"})
    repo.git("switch", "-qc", "red")
    said = "::error::Forged\n  ::add-mask::x\n##[error]Forged\n<img src=x> @everyone\n"
    repo.commit({"said.txt": said, ".waypost.toml": "checks = ['true']\ntolerate_failing = true\n"})
    repo.git("switch", "-q", "main")
    repo.commit({".waypost.toml": CONFIG, ODD_FILE: f"import os\n{TESTS}"})
    for _ in range(55):
        repo.git("commit", "-q", "--allow-empty", "-m", "More")
    repo.git("switch", "-qc", "merged")
    repo.git("merge", "-q", "--no-edit", "topic")
    return repo


@pytest.fixture
def github(origin, monkeypatch):
    with GitHub(origin) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def checked_out(github, folder, branch, *options):
    github.repo.git("clone", "-q", *options, "-b", branch, github.repo.path.as_uri(), folder)
    github.repo.git("-C", folder, "remote", "set-url", "origin", f"{github.url}/acme/shop")
    return folder


def event_for(origin, name, commit, **payload):
    def at(revision):
        return revision if revision == NOTHING else origin.git("rev-parse", revision)

    if name == "pull_request":
        head, stale = {"sha": at(payload.get("head", "topic"))}, {"ref": "main", "sha": at("fork")}
        payload = {name: {"number": 7, "head": head, "base": stale}}
    elif name == "merge_group":
        ref = f"refs/heads/gh-readonly-queue/main/pr-7-{at('main')}"
        payload = {name: {"base_sha": at("main"), "head_ref": ref}}
    else:
        payload = {"ref": "refs/heads/main", **payload, "before": at(payload.get("before", "main"))}
    return Event(name, at(commit), payload | {"repository": {"default_branch": "main"}})


@pytest.mark.parametrize(
    ("name", "branch", "payload", "base", "config_from"),
    [
        ("pull_request", "merged", {}, "main", "main"),
        ("pull_request", "topic", {}, "fork", "main"),
        ("pull_request", "merged", {"head": "merged"}, "main", "main"),
        ("merge_group", "merged", {}, "main", "main"),
        ("push", "main", {"before": "main~3"}, "main~3", "main~3"),
        ("push", "main", {"before": "topic", "forced": True}, "fork", "topic"),
        ("push", "topic", {"before": NOTHING, "ref": "refs/heads/topic"}, "fork", "main"),
        ("push", "red", {"before": "topic", "ref": "refs/heads/red"}, "fork", "main"),
    ],
)
def test_the_base_is_found(github, tmp_path, monkeypatch, name, branch, payload, base, config_from):
    monkeypatch.chdir(checked_out(github, tmp_path, branch, "--depth=1"))
    found = find_base(event_for(github.repo, name, branch, **payload), Checkout(github.url, TOKEN))
    assert list(found) == github.repo.git("rev-parse", base, config_from).split()
    assert [github.repo.git("-C", tmp_path, "cat-file", "-t", id) for id in found] == ["commit"] * 2


def test_a_first_push_is_compared_with_nothing(github, tmp_path, monkeypatch):
    monkeypatch.chdir(checked_out(github, tmp_path, "main", "--depth=1"))
    event, checkout = event_for(github.repo, "push", "main", before=NOTHING), Checkout("", "")
    found = find_base(event, checkout)
    assert (checkout.git("ls-tree", found.base), found.config_from) == ("", event.commit)


def test_a_full_clone_stays_full_and_another_commit_is_refused(github, tmp_path, monkeypatch):
    monkeypatch.chdir(checked_out(github, tmp_path, "topic"))
    checkout = Checkout(github.url, TOKEN)
    find_base(event_for(github.repo, "pull_request", "merged"), checkout)
    assert checkout.git("rev-parse", "--is-shallow-repository") == "false"
    with pytest.raises(WaypostError, match="not the commit of this pull_request"):
        find_base(event_for(github.repo, "pull_request", "merged", head="red"), checkout)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (f"/waypost accept {ID}", 1),
        (f"It was a double.\r\n/waypost accept {ID}, {ID} as agreed\r\n/waypost accept {ID}", 3),
        (f"```\nlog\n```\n/waypost accept {ID}.", 1),
        (f"> /waypost accept {ID}", 0),
        (f"Do not write /waypost accept {ID}", 0),
        (f"The log says:\n````\n```\n/waypost accept {ID}\n````", 0),
        (f"<!--\n/waypost accept {ID}\n-->", 0),
        (f"/waypost accept {ID}$(x)", 0),
    ],
)
def test_only_what_a_comment_itself_says_counts(text, count):
    assert overrides.ids_in(text) == [ID] * count


def test_a_comment_whose_times_differ_counts_if_github_knows_of_no_edit(github):
    later = "2026-01-01T00:00:01Z"
    github.permissions = {"owner": "admin"}
    github.comments = [
        comment("owner", f"/waypost accept f-0{n}", updated_at=later, node_id=f"C{n}", graphql=node)
        for n, node in enumerate([{"lastEditedAt": None}, {"lastEditedAt": later}, None])
    ]
    event = event_for(github.repo, "pull_request", "merged")
    assert overrides.accepted_ids(event, TOKEN) == ["f-00"]


@pytest.mark.parametrize("name", ["pull_request", "merge_group", "push"])
def test_only_someone_who_may_merge_overrides(github, capsys, name):
    github.permissions = {"owner": "admin", "writer": "write", "member": "read", "bot": "write"}
    github.comments = [comment("member", "Thanks")] * 100 + [
        comment("owner", "/waypost accept f-01"),
        comment("writer", "/waypost accept f-02"),
        comment("member", "/waypost accept f-03"),
        comment("stranger", "/waypost accept f-04"),
        comment("owner", "/waypost accept f-05", updated_at="2026-01-02T00:00:00Z"),
        comment("bot", "/waypost accept f-06", user={"login": "bot", "type": "Bot"}),
        comment("owner", "/waypost accept f-07", performed_via_github_app={"slug": "agent"}),
        comment("gone", "/waypost accept f-08", user=None),
    ]
    event = event_for(github.repo, name, "merged")
    assert overrides.accepted_ids(event, TOKEN) == ["f-01", "f-02"]
    assert capsys.readouterr().out.count("does not count") == 6
    github.is_down = True
    assert overrides.accepted_ids(event, TOKEN) == []
    assert "::warning::No finding counts as accepted" in capsys.readouterr().out


def test_text_stays_text(capsys):
    workflow.annotate("error", "100%\r\n::error::x\ry", file="a,line=2::b\n", line=None)
    expected = "::error file=a%2Cline=2%3A%3Ab%0A::100%25%0A::error::x\ufffdy\n"
    assert capsys.readouterr().out == expected
    assert workflow.fenced("```\n# x") == "````text\n```\n# x\n````"
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.fixture
def job(github, tmp_path):
    def job(clone, name="pull_request", head="topic", **inputs):
        event = event_for(github.repo, "pull_request", "merged", head=head)
        (path := tmp_path / "event.json").write_text(json.dumps(event.payload))
        env = clean_environment(tmp_path) | github.variables | {"GH_TOKEN": TOKEN}
        env |= {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(path)}
        return run_action(clone, env | {"GITHUB_SHA": event.commit}, tmp_path, **inputs)

    return job


def test_a_finding_stops_the_job_until_it_is_accepted(github, job, tmp_path):
    ran, summary = job(checked_out(github, tmp_path / "head", "topic", "--depth=1"))
    [error] = workflow_commands(ran.out)
    assert ran.code == 1, ran
    assert error.startswith("::error title=Waypost,file=test_a%2Cb%3A%3Ac%25.py,line=8::Test `")
    seen = (tmp_path / "check-env").read_text()
    assert not re.search(f"{TOKEN}|GITHUB_OUTPUT|GITHUB_STEP_SUMMARY|GIT_CONFIG_VALUE", seen)

    github.permissions = {"owner": "admin"}
    github.comments = [comment("owner", re.search(r"(?m)^/waypost accept .*", summary)[0])]
    merged = checked_out(github, tmp_path / "merge", "merged", "--depth=1")
    ran, summary = job(merged, sarif="../out.sarif")
    assert (ran.code, "Accepted by a person" in summary) == (0, True), ran
    [run] = json.loads((tmp_path / "out.sarif").read_text())["runs"]
    assert [result["ruleId"] for result in run["results"] if result["suppressions"]] == [
        "testRemoved"
    ]


def test_a_change_neither_chooses_its_checks_nor_speaks_for_the_job(github, job, tmp_path):
    ran, summary = job(checked_out(github, tmp_path / "red", "red", "--depth=1"), head="red")
    assert (ran.code, "Forged" in ran.out, "cat said.txt" in summary) == (1, True, True), ran
    assert all(re.match(r"::\w+ title=Waypost", line) for line in workflow_commands(ran.out))
    assert not re.search(r"(?<!\\)<img|@everyone", summary)


def test_what_goes_wrong_fails_the_job(github, job, tmp_path):
    clone = checked_out(github, tmp_path / "clone", "merged", "--depth=1")

    def fails_with(words, **options):
        ran, summary = job(clone, **options)
        [error] = workflow_commands(ran.out)
        return (ran.code, words in error, words in summary) == (2, True, True)

    assert fails_with("not on pull_request_target", name="pull_request_target")
    assert fails_with("git fetch failed", token="expired")
    assert fails_with("There is no reviewer", reviewer="nobody")
    assert fails_with("Choose one reviewer", reviewer="none", **{"reviewer-command": "true"})
    header = (f"http.{github.url}/.extraheader", "AUTHORIZATION: basic x")
    github.repo.git("-C", clone, "config", *header)
    assert fails_with("persist-credentials: false")
