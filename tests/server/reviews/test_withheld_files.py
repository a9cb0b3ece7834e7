"""What is withheld from the reviewer is withheld from every other model too."""

from tests.support.provider import Answer


def test_the_planner_and_a_consultation_see_no_credentials_file(world, client, shop, model):
    plan = {"steps": [{"id": "a", "title": "Do a"}]}
    task = client.call("task/create", cwd=shop, objective="x", plan=plan, reviewer="scripted")
    shop.write({".netrc": "machine a login b hunter2\n", "app.py": "VISIBLE = 1\n"})
    model.script = [Answer({"steps": [{"id": "a"}]}), Answer({"notes": "So."})]
    for command in (["replan", task["id"], "--preview"], ["ask", "Why?"]):
        ran = world.cli(*command, cwd=shop)
        assert ran.code == 0, ran
    seen = [("VISIBLE" in r.text, ".netrc" in r.text, "hunter2" in r.text) for r in model.requests]
    assert seen == [(True, True, False)] * 2


def test_a_command_that_plans_gets_a_copy_without_them(world, shop, tmp_path):
    shop.commit({".env": "DSN=hunter2\n"})
    plan = """echo '{"steps": [{"id": "a", "title": "Do a"}]}'"""
    agent = f'[ "$WAYPOST_NODE" != waypost.plan ] || {{ ls -A > {tmp_path}/seen; {plan}; }}'
    world.cli("run", "x", "--planned", "--check", "true", "--agent-command", agent, cwd=shop)
    assert {"prices.py", ".env"} & {*(tmp_path / "seen").read_text().split()} == {"prices.py"}
