"""Reads a TOML file into a model, and says what is wrong with it."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from waypost_protocol.errors import Reason, Refusal
from waypost_server.config import syntax_errors

M = TypeVar("M", bound=BaseModel)

MAX_FILE_BYTES = 4 * 2**20
MAX_ERRORS_LISTED = 20
_MESSAGES = {"missing": "is required", "model_type": "should be a table of keys and values"}


def read(path: Path, reason: Reason) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise Refusal(reason, f"{path} is not a file.")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refusal(reason, f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise Refusal("limit", f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB.")
    return content


def parse(
    content: bytes,
    path: Path,
    model: type[M],
    reason: Reason,
    elsewhere: Mapping[str, str] | None = None,
) -> M:
    """Returns the content as `model`. An unknown key is an error, lest a misspelt check go unrun.

    `elsewhere` has the keys of another file, each with that file's name.
    """
    try:
        text = content.decode("utf-8-sig")
        return model.model_validate(tomllib.loads(text), extra="forbid")
    except UnicodeDecodeError:
        raise Refusal(reason, f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(
            reason, f"{path} is not valid TOML: {syntax_errors.explain_toml(text, error)}"
        ) from None
    except RecursionError:
        raise Refusal(reason, f"{path} is not valid TOML: it is nested too deeply.") from None
    except ValidationError as error:
        raise Refusal(
            reason, f"Mend {path}:{describe_errors(error, model, elsewhere or {})}"
        ) from None


def describe_errors(
    error: ValidationError, model: type[BaseModel], elsewhere: Mapping[str, str] | None = None
) -> str:
    """Returns one line for each error. The values are left out, for they may be secrets."""
    found = error.errors(include_url=False)[:MAX_ERRORS_LISTED]
    return "".join(
        f"\n- {_key_path(fault['loc'])}: {_describe_error(fault, model, elsewhere)}"
        for fault in found
    )


def _key_path(location: tuple[int | str, ...]) -> str:
    parts = (f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).lstrip(".") or "the whole"


def _describe_error(
    fault: ErrorDetails, model: type[BaseModel], elsewhere: Mapping[str, str] | None
) -> str:
    """Returns what is wrong, in a few words. `elsewhere` is None for what is not a TOML file."""
    kind = fault["type"]
    if kind == "extra_forbidden":
        return _describe_unknown_key(fault["loc"], model, elsewhere or {})
    if kind == "list_type" and elsewhere is not None:
        if isinstance(fault["input"], dict):
            return f"should be a list. Head each table with [[{fault['loc'][-1]}]]"
        return "should be a list. Put it in [ ]"
    if kind == "string_too_short" and fault["ctx"]["min_length"] == 1:
        return "should not be empty"
    return _MESSAGES.get(kind) or re.sub(r"^(Value error,|Input|String|List) ", "", fault["msg"])


def _describe_unknown_key(
    location: tuple[int | str, ...], top: type[BaseModel], elsewhere: Mapping[str, str]
) -> str:
    key, model = str(location[-1]), top
    for part in location[:-1]:
        if isinstance(part, str) and part in model.model_fields:
            model = _model_in(model.model_fields[part].annotation) or model
    known = list(model.model_fields)
    if model is top and key in elsewhere:
        return f"unknown key here. It belongs in {elsewhere[key]}"
    if key in top.model_fields:
        return "unknown key in this table. If it is for the whole file, move it above all tables"
    if close := difflib.get_close_matches(key.lower(), known, n=1):
        return f"unknown key. Did you mean `{close[0]}`?"
    return f"unknown key. Known here: {', '.join(known)}"


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
