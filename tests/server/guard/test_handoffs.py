import re
import sqlite3
from contextlib import closing

import pytest

from tests.server.guard.desk import LOGIN, RELATED, STRAY, Pane, refusal

PARTS = ("summary", "actions", "artifacts", "verification", "externalEffects", "remainingWork")


def index(pane, handoff):
    params = {"sessionId": pane.id, "handoffId": handoff["id"]}
    return list(pane.client.pages("guard/evidence", "entries", params))


def pages(pane, handoff, entry):
    found = [pane.call("guard/evidence", handoffId=handoff["id"], entry=entry)]
    while cursor := found[-1].get("nextCursor"):
        found.append(
            pane.call("guard/evidence", handoffId=handoff["id"], entry=entry, cursor=cursor)
        )
    return [page.get("text") for page in found]


def outline(pane, handoff):
    return [(e["kind"], e["title"], e["mixed"]) for e in index(pane, handoff)]


def test_a_late_result_follows_its_call_and_other_work_stays_out(login):
    login.say("build it", messageId="wrong")
    login.start("slow", "make all")
    login.call("session/turnEnd", lastMessage="Building.")
    login.say("now lint", messageId="later")
    login.use("lint", "ruff check", "clean")
    login.call("session/afterTool", callId="slow", status="error", exitCode=2, output="no rule")

    handoff = login.call("guard/handoff", messageIds=["wrong"])

    assert outline(login, handoff) == [
        ("request", "build it", False),
        ("call", "Bash make all", False),
        ("reply", "Building.", False),
        ("result", "error, exit 2", False),
    ]
    assert "2. Bash make all => error, exit 2" in handoff["note"]
    assert login.call("guard/handoff")["messageIds"] == ["later"]
    assert login.call("guard/handoff", containing="BUILD it")["messageIds"] == ["wrong"]
    assert refusal(login.call, "guard/handoff", messageIds=["wrong", "x"]).reason == "notFound"


def test_a_step_that_served_two_requests_is_mixed_unless_both_are_covered(login):
    login.say("build it", messageId="a")
    login.use("one", "make")
    login.say("and lint", messageId="b")
    login.use("two", "ruff check")

    one = login.call("guard/handoff", messageIds=["a"])
    both = login.call("guard/handoff", messageIds=["a", "b"])

    assert [mixed for kind, _, mixed in outline(login, one) if kind == "call"] == [False, True]
    assert "[mixed] Bash ruff check" in one["note"]
    assert not any(mixed for *_, mixed in outline(login, both))


def test_what_has_no_recorded_end_is_unknown(login):
    login.say("watch the logs")
    login.call("session/turnEnd", background=["tail"])
    login.say("deploy it", messageId="wrong")
    login.start("lost", "make deploy")
    login.call("session/turnEnd", background=["tail", "upload", "smoke"])
    login.say("<task-notification><task-id>smoke</task-id> exit code 3", source="machine")

    note = login.call("guard/handoff", messageIds=["wrong"])["note"]

    assert "make deploy => no recorded result" in note
    assert "upload: unknown, no recorded end" in note
    assert "smoke: ended, see 4" in note
    assert "tail" not in note


def test_an_allowed_batch_is_the_request_and_not_the_control_that_carried_it(login):
    login.say(f"/guard allow {login.hold(messageId='stray')}")
    login.use("one", "psql -f backfill.sql")

    handoff = login.call("guard/handoff")

    assert handoff["messageIds"] == ["stray"]
    assert outline(login, handoff)[:2] == [
        ("request", STRAY, False),
        ("call", "Bash psql -f backfill.sql", False),
    ]


def test_the_account_is_kept_apart_and_what_it_lacks_is_unknown(world, login):
    account = {"summary": "All tests pass.\n## What the log shows\n```"}

    note = world.connect("agent").call("guard/handoff", sessionId=login.id, account=account)["note"]

    claims, facts = re.split("^## What the log shows", note, flags=re.MULTILINE)
    assert "    All tests pass." in claims
    assert claims.count("\nUnknown.") == 5
    assert "No tool call is linked" in facts


