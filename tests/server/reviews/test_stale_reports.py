"""A report says at its top when the tree that it is about is no longer there."""

from tests.support.shop import RIGHT, writes

STALE = "> **Out of date.** "


def test_a_report_says_when_its_branch_has_changed_or_gone_but_not_once_it_has_landed(
    world, client, shop
):
    options = ["--check", "true", "--agent-command", writes("prices.py", RIGHT), "--json"]
    task = world.cli("run", "Fix it", *options, cwd=shop).json
    branch, tip = task["branch"], task["run"]["tip"]["commit"]

    def top():
        ids = ({"taskId": task["id"]}, {"reviewId": task["acceptance"]["reviewId"]})
        lines = [client.call("review/report", id)["markdown"].partition("\n")[0] for id in ids]
        (line,) = {line if line.startswith(STALE) else "" for line in lines}
        return line

    shop.git("switch", "-q", branch)
    shop.git("commit", "-q", "--amend", "-m", "Other words for the same tree")
    assert top() == ""
    shop.commit({"notes.md": "Mine"})
    assert shop.git("rev-parse", "--short=7", "HEAD") in top()
    shop.git("switch", "-q", "main")
    shop.git("branch", "-qD", branch)
    assert "the branch is gone" in top()

    shop.git("branch", branch, tip)
    assert world.cli("land", cwd=shop).code == 0
    shop.git("update-ref", "-d", f"refs/heads/{branch}")
    assert top() == ""


def test_a_report_of_verify_names_what_was_edited_since_but_not_what_its_check_wrote(world, shop):
    shop.write({"prices.py": RIGHT})
    assert world.cli("verify", "--check", "date +%N > out.log", cwd=shop).code == 0
    assert STALE not in world.cli("report", cwd=shop).out
    shop.write({"notes.md": "Mine"})
    top = world.cli("report", cwd=shop).out.partition("\n")[0]
    assert top.startswith(STALE)
    assert top.endswith(": `notes.md` has changed since.")


def test_waypost_s_own_output_is_no_change(world, shop):
    shop.write({"prices.py": RIGHT})
    for _ in range(2):
        ran = world.cli("verify", "--check", "true", "--sarif", "out.sarif", "--json", cwd=shop)
        assert [change["path"] for change in ran.json["changes"]] == ["prices.py"]
    shop.write({"review.json": ran.out, "review.md": ""})
    shop.write({"review.md": (report := world.cli("report", cwd=shop).out)})
    assert STALE not in report + world.cli("report", cwd=shop).out
    shop.write({"__init__.py": ""})
    assert STALE in world.cli("report", cwd=shop).out
