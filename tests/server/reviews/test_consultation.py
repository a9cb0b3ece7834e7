from tests.support.provider import Answer, Status
from tests.support.shop import CHECK, OBJECTIVE, WRONG


def test_a_vague_idea_becomes_a_task_only_when_confirmed(world, client, shop, model):
    model.script = [Answer({"notes": "Here.", "objective": OBJECTIVE, "checklist": ["0 to 100"]})]
    exchange = world.cli(
        "ask", "discounts are odd", "--reviewer", "scripted", "--json", cwd=shop
    ).json
    assert client.call("task/list", cwd=shop)["tasks"] == []
    tasks = [world.cli("ask", "--apply", exchange["id"], "--json").json for _ in range(2)]
    assert tasks[0] == tasks[1]
    assert [criterion["text"] for criterion in tasks[0]["criteria"]] == [OBJECTIVE, "0 to 100"]


def test_it_reads_the_evidence_remembers_and_disturbs_nothing(world, client, shop, model):
    task = client.call(
        "task/create", cwd=shop, objective=OBJECTIVE, checks=[CHECK], reviewer="scripted"
    )
    shop.write({"prices.py": WRONG})
    client.call("task/submitNode", taskId=task["id"])
    before = client.call("task/wait", taskId=task["id"])
    model.script = [Answer({"notes": "It never divides."}), Answer({"notes": "Yes."})]
    assert world.cli("ask", "Why did it fail?", cwd=shop).out == "It never divides.\n"
    world.cli("ask", "Really?", cwd=shop)
    assert "1 of 2 tests" in model.requests[0].text
    assert "User: Why did it fail?\nYou: It never divides." in model.requests[1].text
    assert client.call("task/get", taskId=task["id"])["nodes"] == before["nodes"]
    assert world.cli("ask", cwd=shop).out.splitlines()[::2] == ["> Why did it fail?", "> Really?"]


def test_a_proposal_for_requirements_that_have_moved_is_refused(world, client, shop, model):
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE, reviewer="scripted")
    model.script = [Answer({"notes": "So.", "objective": text}) for text in ("One", "Two")]
    first, second = (world.cli("ask", "Change it", "--json", cwd=shop).json["id"] for _ in range(2))
    assert client.call("consult/apply", exchangeId=first)["objective"] == "One"
    assert world.cli("ask", "--apply", second).code == 2
    assert client.call("task/get", taskId=task["id"])["objective"] == "One"


def test_no_model_and_a_failing_model_are_plain_errors(world, shop, model):
    assert "--reviewer" in world.cli("ask", "Hello", cwd=shop).err
    model.script = [Status(401)]
    ran = world.cli("ask", "Hello", "--reviewer", "scripted", cwd=shop)
    assert (ran.code, "401" in ran.err) == (3, True)
