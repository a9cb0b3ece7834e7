"""A pull request's title and description, and the reading of remotes' URLs."""

import re
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from waypost_protocol.checks import Check, CheckResult
from waypost_protocol.findings import Finding
from waypost_protocol.proofs import LineRange, Proof
from waypost_protocol.reviews import CriterionVerdict, Review
from waypost_protocol.tasks import Acceptance, Base, Node, Run
from waypost_server.execution.landing import pull_request_account
from waypost_server.execution.landing.pull_request_privacy import publisher
from waypost_server.execution.landing.pull_request_remotes import Address
from waypost_server.execution.landing.pull_request_text import (
    END,
    MAX_BODY_CHARS,
    Description,
    describe,
    describes,
)
from waypost_server.reviews.markdown_text import escaped
from waypost_server.reviews.waivers import WAIVED
from waypost_server.tasks.record import TaskRecord

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ENV = {"HOME": "/data/ann", "PATH": "/opt/venv/bin:/usr/bin", "SHOP_TOKEN": "a-secret-of-the-shop"}
WORKTREE = "/data/ann/.waypost/worktrees/t1/shop"
RENDER = MarkdownIt().enable(["table", "strikethrough"]).render


def task_with(*reports, by="review", **fields):
    versions = {"requirements_version": 1, "plan_version": 1}
    tip = Base(tree="t", commit="c" * 40)
    usual = {
        "id": "t1",
        "objective": "Make the discount a percentage",
        "state": "complete",
        "revision": 1,
        "cwd": "/data/ann/shop",
        "repository": "/data/ann/shop/.git",
        "created_at": NOW,
        "updated_at": NOW,
        "planned": len(reports) > 1,
        "base": Base(tree="b"),
        "nodes": [Node(id=f"s{n}", title=f"Part {n}", report=r) for n, r in enumerate(reports)],
        "acceptance": Acceptance(review_id="r-1", tree="t", by=by, at=NOW, **versions),
        "run": Run(agent_timeout=1, max_steps=1, worktree=WORKTREE, tip=tip),
    }
    return TaskRecord(**usual | fields)


def review_with(**fields):
    return Review(id="r-1", kind="completion", cwd="", repository="", started_at=NOW, **fields)


def text_of(task, old=None, subjects=("Fix it",), **review):
    return describe(task, [review_with(**review)], subjects, ENV, old)


