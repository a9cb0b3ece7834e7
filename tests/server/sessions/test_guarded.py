"""Where the gate meets the conversation guard."""

from tests.support.harness import Harness

PLAN = {"steps": [{"title": "Fix the price"}]}


def test_in_a_shared_channel_only_the_bound_sender_approves(worker):
    worker.start(planned=True)
    worker.as_agent("submitPlan", plan=PLAN)
    worker.stop()
    binding = {"ticket": "T-1", "mandate": "Fix prices", "sender": "ann", "discussion": "d"}
    worker.client.call("guard/bind", sessionId=worker.id, **binding)
    for text in ("approve", "/task approve"):
        worker.say(text, sender="bob", discussion="d")
    assert worker.task["state"] == "awaitingApproval"
    worker.say("/task approve", sender="ann", discussion="d")
    assert worker.task["state"] == "active"


def test_a_held_message_denies_tools_first_if_that_is_asked_for(own_world, shop, tmp_path):
    own_world.configure("guard_denies_tools = true")
    home = {"sessionId": "billing", "cwd": tmp_path}
    topic = "Move the billing ledger in services/billing/ledger.go and invoices_v2 to CockroachDB"
    own_world.connect().call("session/prompt", home, text=topic)
    agent = Harness(own_world, shop.path)
    agent.start()
    agent.say("Make the discount in prices.py a percentage, so that test_ten_percent passes")
    agent.stop("Should discounted round the price?")
    held = agent.say(
        "Migrate the billing ledger in services/billing/ledger.go from MySQL to CockroachDB, "
        "backfill the invoices_v2 table, and rotate the Stripe webhook secrets in Terraform"
    )
    assert held["decision"] == "hold"
    assert agent.rule("waypost approve") == agent.child().rule("ls") == "heldBatch"
    assert "CockroachDB" in agent.say(f"/guard allow {held['batch']['token']}")["context"]
    assert agent.rule("ls") is None
    brief = agent.send("open")["context"]
    assert "CockroachDB" in brief
    assert held["batch"]["token"] not in brief
