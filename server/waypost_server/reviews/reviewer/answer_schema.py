"""The JSON schema that a model is sent, which offers only what it may use. Pure.

It only takes away from the answer's own schema, so it adds no construct that a provider's
structured output might lack. An answer is still read by the whole shape.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

from waypost_server.reviews.reviewer.answers import Answer, Request, RequestKind


def schema_of(
    shape: type[Answer], kinds: Sequence[RequestKind], without: Collection[str] = ()
) -> dict[str, Any]:
    """Returns the schema with only these kinds of request, and no optional field of `without`."""
    schema = shape.model_json_schema()
    parts = schema.pop("$defs")
    parts[Request.__name__]["properties"]["kind"]["enum"] = list(kinds)
    dropped = set(without) if kinds else {*without, "requests"}
    for part in (schema, *parts.values()):
        for name in dropped.difference(part.get("required", ())):
            part.get("properties", {}).pop(name, None)
    used = _parts_used(schema, parts)
    return {"$defs": used, **schema} if used else schema


def _parts_used(schema: dict[str, Any], parts: dict[str, Any]) -> dict[str, Any]:
    """Returns the definitions that the schema refers to, itself or through others."""
    used: dict[str, Any] = {}
    pending = [schema]
    while pending:
        text = json.dumps(pending.pop())
        found = {n: part for n, part in parts.items() if f'"#/$defs/{n}"' in text and n not in used}
        used |= found
        pending += found.values()
    return used
