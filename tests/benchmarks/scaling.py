"""What ten times the plan, or ten times the diff, costs.

    python -m tests.benchmarks.scaling [plan] [diff]

A plan is created from a file, shown by `task/get`, and one node is started and sent for review.
A diff is reviewed by `review/verify` with the check `true`. One file in five is a test.
"""

import sys
from functools import partial

from tests.benchmarks.measuring import fresh_world, medians, seconds, show, versus
from tests.support.world import Repo

NODES, FILES = 1000, 10_000
SOURCE = """
def total_{n}(order):
    subtotal = sum(item.price * item.count for item in order.items)
    if order.customer.is_member:
        return subtotal - {discount}
    return subtotal
"""
TEST = """
from shop.p{folder}.m{n} import total_{n}


def test_total(order):
    assert total_{n}(order) == {n}
"""
ADDED_TEST = """

def test_member(member_order):
    assert total_{n}(member_order) < {n}
"""


def changed_repository(path, count):
    """Every file differs from the last commit."""

    def files(test, discount):
        for n in range(count):
            name, text = (f"shop/p{n // 50}/m{n}", SOURCE) if n % 5 else (f"tests/test_{n}", test)
            yield f"{name}.py", text.format(n=n + (not n % 5), folder=n // 50, discount=discount)

    repo = Repo(path)
    repo.git("config", "gc.auto", "0")
    repo.commit(dict(files(TEST, "order.voucher")))
    repo.write(dict(files(TEST + ADDED_TEST, "subtotal * order.rate")))
    return repo


def review(client, repo, check="true"):
    started = client.call("review/verify", cwd=repo, checks=[check], fresh=True)
    ended = client.call("review/wait", reviewId=started["id"], waitMs=3_600_000)
    assert ended.get("verdict"), ended
    return ended


def diff(client, folder):
    repos = [changed_repository(folder / f"r{n}", n) for n in (FILES, FILES // 10)]
    assert [review(client, repo)["changeCount"] for repo in repos] == [FILES, FILES // 10]
    large, small = medians(3, *(partial(seconds, review, client, repo) for repo in repos))
    show(f"{FILES:,} files / a tenth", versus(large, small), large / small, at_most=12)


def plan_file(folder, count):
    """Each step waits for two earlier ones, and has a check and a scope of its own."""
    steps = (
        f'[[steps]]\nid = "s{n}"\ntitle = "Move table {n}"\nscope = ["tables/t{n}.sql"]\n'
        f'check = "true {n}"\ndepends_on = {sorted({f"s{n - 1}", f"s{n // 2}"}) if n else []}\n'
        for n in range(count)
    )
    (path := folder / f"plan{count}.toml").write_text("\n".join(steps))
    return path


def first_step(client, repo, plan):
    task = client.call("task/create", cwd=repo, objective="Migrate", checks=["true"], planFile=plan)
    which = {"taskId": task["id"]}
    client.call("task/wait", which)
    client.call("task/startNode", which, nodeId="s0")
    repo.write({"tables/t0.sql": task["id"]})
    client.call("task/submitNode", which, nodeId="s0")
    assert client.call("task/wait", which)["nodes"][0]["state"] == "passed"
    client.call("task/cancel", which)


def plan(client, folder):
    repo = Repo(folder / "planned", {"README": ""})
    files = [plan_file(folder, count) for count in (NODES, NODES // 10)]
    large, small = medians(7, *(partial(seconds, first_step, client, repo, f) for f in files))
    show(f"{NODES:,} nodes / a tenth", versus(large, small), large / small, at_most=12)


def main():
    parts = {part.__name__: part for part in (plan, diff)}
    with fresh_world() as (world, folder):
        for name in sys.argv[1:] or parts:
            parts[name](world.connect(), folder)


if __name__ == "__main__":
    main()
