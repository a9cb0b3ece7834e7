"""What an HTTP error means: whether to try again, when, and what the user can do."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

# Both vendors report some of these as 429, which otherwise means "slow down".
_OUT_OF_MONEY = re.compile(r"insufficient_quota|spend[_ ]limit|credit balance|usage limits")
_CHECK_KEY = "Check the key that key_env names, and its access to this model."
_NEXT_STEPS = {
    401: _CHECK_KEY,
    402: "Add credit or raise the spend limit with the provider.",
    403: _CHECK_KEY,
    404: "Check base_url and model in config.toml.",
    413: "Choose a model that takes larger requests.",
}


def diagnose(status: int, headers: Mapping[str, str], body: str) -> tuple[bool, str]:
    """Returns whether the error is transient, and the next step."""
    if status in (400, 429) and _OUT_OF_MONEY.search(body):
        status = 402
    if status in _NEXT_STEPS:
        return False, _NEXT_STEPS[status]
    if 300 <= status < 400:
        return False, "Redirects are not followed: set base_url to the final address."
    usually = status in (408, 409, 429) or (status >= 500 and status != 501)
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), usually):
        return True, "Try again later."
    return False, "Check this model's settings in config.toml."


def provider_message(body: str) -> str:
    """Returns the provider's own words. Ollama's `error` is a string; a proxy may send anything."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        error = json.loads(body)["error"]
        return str(error if isinstance(error, str) else error["message"])
    return body


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) / per_second):
                return max(seconds, 0)
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
