"""`waypost verify`: a review with no task, from a shell, from CI or from one of git's hooks."""

from dataclasses import dataclass, replace
from pathlib import Path

from waypost_protocol.base import Role
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.review import VerifyParams
from waypost_protocol.reviews import Review
from waypost_server.config import toml_files
from waypost_server.config.loader import FILE_NAME, ConfigLoader, parse_project_file
from waypost_server.reviews.check_runner import CHECKING
from waypost_server.reviews.pending_merge import automatic_merge
from waypost_server.reviews.scheduler import Reviews
from waypost_server.reviews.spec import verify_spec
from waypost_server.tasks.environments import Env
from waypost_server.tasks.lifecycle import awaits_commit
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.review_options import ReviewerCommand, review_options
from waypost_server.tasks.workdir import Workdir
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
        if role != "human" and params.accept:
            raise Refusal("forbidden", "Only a person can accept a finding. Ask them.")
        repository = await Repository.find(Path(params.cwd))
        if CHECKING in env and Path(env[CHECKING]).resolve() == repository.root:
            raise Refusal("setup", "A check runs `waypost verify`, which would wait for itself.")
        if "GIT_INDEX_FILE" in env:
            if accepted := await self._review_being_committed(repository):
                return accepted
            await _require_staged(repository, env["GIT_INDEX_FILE"])
        if (role == "agent" and params.model_fields_set - OPEN_TO_AGENTS) or (
            role != "human" and params.config_from
        ):
            raise Refusal(
                "forbidden", "An agent verifies with the project's own checks and reviewer."
            )
        if params.config_from:
            config = await self.projects.config_at(repository, params.config_from)
        else:
            config = await self.projects.config(repository)
        options = replace(review_options(params, config, env), accept=frozenset(params.accept))
        workdir = await self.workdirs.checkout(repository, env, config.link, config.setup)
        base = await _base_tree(workdir, params.base)
        if params.config_from:
            await _require_valid_config(workdir, base)
        if command := options.reviewer_command:
            placed = await _placed(command, params, repository, base)
            options = replace(options, reviewer_command=placed)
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


async def _base_tree(workdir: Workdir, revision: str) -> str:
    repository = workdir.snapshots.repository
    if revision == "HEAD" and not await repository.head():
        return await workdir.snapshots.empty()
    merged = await automatic_merge(workdir) if revision == "HEAD" else None
    return merged or await repository.tree_of(await repository.resolve(revision))


async def _placed(
    command: ReviewerCommand, params: VerifyParams, repository: Repository, base: str
) -> ReviewerCommand:
    """Has a reviewer command take its files from where the configuration came, or the base."""
    if params.config_from:
        tree = await repository.tree_of(await repository.resolve(params.config_from))
        return replace(command, base=tree, lends=False)
    return replace(command, base=base, trusts_untracked=bool(params.reviewer_command))


async def _require_valid_config(workdir: Workdir, base: str) -> None:
    """Refuses a change that breaks the configuration. Once merged, it would stop its own repair."""
    if not (file := workdir.root / FILE_NAME).exists():
        return
    try:
        parse_project_file(toml_files.read(file, "invalidConfig"), Path(FILE_NAME))
    except Refusal as error:
        changes = await workdir.snapshots.changes(base, await workdir.snapshot())
        if any(change.path == FILE_NAME for change in changes):
            message = f"This change leaves the configuration invalid. {error.message}"
            raise Refusal("invalidConfig", message) from None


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
