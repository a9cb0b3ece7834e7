"""A git checkout, and the questions that can be asked of it without changing anything."""

from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace.git import Git, GitError, escape_path, unescape_path
from waypost_server.workspace.untracked_files import list_untracked


@dataclass(frozen=True)
class Repository:
    root: Path
    """The top of this checkout."""
    common: Path
    """The git folder that all worktrees share, and so the repository's identity."""
    main: Path
    """The top of the main checkout; of this one if the repository has none."""

    @classmethod
    async def find(cls, cwd: Path) -> "Repository":
        try:
            root = Path(await Git(cwd).text("rev-parse", "--show-toplevel")).resolve()
        except GitError as error:
            raise Refusal("setup", _explain_git_error(escape_path(cwd), str(error))) from error
        common = (root / await Git(root).text("rev-parse", "--git-common-dir")).resolve()
        if (root / ".git").is_dir():
            return cls(root, common, root)
        # A submodule's git folder is kept elsewhere and names its checkout; a bare one has none.
        home = common.parent if common.name == ".git" else common
        main = await Git.at(home).text("rev-parse", "--show-toplevel", ok=(0, 128))
        return cls(root, common, Path(main).resolve() if main else root)

    @property
    def git(self) -> Git:
        return Git.at(self.root)

    async def head(self) -> str | None:
        """Returns the commit at HEAD, or None before the first commit."""
        return await self._lookup("HEAD", "commit")

    async def branch(self) -> str | None:
        """Returns the current branch, or None when HEAD is detached."""
        ref = await self.git.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
        return escape_path(ref.strip().removeprefix(b"refs/heads/")) or None

    async def resolve(self, rev: str) -> str:
        return await self._require(rev, "commit")

    async def tree_of(self, commit: str) -> str:
        return await self._require(commit, "tree")

    async def is_ancestor(self, a: str, b: str) -> bool:
        """Whether `a` is `b` or one of its ancestors."""
        older, newer = await self.resolve(a), await self.resolve(b)
        return not await self.git.run("rev-list", "--max-count=1", older, f"^{newer}", "--")

    async def is_dirty(self) -> bool:
        changed = await self.git.run("status", "--porcelain", "--untracked-files=no", limit=0)
        return bool(changed or await list_untracked(self.root))

    async def stash(self) -> dict[str, str]:
        """Returns the subject of each entry by its commit, newest first."""
        if not any((self.common / name).exists() for name in ("logs/refs/stash", "reftable")):
            return {}
        listing = await self.git.run("stash", "list", "--format=%H %gs")
        return dict(
            line.partition(" ")[::2] for line in listing.decode(errors="replace").splitlines()
        )

    async def _require(self, rev: str, kind: str) -> str:
        if found := await self._lookup(rev, kind):
            return found
        raise Refusal("notFound", f"There is no commit {rev!r} in {escape_path(self.root)}.")

    async def _lookup(self, rev: str, kind: str) -> str | None:
        if rev.startswith(("-", "^")) or "\0" in rev:
            return None
        # In two steps, because a suffix would become part of a search such as ":/message".
        verify = ("rev-parse", "--verify", "--quiet")
        found = await self.git.run(*verify, unescape_path(rev), ok=(0, 1, 128))
        name = found.decode(errors="replace")
        if len(name.split()) != 1:
            return None
        return await self.git.text(*verify, f"{name.strip()}^{{{kind}}}", ok=(0, 1)) or None


def _explain_git_error(folder: str, message: str) -> str:
    if "dubious ownership" in message or "unsafe repository" in message:
        return f"Git does not trust {folder}, which belongs to another user.\n{message}"
    if "must be run in a work tree" in message or "bare repository" in message:
        return f"{folder} is a bare repository or a git folder. Run Waypost in a checkout."
    if "not a git repository" in message:
        return f"{folder} is not in a git repository. Run `git init` there first."
    return f"Git cannot read {folder}: {message}"
