"""The method table as an OpenRPC document."""

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from waypost_protocol import __version__
from waypost_protocol.errors import REFUSED
from waypost_protocol.methods import METHODS, NOTIFICATIONS

PREFIX = "#/components/schemas/"


class Untitled(GenerateJsonSchema):
    """A title that repeats the field's name says nothing."""

    def field_title_should_be_set(self, schema):
        return False


def openrpc():
    rows = [*METHODS.values(), *NOTIFICATIONS.values()]
    models = {model for row in rows for model in (row.params, getattr(row, "result", row.params))}
    references, document = models_json_schema(
        [(model, "validation") for model in sorted(models, key=repr)],
        ref_template=PREFIX + "{model}",
        schema_generator=Untitled,
    )
    schemas = document["$defs"]

    def method(row):
        params = schemas[references[row.params, "validation"]["$ref"].removeprefix(PREFIX)]
        entry = {
            "name": row.name,
            "summary": row.summary,
            "paramStructure": "by-name",
            "params": [
                {"name": name, "required": name in params.get("required", ()), "schema": shape}
                for name, shape in params["properties"].items()
            ],
        }
        if row.name in NOTIFICATIONS:
            return entry | {"x-sender": "client" if row.from_client else "daemon"}
        return entry | {
            "result": {"name": "result", "schema": references[row.result, "validation"]},
            "errors": [{"code": REFUSED, "message": "Refused; `data.reason` says why."}],
            "x-reasons": list(dict.fromkeys(row.errors)),
            "x-roles": list(row.roles),
        }

    methods = [method(row) for row in rows]
    return {
        "openrpc": "1.3.2",
        "info": {"title": "Waypost", "version": __version__, "license": {"name": "MIT"}},
        "methods": methods,
        "components": {"schemas": reachable(methods, schemas)},
    }


def reachable(roots, schemas):
    found, waiting = {}, [roots]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            name = str(value.get("$ref", "")).removeprefix(PREFIX)
            if name in schemas and name not in found:
                found[name] = schemas[name]
                waiting.append(schemas[name])
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return dict(sorted(found.items()))