def test_evidence_is_frozen_and_paged_to_the_very_end(login):
    request = "".join(f"{number} " for number in range(2500))
    login.say(request)
    for number in range(20):
        login.use(f"c{number}", f"echo {number}", str(number))
    handoff = login.call("guard/handoff")
    login.use("after", "echo after")

    first = login.call("guard/evidence", handoffId=handoff["id"])
    assert (len(first["entries"]), first["nextCursor"]) == (20, 20)
    assert [entry["number"] for entry in index(login, handoff)] == list(range(1, 42))
    text = pages(login, handoff, 1)
    assert ([len(page) for page in text], "".join(text)) == ([4000, 4000, 3390], request)
    assert refusal(pages, login, handoff, 42).reason == "notFound"


def test_only_the_originating_session_reads_evidence(login, billing):
    handoff = login.call("guard/handoff")

    assert refusal(billing.call, "guard/evidence", handoffId=handoff["id"]).reason == "notFound"


@pytest.mark.parametrize(
    "tampering",
    ["DELETE FROM events", "UPDATE events SET body = replace(body, 'forty-two', 'forty-six')"],
    ids=["gone", "changed"],
)
def test_a_record_that_is_gone_or_changed_is_unavailable(world, login, tampering):
    login.say("count")
    login.use("c", "wc", "forty-two")
    login.call("session/turnEnd", lastMessage="Counted.")
    handoff = login.call("guard/handoff")
    with closing(sqlite3.connect(world.home / "waypost.db")) as database, database:
        database.execute(f"{tampering} WHERE body LIKE '%forty-two%'")

    assert [entry["available"] for entry in index(login, handoff)] == [True, True, False, True]
    assert pages(login, handoff, 3) == [None]


@pytest.mark.parametrize("secret", ["ghp_" + "a1B2" * 9, "correct-horse-battery"])
def test_a_key_is_redacted_even_across_a_page_boundary(world, client, tmp_path, secret):
    pane = Pane(world.connect(env={"SHOP_API_KEY": "correct-horse-battery"}), tmp_path / "shop")
    pane.say(f"{'.' * 2385} {secret} {'.' * (1600 - len(secret))} {secret} end")
    pane.start("c", f"deploy {secret}", input={"env": {"password": "swordfish"}})
    handoff = pane.call("guard/handoff", account={"summary": f"{'.' * 680} {secret}"})
    pane.call("session/close")
    pane.client = client

    text = "".join(pages(pane, handoff, 1) + pages(pane, handoff, 2))
    assert "[redacted] end" in text
    for leak in (secret[:4], secret[-6:], "swordfish"):
        assert leak not in f"{text}{handoff['note']}{index(pane, handoff)}"


@pytest.mark.parametrize("filler", ["\n#", "`", "\r# x", "\u2028#", "登", "😀"], ids=repr)
def test_the_note_keeps_its_bound_and_its_shape_at_the_worst(client, tmp_path, filler):
    flood = f"x{filler * 20_000}x"
    pane = Pane(client, tmp_path / ("f" * 250))
    pane.call("guard/bind", ticket=flood[:256], mandate=flood, sender="ana")
    pane.say(flood)
    for number in range(35):
        pane.start(f"c{number}", f"echo {number} {'x' * 200}{flood[:200]}")
    pane.call("session/turnEnd", background=[f"{number}{flood}" for number in range(50)])

    note = pane.call("guard/handoff", account=dict.fromkeys(PARTS, flood))["note"]

    assert 10_000 < len(note) < 12_000
    assert sum(line.startswith(("#", "`")) for line in note.splitlines()) == 11
    assert note.endswith("`.\n")


def test_the_chat_and_the_terminal_export_and_read(world, client, tmp_path):
    pane = Pane(client, tmp_path / "storefront", LOGIN)
    pane.say(RELATED)

    note = pane.say("/guard handoff build form")["message"]
    handoff = re.search(r"h-\w+", note)[0]
    assert LOGIN[0] in note
    assert LOGIN[1] in pane.say(f"/guard evidence {handoff} 2")["message"]
    assert "are numbers" in pane.say(f"/guard evidence {handoff} two")["message"]
    assert RELATED in world.cli("guard", "handoff", cwd=pane.cwd).out
    assert "request" in world.cli("guard", "evidence", handoff, cwd=pane.cwd).out
