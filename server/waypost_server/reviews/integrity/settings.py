"""Reads the settings of linters, type checkers and coverage tools, in any of their formats."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from waypost_server.reviews.integrity.parsed_file import parse_file
from waypost_server.reviews.integrity.syntax import Node

Keys = tuple[str, ...]

_TOOL = re.compile(
    r"ruff|flake8|pycodestyle|pylint|mypy|pyright|eslint|oxlint|biome|golangci|staticcheck|clippy"
    r"|checkstyle|jacoco|\b(?:[tj]sconfig|tsc|vet|nyc|c8|lints)(?:rc)?\b|cov(?:erage|\b)",
    re.IGNORECASE,
)
_SAME_TOOL = {"tsconfig": "tsc", "jsconfig": "tsc", "lints": "clippy", "pycodestyle": "flake8"} | (
    dict.fromkeys(("cov", "nyc", "nycrc", "c8", "c8rc", "jacoco"), "coverage")
)
_OWN_FILE = re.compile(
    r"\.?(?:ruff|clippy|mypy|staticcheck)\.(?:toml|ini|conf)|\.flake8|\.?pylintrc(?:\.toml)?"
    r"|\.coveragerc(?:\.toml)?|pyrightconfig\.json|biome\.jsonc?|[tj]sconfig[\w.-]*\.json"
    r"|\.(?:eslint|oxlint|nyc|c8)rc[\w.]*|(?:eslint|nyc)\.config\.\w+|\.eslintignore|\.golangci\.\w+"
)
_SHARED_FILE = re.compile(
    r"pyproject\.toml|setup\.cfg|tox\.ini|\.?pytest\.(?:ini|toml)|package\.json|Cargo\.toml"
    r"|(?:jest|vitest|vite)\.config[\w.]*|config\.toml"
)
_SCRIPT = re.compile(
    r"(?i)\w*makefile|justfile|Taskfile\.ya?ml|noxfile\.py|.*\.(?:mk|sh|bash)|[\w-]+"
)
_BUILD_FILE = re.compile(r"pom\.xml|build\.gradle(?:\.kts)?")
_BUILD_SETTING = re.compile(
    r"<(minimum|failOn\w+|failsOnError|haltOnFailure|maxAllowedViolations|\w+\.skip)>([^<]*)<"
    r"|\b(?:is)?(minimum|maxWarnings|maxErrors|[fF]ailOnViolation|[iI]gnoreFailures)"
    r"\s*=\s*\"?([\w.]+)|(-Werror)()"
)
_OPTION = re.compile(r"""(?<![\w-])(--?[A-Za-z][\w-]*)(?:[= ]+(?!-)("[^"]*"|'[^']*'|[^\s"']+))?""")
_SHORT_OPTIONS = {"-A": "allow", "-D": "deny", "-W": "warn", "-d": "disable", "-E": "enable"}
_COMMAND_KEYS = {"scripts", "addopts", "commands", "rustflags", "alias"}
_RUNS_NO_TOOL = re.compile(r"install\b|echo|^\S+:|^[\s@]*rm\s")
_TAKES_NO_VALUE = re.compile(r"--(?:strict|exit-zero|quiet|no-|check-|warn-|disallow-|ignore-miss)")


class Setting(NamedTuple):
    tool: str
    keys: Keys
    """From the outermost table to the setting's own name. A list gives one setting per entry."""
    value: str
    scope: tuple[str, ...] = ()
    """The files or modules to which an override is limited."""


def holds_settings(path: str) -> bool:
    name = PurePosixPath(path).name
    return any(kind.fullmatch(name) for kind in (_OWN_FILE, _SHARED_FILE, _SCRIPT, _BUILD_FILE))


def tool_of_file(path: str) -> str:
    """Returns the tool that has the file to itself, if one does."""
    name = PurePosixPath(path).name
    return _tool_in(name) if _OWN_FILE.fullmatch(name) else ""


def read_settings(path: str, text: str) -> set[Setting]:
    """Returns the settings in a file. Raises ValueError if it is malformed."""
    name, own = PurePosixPath(path).name, tool_of_file(path)
    if _BUILD_FILE.fullmatch(name):
        found = ([part for part in match if part] for match in _BUILD_SETTING.findall(text))
        return {Setting("java", (key,), "".join(value).strip() or "true") for key, *value in found}
    if not own and not _SHARED_FILE.fullmatch(name):
        return set(_in_commands(text))
    settings = set()
    for keys, value, scope in _flattened(_parsed(name, text), (), ()):
        if not keys:
            continue
        if not own and not _COMMAND_KEYS.isdisjoint(keys):
            settings |= set(_in_commands(value, is_options="scripts" not in keys))
        elif tool := own or _tool_of_table(" ".join(keys[:3])):
            settings.add(Setting(tool, keys, value, scope))
    return settings


def _tool_of_table(name: str) -> str:
    is_a_package = re.search(r"(?i)dependenc|^(?:project|overrides)\b", name)
    return "" if is_a_package else _tool_in(name)


def _tool_in(text: str) -> str:
    found = _TOOL.search(text)
    return _SAME_TOOL.get(found[0].lower(), found[0].lower()) if found else ""


def _in_commands(text: str, *, is_options: bool = False) -> Iterator[Setting]:
    """Yields each tool that a script runs, with its options and paths."""
    text = re.sub(r"(?m)(?:^|(?<=\s))#.*", "", text.replace("\\\n", " "))
    # `tool || true`, and `-tool` in a recipe, are the option that some tools have for that.
    text = re.sub(r"\|\|\s*(?:true\b|:|exit 0\b)", " --exit-zero ", text)
    text = re.sub(r"(?m)^\t@?-(.*)", r"\t\1 --exit-zero", text)
    text = re.sub(r"(?<![\w-])(-[ADW])(?=[a-z]+(?![\w.=-]))(?!error)", r"\1 ", text)
    for command in re.split(r"\n|&&|\|\||[;|]", re.sub(r"""["'], *["']""", " ", text)):
        found = _TOOL.search(command)
        is_variable = re.match(r"\s*(?:export )?\w+ *[:?+]?=", command)
        if not (found or is_variable or is_options) or _RUNS_NO_TOOL.search(command):
            continue
        tool = _tool_in(command) or "any"
        if found and not is_variable:
            yield Setting(tool, ("runs",), "true")
        if is_variable and (number := re.fullmatch(r"\W*(\w+) *[:?]?= *([\d.]+)\s*", command)):
            yield Setting(tool, (number[1],), number[2])
        arguments = command[found.end() :] if found and tool != "coverage" else command
        for option, value in _OPTION.findall(arguments):
            takes_none = _TAKES_NO_VALUE.match(option) and value not in ("true", "false")
            if (
                tool == "coverage"
                and "pytest" in command + "pytest" * is_options
                and "cov" not in option
            ):
                continue
            key = _SHORT_OPTIONS.get(option, option.lstrip("-"))
            for entry in ["true"] if takes_none or not value else _entries(value.strip("\"'")):
                yield Setting(tool, (key,), entry)
        if found and tool != "coverage" and not is_variable:
            bare = _OPTION.sub(
                lambda m: m[2] or "" if _TAKES_NO_VALUE.match(m[1]) else "", arguments
            )
            paths = set(re.findall(r"(?<!\S)[\w.*][\w./*-]*", bare)) - {"check", "run", "lint"}
            yield from (Setting(tool, ("paths",), path) for path in paths)


def _parsed(name: str, text: str) -> object:
    if name.endswith((".toml", ".conf")):
        return tomllib.loads(text)
    if name.endswith("ignore"):
        return {"ignore": [line for line in text.split("\n") if line.strip()[:1] not in "#!"]}
    if name.endswith((".yml", ".yaml")):
        return _yaml(text)
    is_json = name.endswith((".json", ".jsonc")) or text.lstrip().startswith("{")
    if is_json or re.search(r"\.[cm]?[jt]s$", name):
        file = parse_file("settings.ts", (f"({text}\n)" if is_json else text).encode())
        if text.strip() and (file is None or file.has_syntax_error):
            raise ValueError(name)
        return _javascript(file.root) if file else {}
    return _ini(text)


def _ini(text: str) -> object:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(str(error)) from error
    sections = []
    for name in parser.sections():
        table: dict[str, object] = {
            key: value if key in _COMMAND_KEYS else _entries(value)
            for key, value in parser.items(name)
        }
        if name.startswith("mypy-"):
            name, table["module"] = "mypy", _entries(name.removeprefix("mypy-"))
        sections.append({name: table})
    return sections


def _entries(value: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[,\n]", value) if entry.strip()]


def _yaml(text: str) -> object:
    """Reads the plain mappings and lists that linters' files are made of."""
    found: list[object] = []
    open_keys: list[tuple[int, str]] = []
    for line in re.sub(r"(?m)(?:^|(?<=\s))#.*", "", text).split("\n"):
        if not (
            parts := re.fullmatch(r"""(\s*(?:- )?)(?:["']?([\w@/.-]+)["']?:(?: |$))?(.*)""", line)
        ):
            continue
        indent, key, rest = len(parts[1]), parts[2], parts[3].strip()
        if key or rest:
            open_keys = [each for each in open_keys if each[0] < indent]
            open_keys += [(indent, key)] if key else []
            value: object = [entry.strip("\"'") for entry in _entries(rest.strip("[]"))]
            for _, outer in reversed(open_keys):
                value = {outer: value}
            found.append(value)
    return found


def _javascript(node: Node) -> object:
    """Returns the objects and lists in some code, wherever they stand."""
    if node.kind in ("string", "number", "const"):
        return node.text
    if node.kind == "member" and not any(node.walk("list")):
        return {"extends": node.dotted_name} if "config" in node.dotted_name else []
    if node.kind == "call" and node.last_name == "globalIgnores":
        return {"ignores": [_javascript(kid) for kid in node.arguments]}
    pairs = {kid.kids[0].text: _javascript(kid.body) for kid in node.kids if kid.kind == "pair"}
    others = [_javascript(kid) for kid in node.kids if kid.kind not in ("pair", "import")]
    return [pairs, *others] if pairs else others


def _flattened(
    value: object, keys: Keys, scope: tuple[str, ...]
) -> Iterator[tuple[Keys, str, tuple[str, ...]]]:
    if isinstance(value, dict):
        is_override = (
            "overrides" in keys or "rules" in value or ("module" in value and "mypy" in keys)
        )
        limits = [key for key in ("files", "module", "include", "includes") if key in value]
        limits = limits if is_override else []
        scope = (
            tuple(each for key in limits for _, each, _ in _flattened(value[key], (), ())) or scope
        )
        for key, inner in value.items():
            if key not in limits:
                yield from _flattened(inner, (*keys, key), scope)
    elif isinstance(value, list) and keys[-1:] == ("rustflags",):
        yield keys, " ".join(map(str, value)), scope
    elif isinstance(value, list):
        for inner in value:
            yield from _flattened(inner, keys, scope)
    else:
        text = str(value)
        yield keys, text.lower() if text in ("True", "False") else text, scope
