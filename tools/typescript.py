"""Writes the protocol as TypeScript types, with the tables that a client would otherwise copy."""

import json
from typing import get_args

from tools.schema import PREFIX, reachable
from waypost_protocol.contracts import Mode, Preset, Switch
from waypost_server import agents
from waypost_server.harnesses.adapters import ADAPTERS
from waypost_server.tasks.lifecycle import UNFINISHED

SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}
NULL = {"type": "null"}
# What a client sends may leave out defaults. What it is sent has them, and never a null.
SENT, RECEIVED = "Input", ""


def module(openrpc):
    methods, schemas = openrpc["methods"], openrpc["components"]["schemas"]
    requests = [method for method in methods if "result" in method]
    published = [method for method in methods if method.get("x-sender") == "daemon"]
    parts = ["// Generated from the protocol by `make generate`. Do not edit."]
    for side, roots in (
        (RECEIVED, [[method["result"] for method in requests], published]),
        (SENT, [method["params"] for method in requests]),
    ):
        parts += [
            f"{_comment(schema, '')}export interface {name}{side} {_fields(schema, side, '')}"
            for name, schema in reachable(roots, schemas).items()
        ]
    parts.append(f"export interface Methods {{\n{''.join(map(_request, requests))}}}")
    notifications = "".join(
        f'  "{method["name"]}": {_fields(_params(method), RECEIVED, "  ")};\n'
        for method in published
    )
    parts.append(f"export interface Notifications {{\n{notifications}}}")
    tables = {
        "UNFINISHED": UNFINISHED,
        "AGENTS": agents.NAMES,
        "HARNESSES": {name: adapter.title for name, adapter in ADAPTERS.items()},
        "MODES": get_args(Mode),
        "PRESETS": get_args(Preset),
        "SWITCHES": get_args(Switch),
    }
    parts += [f"export const {name} = {_table(rows)} as const;" for name, rows in tables.items()]
    return "\n\n".join(parts) + "\n"


def _table(rows):
    if not isinstance(rows, dict):
        return json.dumps(rows)
    return "{\n" + "".join(f"  {key}: {json.dumps(row)},\n" for key, row in rows.items()) + "}"


def _request(method):
    return (
        f"{_comment({'description': method['summary']}, '  ')}"
        f'  "{method["name"]}": {{\n'
        f"    params: {_fields(_params(method), SENT, '    ')};\n"
        f"    result: {_type(method['result']['schema'], RECEIVED)};\n"
        "  };\n"
    )


def _params(method):
    return {
        "properties": {param["name"]: param["schema"] for param in method["params"]},
        "required": [param["name"] for param in method["params"] if param["required"]],
    }


def _fields(schema, side, indent):
    lines = []
    for name, field in schema["properties"].items():
        present = name in schema.get("required", ())
        if side == RECEIVED:
            present = NULL not in field.get("anyOf", ()) and field.get("default", ...) is not None
        line = f"{indent}  {name}{'' if present else '?'}: {_type(field, side)};\n"
        lines.append(_comment(field, f"{indent}  ") + line)
    return f"{{\n{''.join(lines)}{indent}}}" if lines else "{}"


def _type(schema, side):
    match schema:
        case {"$ref": reference}:
            return reference.removeprefix(PREFIX) + side
        case {"anyOf": options}:
            kept = (_type(option, side) for option in options if side == SENT or option != NULL)
            return " | ".join(dict.fromkeys(kept))
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"const": value}:
            return json.dumps(value)
        case {"type": "array"}:
            item = _type(schema.get("items", {}), side)
            return f"({item})[]" if " | " in item else f"{item}[]"
        case {"type": "object"}:
            return f"Record<string, {_type(schema.get('additionalProperties'), side)}>"
        case {"type": name}:
            return SCALARS.get(name, name)
    return "unknown"


def _comment(schema, indent):
    text = " ".join(schema.get("description", "").split()).replace("*/", "*\\/")
    return f"{indent}/** {text} */\n" if text else ""
