"""A clean copy is a repository like the checkout."""

import pytest

from waypost_server.workspace.git import Git
from waypost_server.workspace.scratch_copies import clean_copy


@pytest.mark.parametrize(("option", "branch"), [("-bmine", "mine"), ("--detach", "")])
async def test_a_clean_copy_is_on_the_same_branch_or_on_none(
    project, store, tmp_path, option, branch
):
    project.commit({"a.py": "A = 1"})
    project.git("branch", "waypost/an-earlier-run")
    project.git("checkout", option)
    project.write({"a.py": "A = 2"})
    async with clean_copy(store, await store.take(), tmp_path / "scratch") as (copy, _):
        git = Git.at(copy)
        assert await git.text("branch", "--show-current") == branch
        assert await git.text("show", "HEAD:a.py", "HEAD^:a.py") == "A = 2A = 1"
