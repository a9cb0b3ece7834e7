"""Masks secrets in text that leaves for a model, an export, the store or a log.

Two invariants. Every line stays on its line, so findings can still be cited by number. And time
is linear in the text: a pattern either consumes what it scanned, or can start only once in each
run of the characters that it scans.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from waypost_protocol.errors import Refusal

MASK = "[redacted]"

_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEY|PASS|PAT|AUTH|CREDENTIALS?|COOKIE)(?:_?\d+)?$|._PWD$"
    r"|(?:API_?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE)(?![A-Z])",
    re.IGNORECASE,
)
_POINTS_TO_SECRET = re.compile(r"_(?:FILE|PATH|DIR|URL|NAME|ENV|TYPE)$", re.IGNORECASE)
_IS_THE_SECRET = re.compile(
    r"(?:PASS(?:WORD|WD|PHRASE)?|PWD|SECRET|TOKEN|(?:API|SECRET)_?KEY)$", re.IGNORECASE
)
_MIN_SECRET_CHARS = 8  # anything shorter would also match ordinary words
_MIN_KEY_CHARS = 16

_KEY_SHAPE = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:
        sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | whsec_\w{24,}
      | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,} | ya29\.[\w-]{20,}
      | xox[abeprs]-[\w-]{10,} | xai-[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      | (?:hf|npm|gsk)_[A-Za-z0-9]{30,}
      | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)(.*?)(?=(-{5,6}END )|-----|\Z)",
    re.DOTALL,
)
# The lookarounds spare a diff's leading plus and the n of an escaped newline.
_KEY_LINE = re.compile(r"(?<!\\)(?!^\+)[A-Za-z0-9+/]{32,}=*", re.MULTILINE)
_LAST_KEY_LINE = re.compile(
    r"(?<!\\)(?!^\+)[A-Za-z0-9+/]{2,31}=*(?=(?:\\[rn]|[^\w\]]){0,40}\Z)", re.MULTILINE
)
_ONLY_KEY = re.compile(r"[A-Za-z0-9+/=]+")
_AUTHORIZATION = re.compile(
    r"(authorization\W{1,8}(?:bearer|basic|token) +|bearer +(?=[a-z_.-]{0,40}\d))([\w.~+/=-]{8,})",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"""(://[^\s/:@"']*+:)([^\s/"']+)(?=@)""")
_ASSIGNMENT = re.compile(
    r"""(?P<name>(?P<password>passw(?:or)?d|passphrase|[_.]pwd|_pass)|secret|token|credentials?
            |authorization|(?:api|access|secret|private|signing|encryption|account)[_-]?key)
        (?:\\?["']\]?)? (?::[ ]?(?:str|string|&str))?
        (?P<sign>[ \t]{0,40}+(?::=|=>|=|:)[ \t]{0,40}+)
        (?: (?:[br]|\\)?(?P<quoted>"[^"\r\n]*+(?=")|'[^'\r\n]*+(?='))
          | (?P<bare>[^\s"'`,;&()\[\]{}<>\\]++)(?P<call>[(\[{<])? )""",
    re.VERBOSE | re.IGNORECASE,
)
_SECRET_WORDS = ("pass", "pwd", "secret", "token", "credential", "authorization", "bearer", "key")
_PLACEHOLDER = re.compile(r"\$[{(]|\$[A-Za-z_]+$|[{<]|%[s(]|\*+$|\[redacted")
_REFERENCE = re.compile(r"[A-Za-z_]++\d{0,3}(?:[._][A-Za-z_]++\d{0,3})+$")
_DIGIT_BESIDE_LETTER = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_SEPARATOR = re.compile(r"[-_./:]")
_WORD = re.compile(r"[A-Z]?[a-z]{0,15}+\d{0,6}+[a-z]{0,8}|[A-Z]{1,15}")
_EXAMPLE = re.compile(r"[xX]{8}|EXAMPLE")
_PATH_FIELDS = ("cwd", "planFile")  # no variable could stand in for these


class Redactor:
    def __init__(self, *environments: Mapping[str, str]) -> None:
        self._names = {
            part: name
            for env in environments
            for name, value in env.items()
            if _SECRET_VARIABLE.search(name) and not _POINTS_TO_SECRET.search(name)
            for part in _maskable_parts(value.strip())
        }
        # Longest first, or a secret that contains another would be left half visible.
        self._values = sorted(self._names, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK + "\n" * value.count("\n"))
        text = _PRIVATE_KEY.sub(_mask_private_key, text)
        text = _KEY_SHAPE.sub(_mask_key, text)
        named = _names_a_secret(text)
        text = _AUTHORIZATION.sub(_mask_credential, text) if named else text
        text = _URL_PASSWORD.sub(_mask_credential, text)
        return _ASSIGNMENT.sub(_mask_assignment, text) if named else text

    def within(self, value: Any) -> Any:
        """Returns a JSON value with each of its strings redacted."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def known_keys(self, text: str) -> str:
        """Masks the keys that the environment holds, and nothing that only looks like one."""
        for value in self._values:
            if _is_key(self._names[value], value):
                text = text.replace(value, MASK + "\n" * value.count("\n"))
        return text

    def keys(self, text: str) -> str:
        """Masks only what is surely a key. `password=postgres` is part of what a person asks."""
        text = _PRIVATE_KEY.sub(_mask_private_key, self.known_keys(text))
        text = _KEY_SHAPE.sub(lambda m: m[0] if _is_words(m[0]) else MASK, text)
        named = _names_a_secret(text)
        for pattern in (_AUTHORIZATION, _URL_PASSWORD) if named else (_URL_PASSWORD,):
            text = pattern.sub(lambda m: _mask_credential(m) if _is_token(m[2]) else m[0], text)
        if not named:
            return text
        return _ASSIGNMENT.sub(
            lambda m: _mask_assignment(m) if _is_token(m["quoted"] or m["bare"]) else m[0], text
        )

    def refuse_keys(self, *terms: object, source: str = "This") -> None:
        """Refuses a key in what is later run or obeyed word for word, which a mask would change."""
        text = "\n\0".join(_strings(list(terms)))
        if (safe := self.keys(text)) == text:
            return
        names = (self._names[v] for v in self._values if v in text and v not in safe)
        pairs = zip(text.split("\n"), safe.split("\n"), strict=True)
        line = self(next(after for before, after in pairs if before != after)).lstrip("\0")
        near = line[: line.find(MASK) + len(MASK)][-60:]
        raise Refusal(
            "invalidParams",
            f"{source} holds a key, which would be stored and shown to models: “{near}”. "
            f"Keep it in a variable and write ${next(names, 'NAME')} in its place, within single "
            "quotes at a shell. Checks and agents get your environment.",
        )


class PrivateKeyMasker:
    """Masks the body of a private key in text that comes a line at a time."""

    def __init__(self) -> None:
        self._inside = False

    def __call__(self, line: str) -> str:
        if not self._inside or "-----" in line:
            opened = _PRIVATE_KEY.search(line.rstrip()[-80:])
            self._inside = opened is not None and not opened[2]
            return line
        safe = MASK if _ONLY_KEY.fullmatch(line.strip()) else _KEY_LINE.sub(MASK, line)
        # An encrypted key begins with a few headers and an empty line.
        self._inside = safe != line or ": " in line or not line.strip()
        return safe


def _maskable_parts(value: str) -> list[str]:
    """Returns a secret and its long lines, since it may be printed a line at a time."""
    lines = re.findall(rf"[\w+/=]{{{2 * _MIN_KEY_CHARS},}}", value) if "\n" in value else []
    return [value, *lines] if len(value) >= _MIN_SECRET_CHARS else []


def _names_a_secret(text: str) -> bool:
    """Whether the text has a word that the two slowest patterns need. Most text has none."""
    return any(map(text.casefold().__contains__, _SECRET_WORDS))


def _is_key(name: str, value: str) -> bool:
    """Whether this is surely a key. Words are one in DB_PASSWORD, but not in PROJECT_KEY."""
    if value.startswith(("/", "~")) or (_is_words(value) and not _IS_THE_SECRET.search(name)):
        return False
    return len(value) >= _MIN_KEY_CHARS or _looks_random(value)


def _is_token(value: str) -> bool:
    return len(value) >= _MIN_KEY_CHARS and _looks_random(value) and not _is_words(value)


def _is_words(value: str) -> bool:
    """Whether this is words, as in a path or a test's name, or a manual's example of a key."""
    parts = _SEPARATOR.split(value)
    return (len(parts) > 1 and all(map(_WORD.fullmatch, parts))) or bool(_EXAMPLE.search(value))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json")
    if isinstance(value, dict):
        value = [item for name, item in value.items() if name not in _PATH_FIELDS]
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def _mask_private_key(match: re.Match[str]) -> str:
    """Masks only key material, so that code between two such markers cannot hide from a review."""
    header, body, footer = match.groups()
    body, lines = _KEY_LINE.subn(MASK, body)
    if lines and footer:
        body = body[:-80] + _LAST_KEY_LINE.sub(MASK, body[-80:])
    return f"{header}{body}"


def _mask_key(match: re.Match[str]) -> str:
    is_words = re.fullmatch(r"sk(?:-[a-z]{1,15})+", match[0])  # a CSS class, a branch
    return match[0] if is_words else MASK


def _mask_credential(match: re.Match[str]) -> str:
    return match[0] if _PLACEHOLDER.match(match[2]) else match[1] + MASK


def _mask_assignment(match: re.Match[str]) -> str:
    value = match["quoted"][1:].removesuffix("\\") if match["quoted"] else match["bare"]
    if match["call"] or not _is_literal_secret(value, match):
        return match[0]
    before, _, after = match[0].rpartition(value)
    return before + MASK + after


def _is_literal_secret(value: str, assignment: re.Match[str]) -> bool:
    if len(value) < 4 or _PLACEHOLDER.match(value):
        return False
    if _looks_random(value):
        return True
    # `password=new_password` and `"password": "Enter a password"` are about a secret, not one.
    if assignment["name"].lower().strip("_.") in value.lower():
        return False
    if assignment["quoted"]:
        return bool(assignment["password"])
    if _REFERENCE.match(value):
        return False
    in_env_file = assignment["name"].isupper() and assignment["sign"] == "="
    if assignment["password"]:
        return in_env_file or any(character.isdigit() for character in value)
    return in_env_file and len(value) >= _MIN_SECRET_CHARS


def _looks_random(value: str) -> bool:
    if len(value) < _MIN_SECRET_CHARS or " " in value or _REFERENCE.match(value):
        return False
    mixed_case = len(value) >= 20 and len(_CASE_CHANGE.findall(value)) * 5 > len(value)
    return mixed_case or len(_DIGIT_BESIDE_LETTER.findall(value)) >= 3
