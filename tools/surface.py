"""Lists the public surface as statements, so that two versions can be compared line by line.

Most statements offer something, and may never go. Those with "needs" ask something of a caller, and
may never come to anything that is already there.
"""

import inspect
import json
import re
from functools import partial
from pathlib import Path
from typing import get_args

import typer.main

import waypost
from tools import schema
from waypost.cli.app import app
from waypost.mcp_tools import TOOLS
from waypost_protocol.errors import Reason
from waypost_protocol.event_kinds import AREAS
from waypost_server.config.keys import ProjectKeys, UserKeys

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/compatibility/surface.txt"
BOUNDS = re.compile(r"(?:max|min)(?:Length|Items|imum)|exclusive\w+|pattern")


def present():
    parts = (_protocol, _commands, _keys, _client, _agent_tools, _extension, _variables)
    return {statement for part in parts for statement in part()}


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


def breaks(old, new):
    """Returns the changes that would stop a program that was written against `old`."""
    owners = {statement.partition(": ")[0] for statement in old}
    gone = (f"gone: {s}" for s in old - new if ": needs " not in s)
    asked = (f"new: {s}" for s in new - old if ": needs " in s and s.partition(": ")[0] in owners)
    return sorted([*gone, *asked])


def record():
    """Returns the text to record. After a break it is the old one, so that the test fails."""
    old, new = recorded(), present()
    return "".join(f"{line}\n" for line in sorted(old if breaks(old, new) else new))


def _protocol():
    document = schema.openrpc()
    methods, types = document["methods"], document["components"]["schemas"]
    given, taken = [], []
    for method in methods:
        name, params = f"method {method['name']}", method["params"]
        shape = {
            "properties": {param["name"]: param["schema"] for param in params},
            "required": [param["name"] for param in params if param["required"]],
        }
        to_daemon = method.get("x-sender") != "daemon"
        (given if to_daemon else taken).append(shape)
        yield from _fields(name, shape, to_daemon)
        yield from (f"{name}: open to {role}" for role in method.get("x-roles", ()))
        if "result" in method:
            taken.append(method["result"]["schema"])
            yield from (f"{name}: gives {kind}" for kind in _kinds(taken[-1]))
    for side, roots in (("input", given), ("output", taken)):
        for name, shape in schema.reachable(roots, types).items():
            yield from _fields(f"{side} {name}", shape, side == "input")
    yield from (f"reason {reason}: exists" for reason in get_args(Reason))
    yield from (f"event {area}/{name}: exists" for area, names in AREAS.items() for name in names)


def _fields(owner, shape, is_input):
    yield f"{owner}: exists"
    for name in shape.get("required", ()):
        yield f"{owner}: {'needs' if is_input else 'always has'} {name}"
    for name, field in shape.get("properties", {}).items():
        yield from (f"{owner}.{name}: may be {kind}" for kind in _kinds(field))
        if is_input:
            yield from (f"{owner}.{name}: needs {bound}" for bound in _bounds(field))
            if field.get("default") is not None:
                yield f"{owner}.{name}: is {json.dumps(field['default'])} if absent"


def _bounds(shape):
    yield from (f"{key} {value}" for key, value in shape.items() if BOUNDS.fullmatch(key))
    for form in shape.get("anyOf", ()):
        yield from _bounds(form)
    if "items" in shape:
        yield from (f"items of {bound}" for bound in _bounds(shape["items"]))


def _kinds(shape):
    if "$ref" in shape:
        return [shape["$ref"].rpartition("/")[2]]
    if forms := shape.get("anyOf") or shape.get("oneOf"):
        return [kind for form in forms for kind in _kinds(form) if kind != "null"]
    if "enum" in shape or "const" in shape:
        return [json.dumps(value) for value in shape.get("enum") or [shape["const"]]]
    if isinstance(inner := shape.get("items") or shape.get("additionalProperties"), dict):
        return [f"{shape['type']} of {kind}" for kind in _kinds(inner)]
    return [shape.get("type", "any")]


def _commands(name="command waypost", command=None):
    command = command or typer.main.get_command(app)
    yield f"{name}: exists"
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    for param in command.params:
        if param in arguments:
            words, form = [f"argument {arguments.index(param) + 1}"], ""
        else:
            words, form = [*param.opts, *param.secondary_opts], "" if param.is_flag else " VALUE"
        yield from (f"{name}: takes {word}{form}" for word in words)
        if param.multiple or param.nargs == -1:
            yield f"{name}: takes {words[0]} many times"
        if param.required:
            yield f"{name}: needs {words[0]}"
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", child)


def _keys():
    for file, model in ((".waypost.toml", ProjectKeys), ("config.toml", UserKeys)):
        shape = model.model_json_schema(by_alias=False)
        yield from _fields(f"key {file}", shape, is_input=True)
        for name, table in shape.get("$defs", {}).items():
            yield from _fields(f"table {name}", table, is_input=True)


def _client():
    for name in waypost.__all__:
        value = getattr(waypost, name)
        yield f"python waypost.{name}: exists"
        if inspect.isfunction(value) or value is waypost.WaypostError:
            yield from _parameters(f"python waypost.{name}", value)
    for name, method in inspect.getmembers(waypost.Client, inspect.isfunction):
        if not name.startswith("_") or name in ("__enter__", "__exit__"):
            yield f"python waypost.Client.{name}: exists"
            yield from _parameters(f"python waypost.Client.{name}", partial(method, None))
    yield from (f"python waypost.WaypostError: has {f}" for f in vars(waypost.WaypostError("", "")))


def _parameters(owner, function):
    for place, (name, each) in enumerate(inspect.signature(function).parameters.items(), 1):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{owner}: takes {name} in place {place}"
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{owner}: takes {name} by name"
        if each.kind == each.VAR_KEYWORD:
            yield f"{owner}: takes any name"
        elif each.default is each.empty and each.kind != each.VAR_POSITIONAL:
            yield f"{owner}: needs {name}"


def _agent_tools():
    for name, tool in TOOLS.items():
        yield from _fields(f"mcp {name}", tool.schema, is_input=True)


def _extension():
    offered = json.loads((ROOT / "clients/vscode/package.json").read_text("utf-8"))["contributes"]
    yield from (f"vscode command {each['command']}: exists" for each in offered["commands"])
    yield from (f"vscode setting {name}: exists" for name in offered["configuration"]["properties"])


def _variables():
    """Yields the environment variables that both the manual and the source name."""

    def named(*patterns):
        files = (file for pattern in patterns for file in ROOT.glob(pattern))
        return {
            name for file in files for name in re.findall(r"WAYPOST_\w+", file.read_text("utf-8"))
        }

    used = named("server/**/*.py", "protocol/**/*.py", "clients/python/**/*.py")
    yield from (f"variable {name}: exists" for name in used & named("docs/*.md"))
