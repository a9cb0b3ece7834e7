"""Writes the reference pages, as Markdown."""

import json
from collections import defaultdict

import typer.main

from tools.schema import Untitled
from waypost.cli import main_help
from waypost.cli.app import app
from waypost_protocol.event_kinds import AREAS
from waypost_server.config.keys import ProjectKeys, SharedKeys, UserKeys
from waypost_server.tasks.lifecycle import TRANSITIONS

NOTICE = "<!-- Written by `make generate`. Edit the source, not this page. -->"


def protocol(openrpc):
    blocks = [
        "# Methods",
        "[The protocol](../protocol.md) gives the conventions. `?` marks a field that may be "
        "absent. Any method can also be refused as `forbidden`, `invalidParams`, `limit` or "
        "`unavailable`.",
    ]
    for method in openrpc["methods"]:
        blocks += [f"## `{method['name']}`", method["summary"]]
        if "result" in method:
            reasons = ", ".join(f"`{reason}`" for reason in method["x-reasons"])
            blocks.append(
                f"Roles: {', '.join(method['x-roles'])}. "
                f"Result: {_type(method['result']['schema'])}."
                + (f" Refusals: {reasons}." if reasons else "")
            )
        else:
            blocks.append(f"A notification from the {method['x-sender']}.")
        properties = {param["name"]: param["schema"] for param in method["params"]}
        required = [param["name"] for param in method["params"] if param["required"]]
        blocks.append(_fields({"properties": properties, "required": required}))
    kinds = [
        [f"`{area}/`", ", ".join(f"`{name}`" for name in names)] for area, names in AREAS.items()
    ]
    blocks += ["# Event kinds", _table(["Area", "Names"], kinds)]
    return _page([*blocks, "# Types", *_definitions(openrpc["components"]["schemas"])])


def configuration():
    files = {
        "In either file": (SharedKeys, ()),
        "Only in `.waypost.toml`": (ProjectKeys, SharedKeys.model_fields),
        "Only in your `config.toml`": (UserKeys, SharedKeys.model_fields),
    }
    blocks = ["# Configuration keys", "[Configuration](../configuration.md) explains the files."]
    tables = {}
    for title, (model, inherited) in files.items():
        schema = model.model_json_schema(by_alias=False, schema_generator=Untitled)
        own = {key: shape for key, shape in schema["properties"].items() if key not in inherited}
        blocks += [f"## {title}", _fields({"properties": own, "required": own})]
        tables |= schema.get("$defs", {})
    return _page([*blocks, "# Tables", *_definitions(tables)])


def commands():
    known = typer.main.get_command(app).commands
    sections = main_help.sections(known)
    everyday = [name for title in main_help.FIRST_PAGE for name in sections[title]]
    rows = [[f"`waypost {name}`", known[name].get_short_help_str(200)] for name in everyday]
    blocks = [
        "# Commands",
        "These are enough for everyday work. `waypost --help-all` lists the rest, and so does "
        "this page.",
        _table(["Command", "Meaning"], rows),
    ]
    for title, names in sections.items():
        blocks.append(f"# {title}")
        blocks += (block for name in names for block in _commands(f"waypost {name}", known[name]))
    return _page(blocks)


def lifecycle():
    triggers = defaultdict(list)
    for trigger, moves in TRANSITIONS.items():
        for source, targets in moves.items():
            for target in sorted(targets - {source}):
                triggers[source, target].append(trigger)
    edges = [f"    {a} --> {b}: {', '.join(names)}" for (a, b), names in triggers.items()]
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", *sorted(edges), "```"])
    intro = "Every change of a task's state. [Tasks](../tasks.md) says what each one means."
    return _page(["# Task states", intro, diagram])


def _commands(name, command):
    if children := getattr(command, "commands", None):
        for word, child in children.items():
            yield from _commands(f"{name} {word}", child)
        return
    rows, usage = [], [name]
    for param in (param for param in command.params if not getattr(param, "hidden", False)):
        if param.param_type_name == "argument":
            word = param.metavar or param.name.upper()
            usage.append(word if param.required or word.startswith("[") else f"[{word}]")
            word = usage[-1]
        else:
            value = "" if param.is_flag else f" {param.metavar or 'VALUE'}"
            word = ", ".join([*param.opts, *param.secondary_opts]) + value
        if param.help:
            rows.append([f"`{word}`", param.help])
    yield from (f"## `{' '.join(usage)}`", command.help or "", _table(["", "Meaning"], rows))


def _definitions(schemas):
    for name, schema in schemas.items():
        yield from (f"## {name}", schema.get("description", ""), _fields(schema))


def _fields(schema):
    rows = []
    for name, shape in schema.get("properties", {}).items():
        mark = "" if name in schema.get("required", ()) else "?"
        default = shape.get("default")
        shown = "" if default in (None, "", [], {}) else f"`{json.dumps(default)}`"
        rows.append([f"`{name}{mark}`", _type(shape), shown, shape.get("description", "")])
    return _table(["Field", "Type", "Default", "Meaning"], rows)


def _type(shape):
    if "$ref" in shape:
        name = shape["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if options := shape.get("anyOf") or shape.get("oneOf"):
        return " or ".join(_type(option) for option in options if option.get("type") != "null")
    if "enum" in shape or "const" in shape:
        return ", ".join(f"`{value}`" for value in shape.get("enum", [shape.get("const")]))
    if shape.get("type") == "array":
        return f"list of {_type(shape.get('items', {}))}"
    if isinstance(values := shape.get("additionalProperties"), dict):
        return f"map of {_type(values)}"
    return shape.get("format") or shape.get("type", "any JSON")


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows] if rows else []
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _page(blocks):
    return "\n\n".join([NOTICE, *filter(None, blocks)]) + "\n"
