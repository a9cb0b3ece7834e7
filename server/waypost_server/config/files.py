"""The one place that reads a typed TOML file, and words what is wrong with it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from waypost_protocol.errors import Reason, Refusal

M = TypeVar("M", bound=BaseModel)

LARGEST_FILE = 4 * 2**20
MOST_FAULTS_LISTED = 20


def read(path: Path, reason: Reason) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise Refusal(reason, f"{path} is not a file.")
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise Refusal(reason, f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > LARGEST_FILE:
        raise Refusal("limit", f"{path} is larger than {LARGEST_FILE // 2**20} MiB.")
    return content


def parse(content: bytes, path: Path, model: type[M], reason: Reason) -> M:
    """A key that the model lacks is an error, since a misspelt check must not go unrun."""
    try:
        return model.model_validate(tomllib.loads(content.decode("utf-8-sig")), extra="forbid")
    except UnicodeDecodeError:
        raise Refusal(reason, f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal(reason, f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise Refusal(reason, f"Mend {path}:{faults(error, model)}") from None


def faults(error: ValidationError, model: type[BaseModel]) -> str:
    """One line for each fault. The values are left out, for they may be secrets."""
    found = error.errors(include_url=False, include_input=False)[:MOST_FAULTS_LISTED]
    return "".join(f"\n- {_place(fault['loc'])}: {_complaint(fault, model)}" for fault in found)


def _place(location: tuple[int | str, ...]) -> str:
    parts = (f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).lstrip(".") or "the whole"


def _complaint(fault: ErrorDetails, model: type[BaseModel]) -> str:
    if fault["type"] != "extra_forbidden":
        return fault["msg"].removeprefix("Value error, ")
    for part in fault["loc"][:-1]:
        if isinstance(part, str) and part in model.model_fields:
            model = _model_in(model.model_fields[part].annotation) or model
    known = list(model.model_fields)
    if close := difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, n=1):
        return f"unknown key. Did you mean `{close[0]}`?"
    return f"unknown key. Known here: {', '.join(known)}"


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
