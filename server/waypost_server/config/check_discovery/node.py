"""Finds Node packages and workspaces, and the scripts that check them."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from waypost_server.config.check_discovery import scripts
from waypost_server.config.check_discovery.folders import Folder, members, strings, table
from waypost_server.config.check_discovery.packages import Candidate, Package
from waypost_server.runners.recognition import Purpose
from waypost_server.shell import commands


class _Manager(NamedTuple):
    name: str
    locks: tuple[str, ...]
    install_locked: str
    install_unlocked: str
    launcher: str


_MANAGERS = (
    _Manager(
        "pnpm",
        ("pnpm-lock.yaml",),
        "install --frozen-lockfile",
        "install --no-lockfile",
        "pnpm exec",
    ),
    _Manager("yarn", ("yarn.lock",), "install --frozen-lockfile", "install", "yarn run"),
    _Manager("bun", ("bun.lock", "bun.lockb"), "install --frozen-lockfile", "install", "bun run"),
    _Manager(
        "npm",
        ("package-lock.json", "npm-shrinkwrap.json"),
        "ci",
        "install --no-package-lock",
        "npx --no-install",
    ),
)
# Of each of these lists, the first script that is fit to be a check is proposed.
_TYPE_SCRIPTS = "typecheck type-check check-types check:types lint:types types tsc"
_LINT_SCRIPTS = "lint lint:check lint:ci check:lint eslint"
_TEST_SCRIPTS = "test test:ci test:run test:unit test-unit test:coverage test-coverage"
_SCRIPTS: tuple[tuple[Purpose, str], ...] = (
    ("lint", _TYPE_SCRIPTS),
    ("lint", _LINT_SCRIPTS),
    ("test", _TEST_SCRIPTS),
)
# Tool: its dependency, its configuration file, and its command where no script runs it.
_LINTERS = {
    "tsc": ("typescript", r"tsconfig\.json", "tsc --noEmit"),
    "eslint": ("eslint", r"eslint\.config\.\w+|\.eslintrc(?:\.\w+)?", "eslint ."),
    "biome": ("@biomejs/biome", r"biome\.jsonc?", "biome lint ."),
    "oxlint": ("oxlint", r"\.oxlintrc\.json", "oxlint"),
}
_READ_ONLY_BY_DEFAULT = {
    *_LINTERS,
    "stylelint",
    "standard",
    "xo",
    "jest",
    "vitest",
    "mocha",
    "node",
}
_MANIFEST = r"package\.json"
_TEST_FILE = r"(?:(?:.*/)?(?:tests?|__tests__)/.*|.*\.(?:test|spec))\.[cm]?[jt]sx?"
_BUILD_OUTPUT = re.compile(r"""(?<![\w@-])(?<!\w/)(dist|build|lib|out)/""")


def find(root: Folder) -> Iterator[Package]:
    taken: set[Folder] = set()
    packages = root.packages(_MANIFEST)
    workspaces = root.packages(r"pnpm-workspace\.yaml")
    for folder in sorted({*packages, *workspaces}, key=lambda folder: folder.path.split("/")):
        if folder in taken:
            continue
        inner = _in_dependency_order(members(folder, _MANIFEST, _workspace_globs(folder)))
        taken.update(inner)
        manager = _manager(folder)
        checked = [member for member in inner if member in packages]
        found = list(_builds(manager, folder, inner, checked))
        for purpose, names in _SCRIPTS:
            # A workspace's own script stands for those of its members.
            own = _script(manager, folder, purpose, names)
            theirs = (_script(manager, member, purpose, names) for member in checked)
            found += [own] if own else filter(None, theirs)
        called = {call.words[0] for each in found for call in scripts.calls(each.folder, each.run)}
        guesses = _linters_without_script(manager, folder, checked)
        found += [guess for guess in guesses if guess.tool not in called]
        yield Package("node", folder, found, _setup(manager, folder, inner))


def _manager(folder: Folder) -> _Manager:
    named = str(folder.json("package.json").get("packageManager")).partition("@")[0]
    named = "pnpm" if folder.has("pnpm-workspace.yaml") else named
    return max(
        _MANAGERS,
        key=lambda each: (each.name == named, folder.has(*each.locks), each.name == "npm"),
    )


def _setup(manager: _Manager, folder: Folder, inner: list[Folder]) -> str | None:
    if not folder.has(*manager.locks):
        needed = inner or _dependencies(folder)
        return f"{manager.name} {manager.install_unlocked}" if needed else None
    if "\n__metadata:" in folder.read("yarn.lock") and manager.name == "yarn":
        return "yarn install --immutable"
    return f"{manager.name} {manager.install_locked}"


def _workspace_globs(folder: Folder) -> list[str]:
    text = re.sub(r"#.*", "", folder.read("pnpm-workspace.yaml"))
    if listed := re.search(r"(?m)^packages:(.*(?:\n(?:[ \t-].*)?)*)", text):
        return [
            item.strip(" \t[]'\"").removeprefix("- ").strip(" '\"")
            for item in re.split("[\n,]", listed[1])
        ]
    workspaces = folder.json("package.json").get("workspaces")
    return strings(table(workspaces).get("packages", workspaces))


def _dependencies(folder: Folder) -> set[str]:
    manifest = folder.json("package.json")
    kinds = ("dependencies", "devDependencies", "peerDependencies")
    return {name for kind in kinds for name in table(manifest, kind)}


def _name(folder: Folder) -> str:
    return str(folder.json("package.json").get("name"))


def _in_dependency_order(folders: list[Folder]) -> list[Folder]:
    """Returns the packages, each after those that it depends on. A cycle is cut anywhere."""
    names = {folder: _name(folder) for folder in folders}
    waiting = {folder: _dependencies(folder) - {names[folder]} for folder in folders}
    ordered = []
    while waiting:
        unbuilt = {names[folder] for folder in waiting}
        ordered.append(min(waiting, key=lambda folder: len(waiting[folder] & unbuilt)))
        del waiting[ordered[-1]]
    return ordered


def _script(manager: _Manager, folder: Folder, purpose: Purpose, names: str) -> Candidate | None:
    """Returns the first fit script, or else the command of one without its `--fix` or `--watch`."""
    known = scripts.package_scripts(folder)
    texts = {name: known[name].lines[0].text for name in names.split() if name in known}
    for name, text in texts.items():
        short = name == "test" and manager.name != "bun"
        run = f"{manager.name} test" if short else f"{manager.name} run {name}"
        placeholder = all(call.words[0] in ("echo", "exit") for call in scripts.calls(folder, text))
        if not placeholder and scripts.is_fit(folder, run):
            return Candidate(purpose, folder, run)
    for text in texts.values():
        tool, bare = text.partition(" ")[0], scripts.UNFIT_OPTIONS.sub("", text)
        single = len(commands.parse(text).commands) == 1
        if single and tool in _READ_ONLY_BY_DEFAULT and scripts.is_fit(folder, bare):
            run = bare if tool == "node" else f"{manager.launcher} {bare}"
            return Candidate(purpose, folder, run, tool)
    return None


def _builds(
    manager: _Manager, folder: Folder, inner: list[Folder], checked: list[Folder]
) -> Iterator[Candidate]:
    """Yields the builds whose output the other checks need, in the order in which they must run."""
    used = {name for each in (folder, *checked) for name in _dependencies(each)}
    needed = [
        member
        for member in inner
        if (member in checked or _name(member) in used) and _needs_build(member)
    ]
    own = _script(manager, folder, "build", "build")
    if own and (needed or _needs_build(folder)):
        yield own
    else:
        yield from filter(None, (_script(manager, member, "build", "build") for member in needed))


def _needs_build(folder: Folder) -> bool:
    """Whether the package's entry points or its tests name a folder that no clone has."""
    manifest = folder.json("package.json")
    entries = strings([manifest.get(key) for key in ("main", "module", "types", "exports", "bin")])
    named = {
        posixpath.normpath(entry).split("/")[0] for entry in entries if "/" in entry.lstrip("./")
    }
    tests = folder.read(*folder.matching(_TEST_FILE))
    named.update(re.findall(r"""["'](?:\.\./)+(dist|build|out)\b""", tests))
    named.update(_BUILD_OUTPUT.findall(str(table(manifest, "scripts").get("test"))))
    return any("*" not in name and not folder.at(name).files for name in named)


def _linters_without_script(
    manager: _Manager, folder: Folder, checked: list[Folder]
) -> Iterator[Candidate]:
    """Yields the linters that are installed and configured, but have no script of their kind."""
    for tool, (dependency, configuration, command) in _LINTERS.items():
        names = _TYPE_SCRIPTS if tool == "tsc" else _LINT_SCRIPTS
        if any(_script(manager, each, "lint", names) for each in (folder, *checked)):
            continue
        if dependency not in _dependencies(folder) or not folder.matching(configuration):
            continue
        # A tsconfig.json may only be a base for others, or need a framework's own compiler.
        if tool == "tsc" and (checked or _needs_more_than_tsc(folder)):
            build = _script(manager, folder, "build", "build")
            if build and any(c.words[0].endswith("tsc") for c in scripts.calls(folder, build.run)):
                yield build
        else:
            yield Candidate("lint", folder, f"{manager.launcher} {command}", tool)


def _needs_more_than_tsc(folder: Folder) -> bool:
    frameworks = {"vue", "svelte", "astro", "nuxt", "next"} & _dependencies(folder)
    return bool(frameworks) or '"references"' in folder.read("tsconfig.json")