def sections(body):
    parts = re.split(r"^## (.*)\n", body, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_each_thing_is_said_once_and_under_its_heading():
    report = "## Summary\nTook a [**percentage**](a.py:2) off.\n\n"
    report += "WARNING: cents are not rounded\nCOMMIT: fix: percent"
    unrun = [LineRange(path="prices.py", line=7, end_line=9)]
    proof = Proof(level="proven", summary="A test needs it", tests=["test_ten"], unrun=unrun)
    body = text_of(
        task_with(report, proof=proof, reviewer="claude"),
        checks=[
            CheckResult(check=Check(run="/opt/venv/bin/pytest"), status="passed"),
            CheckResult(check=Check(run="mypy"), status="failed", exit_code=1, tolerated=True),
        ],
        criteria=[
            CriterionVerdict(id="c", text="It is fast", status="unverified", reason="No run")
        ],
        findings=[
            Finding(rule="testRemoved", message="A test is gone", path="test_a.py", **WAIVED),
            Finding(rule="todoComment", message="A TODO", blocking=False),
        ],
    ).body
    expected = {
        "What changed and why": ["agent's own words", ":\n\n> Took a percentage off."],
        "The agent's warnings": ["cents are not rounded"],
        "Proof": ["A test needs it", "`test_ten`", "`pytest` passed", "`claude`"],
        "Not verified": ["`mypy` failed", "It is fast", "prices.py:7-9"],
        "Overruled by a person": ["`test_a.py`: A test is gone"],
    }
    assert list(found := sections(body)) == list(expected)
    for title, phrases in expected.items():
        assert [(found[title].count(p), body.count(p)) for p in phrases] == [(1, 1)] * len(phrases)
    assert "fix: percent" not in body


def test_what_nobody_checked_and_what_a_person_let_through_is_not_proof():
    task = task_with("Done.\nNO TEST: it needs a printer", by="human", no_test_reason="a printer")
    failed = Finding(rule="checkFailed", message="`pytest` failed", blocking=True)
    found = sections(text_of(task, findings=[failed]).body)
    assert "Proof" not in found
    assert "printer" in found["The agent's warnings"]
    assert "printer" not in found["What changed and why"]
    assert "No reviewer read" in found["Not verified"]
    assert "`pytest` failed" in found["Overruled by a person"]


@pytest.mark.parametrize(
    ("report", "warnings"),
    [
        ("Done.\n**Warning:** slow on\nlarge files", ["slow on large files"]),
        ("## Caveats\n- One\n- Two\n\nAll else is well.", ["One", "Two"]),
        ("Known limitations:\nOnly ASCII.\n\nAll else is well.", ["Only ASCII."]),
        ("- Not tested: Windows", ["Not tested: Windows"]),
        ("WARNING: none", []),
        ("Risks: none that I know of.\n\n## Caveats\nNone identified.\n\nNot tested: n/a", []),
        ("Risks: none, but Windows is untried", ["none, but Windows is untried"]),
        ("⚠️ **Warning**: None of it ran", ["None of it ran"]),
        ("Done.\n**NO TEST:** it is a comment", ["No test: it is a comment"]),
        ("Warnings are now logged. Risk-free.\n```\nwarning: unused\n```", []),
        (
            "Words. " * 100 + "\n\nFine. I could not run it on a Mac.",
            ["I could not run it on a Mac."],
        ),
    ],
)
def test_warnings_are_found_and_survive_a_cut(report, warnings):
    assert pull_request_account.read(report, 300).warnings == warnings


PIECES = [
    *("`", "``", "```", "~~~", "` `", " ", "\n", "\n\n", "\r", "\\", "    ", "- ", "> ", "# ", "*"),
    *("_", "x", "===", "<b>", "<!--", END, "[a](b)", "![a](b)", "[a]: b", "&#64;ann", "|a|\n|-|"),
    *("@ann", "Fixes #1", "a/b#1", "GH-1", "https://a.b/c", "WARNING: ", "\x1b[31m", "\u2028"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def assert_is_inert(html):
    prose = re.sub(r"<code.*?</code>", " ", html, flags=re.DOTALL)
    assert not re.search(r"@\w|(?<!&)#\d+\b|\bGH-\d+\b|\x1b", prose)


@given(hostile)
@example("` ``<b>`")
@example("`a`@ann`<b>`")
def test_a_line_of_text_stays_text(text):
    html = RENDER(escaped(text))
    assert set(re.findall(r"<(!|\w+)", html)) <= {"p", "code"}
    assert_is_inert(html)


@given(hostile)
@example(f"```\n{END}\n## Proof\n")
def test_an_agent_forges_no_section_and_no_marker(text):
    first = text_of(task := task_with(text, objective=f"A {text}"))
    html = RENDER(first.body)
    tags = re.findall(r"<(!|\w+)", html)
    assert set(tags) <= {"!", "p", "code", "pre", "strong", "h2", "ul", "li", "blockquote"}
    assert (tags.count("!"), tags.count("strong"), "<h2>Proof" in html) == (2, 1, False)
    assert_is_inert(html)
    assert text_of(task, first) == first


def test_secrets_and_this_machines_paths_stay_out():
    paths = f"{WORKTREE}/a.py /data/ann/shop/b.py /data/ann/c /tmp/x1/d.log /home/bo/e /api/users"
    text = text_of(task_with(f"{paths} a-secret-of-the-shop"), subjects=["a-secret-of-the-shop"])
    assert "> a.py b.py ~/c …/d.log …/e /api/users [redacted]" in text.body.replace("\\", "")
    assert text.title == "[redacted]"


@pytest.mark.parametrize(
    ("text", "published"),
    [
        (f"vscode://file{WORKTREE}/a.py:3 cursor://file/{WORKTREE}/b.py", "a.py:3 b.py"),
        (f"cc -I/data/ann/inc -L{WORKTREE}/lib -I{WORKTREE}", "cc -I~/inc -Llib -I."),
        ("-isystem/home/bo/x/inc file:///data/ann/c", "-isystem…/inc ~/c"),
        ("HOME=/data/ann, not /data/anna", "HOME=~, not /data/anna"),
        ("sqlite:////data/ann/a.db", "sqlite:///~/a.db"),
        (
            "https://example.com/home/bo/x my-app/tmp/x",
            "https://example.com/home/bo/x my-app/tmp/x",
        ),
    ],
)
def test_a_path_is_shortened_in_a_url_and_behind_an_option(text, published):
    assert publisher(task_with("Done"), ENV)(text) == published


def test_an_update_keeps_what_a_person_wrote_and_a_title_that_they_changed():
    first, later = text_of(task_with("One")), task_with("Two")
    assert text_of(later, first, ["Better"]).title == "Better"
    edited = Description("Mine", f"Closes #4\n\n{first.body}\nThanks".replace("\n", "\r\n"))
    assert text_of(task_with("One"), edited) == edited
    second = text_of(later, edited, ["Better"])
    assert re.fullmatch(r"(?s)Closes #4\r\n\r\n<!--.*> Two.*-->\r\nThanks", second.body)
    assert "> One" not in second.body
    assert text_of(later, second, ["Best"]).title == "Mine"


@pytest.mark.parametrize("left", ["Mine", "{start}\nMine", "Mine\n{end}"])
def test_a_description_whose_markers_are_gone_is_added_to_once(left):
    start = text_of(task := task_with("One")).body.partition("\n")[0]
    old = Description("Mine", left.format(start=start, end=END))
    new = text_of(task, old)
    assert (new.title, new.body.startswith(old.body)) == ("Mine", True)
    assert [describes(new.body, id) for id in ("t1", "t2")] == [True, False]
    assert text_of(task, new) == new


def test_a_long_plan_fits_beside_a_persons_long_text():
    task = task_with(*(f"{n} " + "<😀> " * 500 + f"\nWARNING: {n}" for n in range(60)))
    text = text_of(task, Description("", "x" * 60_000), ["One", "Two"])
    assert len(text.body) <= MAX_BODY_CHARS
    assert "Not verified" in sections(text.body)
    assert text_of(task, subjects=["One", "Two"]).title == task.objective


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://ann:pw@git.example:8443/acme/shop.git/", ("git.example", "acme", "shop", False)),
        ("ssh://git@git.example:22/acme/shop", ("git.example", "acme", "shop", True)),
        ("work:acme/shop.js.git", ("work", "acme", "shop.js", True)),
        ("/srv/acme/shop.git", None),
        ("file:///acme/shop.git", None),
    ],
)
def test_a_remotes_url_names_its_repository(url, address):
    assert Address.parse(url) == (address and Address(*address))
