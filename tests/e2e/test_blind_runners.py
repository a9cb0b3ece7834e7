"""Blind tests under the real pytest, node:test and Go. Both agents are shell commands."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json
from dataclasses import dataclass

import pytest

from tests.e2e.test_proofs import tools_env
from tests.server.execution.conducted.stage import Stage
from tests.support.blind import both
from tests.support.shop import writes
from tests.support.verifying import IGNORED
from tests.support.world import QUICK_PYTEST, Repo

TESTS = {
    "Refund": ("stated", "refund(717171, 0)", -717171),  # the base has no such name
    "Nothing": ("existing", "total(765432, 0)", 765432),
    "Large": ("implied", "total(444400, 75)", 111100),
    "Skipped": ("implied", "total(535300, 10)", 481770),  # if `ready` gives 0
    "Missed": ("stated", "refund(919191, 0)", -919191),  # its command misspells its name
}
"""The kind of each, a call, and what that has to give."""
BASE = {"total": "a - b", "ready": "1"}
HALF = {"total": "a * (100 - b % 50) / 100", "ready": "0", "refund": "b - a"}


@dataclass(frozen=True)
class Project:
    """The formats of a project's functions, and of its tests."""

    check: str
    command: str
    source: str
    function: str
    file: str
    head: str
    name: str
    test: str
    skip: str
    others: dict
    package: str = ""

    def code(self, functions):
        return self.package + "".join(self.function % each for each in functions.items())

    def tests(self, *names):
        tests = "".join(
            self.test % (self.name % name, self.skip * (name == "Skipped"), *TESTS[name][1:])
            for name in names
        )
        used = ", ".join(name for name in sorted(HALF) if f"{name}(" in tests)
        return self.package + self.head.replace("@", used) + tests

    def author(self, *names):
        listed = [
            {
                "kind": TESTS[name][0],
                "file": self.file,
                "name": self.name % name,
                "command": self.command % (self.name % name.replace("Missed", "Mist")),
            }
            for name in names
        ]
        listing = writes("blind-tests.json", json.dumps({"tests": listed}))
        return f"{writes(self.file, self.tests(*names))}; {listing}"


PROJECTS = {
    "pytest": Project(
        check="python -m pytest -q",
        command="python -m pytest -q test_blind.py::%s",
        source="shop.py",
        function="def %s(a, b):\n    return %s\n",
        file="test_blind.py",
        head="from shop import @\n",
        name="test_%s",
        test="\n\ndef %s():\n%s    assert %s == %s\n",
        skip="    import pytest\n    if not ready(0, 0):\n        pytest.skip()\n",
        others={"test_shop.py": "def test_old():\n    pass\n"},
    ),
    "node": Project(
        check="node --test",
        command="node --test --test-name-pattern='%s' blind.test.mjs",
        source="shop.mjs",
        function="export const %s = (a, b) => %s;\n",
        file="blind.test.mjs",
        head="import assert from 'node:assert';\nimport test from 'node:test';\n"
        "import { @ } from './shop.mjs';\n",
        name="is blind to %s",
        test="\ntest('%s', (t) => {\n%s  assert.equal(%s, %s);\n});\n",
        skip="  if (!ready(0, 0)) return t.skip();\n",
        others={"shop.test.mjs": "import test from 'node:test';\ntest('old', () => {});\n"},
    ),
    "go": Project(
        check="go test ./...",
        command="go test -run '^%s$' .",
        source="shop.go",
        function="\nfunc %s(a, b int) int {\n\treturn %s\n}\n",
        file="blind_test.go",
        head='\nimport "testing"\n',
        name="TestBlind%s",
        test="\nfunc %s(t *testing.T) {\n%s\tif got := %s; got != %s {\n\t\tt.Error(got)\n\t}\n}\n",
        skip="\tif ready(0, 0) == 0 {\n\t\tt.Skip()\n\t}\n",
        others={
            "go.mod": "module example.invalid/shop\n\ngo 1.16\n",
            "shop_test.go": 'package shop\n\nimport "testing"\n\nfunc TestOld(t *testing.T) {}\n',
        },
        package="package shop\n",
    ),
}


@pytest.mark.parametrize("runner", PROJECTS)
def test_each_test_of_a_file_is_tried_shown_and_kept_by_itself(world, tools_env, tmp_path, runner):
    project = PROJECTS[runner]
    files = IGNORED | project.others | {project.source: project.code(BASE)}
    stage = Stage(world, Repo(tmp_path / "shop", files), tmp_path)
    stage.reconnect(tools_env | QUICK_PYTEST | {"PATH": f"{world.env['PATH']}:{tools_env['PATH']}"})
    agent = both(project.author(*TESTS), writes(project.source, project.code(HALF)))

    task = stage.run(agent, create={"checks": [project.check], "blindTests": True})

    review = stage.client.call("review/get", cwd=stage.repo)
    states = ["kept", "kept", "failed", "failed", "dropped"]
    assert [test["state"] for test in review["blindTests"]] == states, review
    assert review["blindTests"][-1]["reason"] == "Its command does not run it."
    assert (task["state"], task["proof"]["level"]) == ("complete", "proven")
    shown = [each["evidence"] for each in review["findings"] if each["rule"] == "blindTestFailed"]
    assert [shown_in(text) for text in shown] == [["Large"], ["Skipped"]]
    assert "333300" in shown[0]
    assert "is skipped" in shown[1]
    kept = stage.repo.git("show", f"{task['branch']}:{project.file}")
    assert kept == project.tests("Refund", "Nothing").strip()


def shown_in(text):
    return [name for name, (*_, value) in TESTS.items() if name in text or f"{abs(value)}" in text]
