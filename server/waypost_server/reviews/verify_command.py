"""`waypost verify`: a review with no task, from a shell, from CI or from one of git's hooks."""

from dataclasses import dataclass, replace
from pathlib import Path

from waypost_protocol.base import Role
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.review import VerifyParams
from waypost_protocol.reviews import Review
from waypost_server.config.loader import ConfigLoader
from waypost_server.reviews.check_runner import CHECKING
from waypost_server.reviews.scheduler import Reviews
from waypost_server.reviews.spec import verify_spec
from waypost_server.tasks.environments import Env
from waypost_server.tasks.lifecycle import awaits_commit
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.review_options import review_options
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.repository import Repository

OPEN_TO_AGENTS = {"cwd", "base", "objective", "fresh"}


@dataclass(frozen=True)
class Verification:
    projects: ConfigLoader
    tasks: Tasks
    workdirs: Workdirs
    reviews: Reviews

    async def start(self, params: VerifyParams, role: Role, env: Env) -> Review:
        repository = await Repository.find(Path(params.cwd))
        if CHECKING in env and Path(env[CHECKING]).resolve() == repository.root:
            raise Refusal("setup", "A check runs `waypost verify`, which would wait for itself.")
        if "GIT_INDEX_FILE" in env:
            if accepted := await self._review_being_committed(repository):
                return accepted
            await _require_staged(repository, env["GIT_INDEX_FILE"])
        if role == "agent" and params.model_fields_set - OPEN_TO_AGENTS:
            raise Refusal(
                "forbidden", "An agent verifies with the project's own checks and reviewer."
            )
        config = await self.projects.config(repository)
        options = review_options(params, config, env)
        workdir = await self.workdirs.checkout(repository, env, config.link, config.setup)
        if params.base == "HEAD" and not await repository.head():
            base = await workdir.snapshots.empty()
        else:
            base = await repository.tree_of(await repository.resolve(params.base))
        checks = config.checks if params.checks is None else params.checks
        spec = verify_spec(base, checks, options, params.objective, params.fresh)
        if "GIT_INDEX_FILE" in env and (index := repository.root / env["GIT_INDEX_FILE"]).exists():
            spec = replace(spec, staged=await workdir.snapshots.staged(index))
        return await self.reviews.verify(workdir, spec)

    async def _review_being_committed(self, repository: Repository) -> Review | None:
        """Returns the review that accepted the work, if Waypost's own commit set off the hook."""
        for task in self.tasks.unfinished():
            if awaits_commit(task) and self.workdirs.path(task).resolve() == repository.root:
                marks = (task.acceptance, *(node.acceptance for node in task.nodes))
                for mark in (mark for mark in marks if mark and mark.tree == task.accepted_tree):
                    async with self.reviews.waivers.lock(task.id):
                        return await self.reviews.get(mark.review_id)
        return None


async def _require_staged(repository: Repository, index: str) -> None:
    """Refuses a partly staged file, since in a hook the files on disk stand for the commit."""
    git = repository.git.using(GIT_INDEX_FILE=repository.root / index)
    staged, unstaged = [
        set(await git.records("diff", *which, "--name-only", "--no-ext-diff", "-z"))
        for which in (["--cached"], [])
    ]
    if partly := sorted(map(escape_path, staged & unstaged)):
        raise Refusal(
            "invalidState",
            f"What is staged of {listed(partly)} is not what is on disk, where checks run. "
            "Stage the rest, or set it aside with `git stash --keep-index`.",
        )
