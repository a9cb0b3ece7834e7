import os

import pytest

from waypost_protocol.errors import Refusal
from waypost_server.workspace.commit_hooks import HookObjected


@pytest.fixture
def commit(project, make_worktree, tmp_path):
    async def commit(hooks):
        base = project.commit({"a": "1", ".gitignore": "_\n"})
        project.git("config", "core.hooksPath", hooks)
        worktree = await make_worktree(tmp_path / "work", "fix", base)
        return await worktree.commit(await worktree.snapshots.take(), base, "Step", os.environ)

    return commit


@pytest.mark.parametrize(
    "hook",
    [
        "#!/no/such/shell",
        "#!/bin/sh\nno-such-linter || exit 1",
        "#!/bin/sh\necho '`pre-commit` not found.  Did you forget to activate it?'; exit 1",
    ],
)
async def test_a_hook_that_cannot_start_is_no_objection(project, commit, hook):
    project.write({"hooks/pre-commit": hook}, 0o755)
    with pytest.raises(Refusal, match="pre-commit hook cannot run"):
        await commit("hooks")


async def test_a_tracked_hook_finds_the_ignored_script_that_husky_8_gives_it(project, commit):
    hook = '#!/bin/sh\n. "$(dirname "$0")/_/husky.sh"\ngit status > /dev/null; echo $WHY; exit 1'
    project.write({".husky/commit-msg": hook, ".husky/_/husky.sh": "WHY=untyped"}, 0o755)
    with pytest.raises(HookObjected) as raised:
        await commit(".husky")
    assert (raised.value.hook, raised.value.output) == ("commit-msg", "untyped\n")
