import shutil

from tests.e2e.agent_clis import TOOLS
from tests.support.examples import EXAMPLES, assert_supervised


def test_the_node_harness(own_world, shop):
    modules = TOOLS / "jsonrpc/node_modules"
    assert (modules / "vscode-jsonrpc").exists(), "Run tests/e2e/install.sh jsonrpc first."
    harness = [shutil.which("node"), EXAMPLES / "harness.cjs"]
    assert_supervised(harness, own_world, shop, {"NODE_PATH": str(modules)})
