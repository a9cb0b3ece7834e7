"""Proofs with the real Go, Jest, Mocha and Vitest."""

import os
from pathlib import Path

import pytest

from tests.support.proving import DELIVERIES, GO, javascript, unrun_lines

TOOLS = Path(__file__).parents[2] / ".tools"
EXPECT = "expect(%s).toBe(%s)"


def by_script(command, header, equal, suffix="js"):
    manifest = {"package.json": f'{{"scripts": {{"test": "{command}"}}}}'}
    return javascript("npm test", header, equal, suffix, manifest)


PROJECTS = {
    "go": GO,
    "jest": by_script("jest", "const shop = require('../shop');", EXPECT),
    "mocha": by_script(
        "mocha",
        "const assert = require('assert'), shop = require('../shop');",
        "assert.equal(%s, %s)",
    ),
    "vitest": by_script("vitest run --globals", "import * as shop from '../shop';", EXPECT, "ts"),
}


@pytest.fixture(scope="module")
def tools_env(go_cache):
    folders = (TOOLS / "go/bin", TOOLS / "runners/node_modules/.bin", os.environ["PATH"])
    return {
        "PATH": os.pathsep.join(map(str, folders)),
        "GOCACHE": str(go_cache),
        "CGO_ENABLED": "0",
    }


@pytest.mark.parametrize("delivery", ["feature", "weak test"])
@pytest.mark.parametrize("project", PROJECTS)
def test_only_a_test_of_the_result_proves_a_feature(world, tools_env, tmp_path, project, delivery):
    # A level that is required has more time, so that a busy machine cannot change it.
    with world.connect(env=tools_env) as client:
        review = PROJECTS[project].deliver(client, tmp_path, delivery, require="exercised")
    assert review["proof"]["level"] == DELIVERIES[delivery][2], review["proof"]
    assert len(unrun_lines(review)) == 1
