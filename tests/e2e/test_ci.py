"""The Action under actionlint, SARIF against its schema, and the hook under the real pre-commit."""

import json
import re
import subprocess

import jsonschema
import yaml

from tests.support import manual
from tests.support.github_actions import ACTION
from tests.support.manual import ROOT
from tests.support.shop import CHECK, FILES, RIGHT, TESTS
from tests.support.world import Ran, Repo
from waypost import sarif

TOOLS = ROOT / ".tools/ci"
WORKFLOW, HOOK_CONFIG = (text for _, text in manual.blocks("docs/ci.md", "yaml"))
GREEN = FILES | {"prices.py": RIGHT}
FEWER = TESTS.partition("\n\ndef test_ten")[0]


def run(world, repo, *command):
    env = world.env | {"PATH": f"{world.env['PATH']}:{TOOLS}/bin"}
    return Ran(subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True))


def test_the_action_and_its_workflow_pass_actionlint(world, tmp_path):
    workflow = WORKFLOW.replace("OWNER/waypost@COMMIT", "./")
    inputs = "        with: {sarif: waypost.sarif, reviewer: none}\n"
    # actionlint does not look into an action's steps, so they also stand as a workflow's.
    declared = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": declared}}, "jobs": {"steps": job}}
    repo = Repo(tmp_path)
    repo.write(
        {
            "action.yml": (ROOT / "action.yml").read_text(),
            ".github/workflows/waypost.yml": workflow + inputs,
            ".github/workflows/steps.yml": yaml.safe_dump(steps),
        }
    )
    assert (linted := run(world, repo, "actionlint")).code == 0, linted
    repo.write({".github/workflows/waypost.yml": workflow + inputs.replace("sarif:", "serif:")})
    assert 'input "serif" is not defined' in run(world, repo, "actionlint").out


def test_sarif_validates_against_its_schema(world, tmp_path):
    schema = json.loads((TOOLS / "sarif-2.1.0-rtm.5.json").read_text())
    repo = Repo(tmp_path / "repo", GREEN | {"test_café [1].py": TESTS})
    repo.write({"test_café [1].py": FEWER, "prices.py": f"# TODO: a\n{RIGHT}# TODO: b\n"})
    options = ["--check", "false", "--json", "--sarif", tmp_path / "out.sarif"]
    review = world.cli("verify", *options, cwd=repo).json
    [id] = [finding["id"] for finding in review["findings"] if "id" in finding]
    world.cli("verify", *options, "--accept", id, cwd=repo)

    log = json.loads((tmp_path / "out.sarif").read_text())

    for each in (log, sarif.log_of(review), sarif.log_of(review | {"state": "fault"})):
        jsonschema.validate(each, schema, format_checker=jsonschema.FormatChecker())
    places = [
        (result["ruleId"], at["artifactLocation"]["uri"], at["region"]["startLine"])
        for result in log["runs"][0]["results"]
        for at in (result["locations"][0]["physicalLocation"],)
    ]
    assert places == [
        ("checkFailed", "prices.py", 1),
        ("testRemoved", "test_caf%C3%A9%20%5B1%5D.py", 8),
        ("todoComment", "prices.py", 1),
        ("todoComment", "prices.py", 4),
    ]


def test_pre_commit_runs_the_hook(world, tmp_path):
    definition = ".pre-commit-hooks.yaml"
    hooks = Repo(tmp_path / "waypost", {definition: (ROOT / definition).read_text()})
    config = re.sub(r"https://\S+", str(hooks.path), HOOK_CONFIG)
    config = config.replace("COMMIT", hooks.git("rev-parse", "HEAD"))
    files = {".pre-commit-config.yaml": config, ".waypost.toml": f"checks = ['{CHECK}']\n"}
    repo = Repo(tmp_path / "shop", GREEN | files)
    assert world.cli("trust", cwd=repo).code == 0
    assert run(world, repo, TOOLS / "pre-commit/bin/pre-commit", "install").code == 0
    repo.write({"test_prices.py": FEWER})

    stopped = run(world, repo, "git", "commit", "-am", "Drop a test")

    assert (stopped.code, "`test_ten_percent` is gone" in stopped.text) == (1, True), stopped
    assert (
        world.cli("verify", "--accept", re.search(r"f-\w{40}", stopped.text)[0], cwd=repo).code == 0
    )
    assert run(world, repo, "git", "commit", "-am", "Drop a test").code == 0
