from markdown_it import MarkdownIt

from tests.support.shop import CHECK, RIGHT, writes

HOSTILE = "<img src=x> [link](http://a.b) ``` *stress* `code` @someone\n# Heading\n```\n<b>"


def test_a_report_tells_what_was_accepted_by_whom_and_what_stayed_unverified(world, shop):
    options = ["--check", CHECK, "--agent-command", writes("prices.py", RIGHT), "--json"]
    task = world.cli("run", "Fix it", *options, cwd=shop).json
    report = world.cli("report", cwd=shop).out
    for words in (
        task["run"]["tip"]["commit"][:12],
        "Accepted on its checks alone",
        "**unverified**",
        "2 tests",
        "cost unknown",
    ):
        assert words in report
    assert world.cli("report", task["id"], "--json").json["task"] == task


def test_text_stays_text_and_secrets_stay_out(world, client, shop):
    key = "known-as-a-key-only-later"
    env = {"SHOP_TOKEN": key}
    checks = [f"true '{HOSTILE}'"]
    task = client.call(
        "task/create", cwd=shop, objective=f"{HOSTILE} {key}", checks=checks, checklist=[HOSTILE]
    )
    shop.write({"<i>.py": "def f():\n    raise NotImplementedError\n"})
    client.call("task/submitNode", taskId=task["id"])
    client.call("task/wait", taskId=task["id"])
    html = MarkdownIt().render(world.cli("report", task["id"], env=env).out)
    assert not [tag for tag in ("<img", "<a ", "<h1", "<b>", "<i>", "<em>", key) if tag in html]
    assert key not in world.cli("report", task["id"], "--json", env=env).out
