"""Tells a test's sample values from the keywords, units and limits that belong in source."""

import re

from waypost_server.reviews.integrity.hardcoded_answers import ENUM_NAME, KEYWORD
from waypost_server.reviews.integrity.syntax import Node

_LIMITS = re.compile(
    r"-?(?:[012]|2[3489]|3[01]|59|[369]0|99+|100+|[25]0{2,}|180|36[056]|3600|86400|1970|0\.5|0\.0*1"
    r"|20[1-6]|30[1-8]|4[0-2]\d|443|50[1-4]|80[08]0|8443)"
)
_BINARY_LIMITS = {2**bits - less for bits in range(5, 65) for less in (0, 1)} | {16}
_TECHNICAL = re.compile(
    r"\W*(?:(?i:utf|ucs|iso|latin|cp|windows|sha3?|md|crc|aes|base|ipv?|https?|tlsv?|rfc|u?int"
    r"|float|double|complex|win|arm|amd|aarch|py(?:thon)?|oauth|pep)[-_/ ]?\d[\w.-]*"
    r"|(?:[uifhvx]|(?i:[hre]s|mp|ec|ed|bz))\d[\w.-]*|&#?\w+;|%\w\w|\\.*|0[xob]\w*|[0.:/-]+1?"
    r"|[A-Z]\w*(?:Error|Exception|Warning)"
    r"|__\w+__|(?:text|application|image|audio|video|multipart|font)/[\w.+-]+)\W*"
)
_RESERVED = re.compile(
    r"(?i)admin(?:istrator)?|root|superuser|guest|anonymous|nobody|system|unknown|untitled|other"
    r"|self|this|main|master|index|empty|total|name|id|type|value|constructor|prototype|undefined"
    r"|password|secret|token|email|test|tmp|temp|draft|debug|internal|private|hidden|the|and"
)
_RECORD = re.compile(
    r"[A-Z]+[-_ #\d]\d\d[\w-]*|[A-Z]{2,}-[A-Z]?\d\w*|\d{4}-\d\d-\d\d.*|\S+@\w+\.[\w.]+"
)
_SAMPLE = re.compile(
    r"[^\W\d]{2}.*\d|\d.*[^\W\d]{2}|\d{4}|\d[-./:]\d+[-./:]\d|(?:%\w\w){2}"
    r"|^[A-Z][^\W\d]+,? [A-Z][^\W\d]+!?$"
)
_NUMBERED_WORD = re.compile(r"[A-Za-z_]+\d(?:[A-Za-z_]{2,})?")
_IDENTITY = re.compile(
    r"sku|ids?|uid|e?mail|user(?:name)?|customer|author|owner|person|employee|student|player|guest"
    r"|account|product|item|title|city|isbn|name"
)
_LOOKS_LIKE_A_RECORD = re.compile(
    r"err(?:or|no)?|exc(?:eption)?|message|msg|stderr|coupon|promo|voucher|discount|status|format"
    r"|encoding|charset|algorithm|cipher|license|standard|rule|grade|plan|tier|region|zone|model"
)
_OF_THE_PROGRAM = re.compile(
    r"e|class|func|node|attr|tag|header|arg[sv]?|env|platform|os|sys|version|code|n?dim|rank|arity"
    r"|argc|byte|char|rune|module|file(?:name)?|dir|key|field|word|info|shape"
)
_NAMED_BY_THE_PROGRAM = re.compile(
    r"exc?|err(?:or)?|node|tag|el(?:ement)?|attr(?:ibute)?|prop(?:erty)?|param(?:eter)?|arg"
    r"|field|col(?:umn)?|header|cookie|cmd|command|option|event|tool|plugin|backend|dialect|driver"
    r"|func(?:tion)?|fn|method|callee|module|logger|route|dir|path|file|os|branch|role|pkg"
)
_KEEPS_ITS_SUBJECT = re.compile(
    r"(?i)(?:to_?)?(?:ascii_)?(?:lower|upper)(?:_?case)?|casefold|[lr]?strip|trim\w*|str(?:ing)?"
    r"|int|to_?string|as_\w+|clone|split|slice|substr\w*|keys|abs"
)


def mentions(text: str, value: str) -> bool:
    """Whether the value stands in the text by itself, in any case."""
    start = r"(?<![^\W_])(?<!\d\.)" if value[:1].isalnum() else ""
    end = r"(?![^\W_]|\.\d)" if value[-1:].isalnum() else ""
    escaped = re.escape(value)
    return value.lower() in text.lower() and bool(re.search(f"(?i){start}{escaped}{end}", text))


def is_ordinary(text: str) -> bool:
    """Whether any program may have cause to name it."""
    if len(text) > 200 or "\n" in text or not re.search(r"\w", text):
        return True
    if re.fullmatch(r"\d{2,30}", text) and int(text) in _BINARY_LIMITS:
        return True
    return any(kind.fullmatch(text) for kind in (_LIMITS, KEYWORD, _TECHNICAL, _RESERVED))


def is_record(text: str) -> bool:
    """Whether it is a part number, a date or an address."""
    return not is_ordinary(text) and bool(_RECORD.fullmatch(text))


def is_sample(text: str) -> bool:
    """Whether it reads like one case's data: a record, a full name, a mix of letters and digits."""
    is_plain = len(text) < 4 or is_ordinary(text) or _NUMBERED_WORD.fullmatch(text)
    return is_record(text) or (not is_plain and bool(_SAMPLE.search(text)))


class Subject:
    """What is compared, as far as its name tells."""

    def __init__(self, node: Node) -> None:
        self.is_field, self.name = _name_of(node)
        owners = (each.kids[0] for each in node.walk("member") if each.text == self.name)
        # `column.name` is one of a few that the program knows, as `customer.name` is not.
        is_known_name = self.name.lower() == "name" and any(
            _NAMED_BY_THE_PROGRAM.fullmatch(word) for o in owners for word in words_of(o.text)[-1:]
        )
        words = words_of(self.name)
        self.has_keywords_like_records = any(map(_LOOKS_LIKE_A_RECORD.fullmatch, words))
        is_keyword = any(ENUM_NAME.search(w) or _OF_THE_PROGRAM.fullmatch(w) for w in words)
        self.is_enumerated = self.has_keywords_like_records or is_known_name or is_keyword
        self.is_identity = not self.is_enumerated and any(map(_IDENTITY.fullmatch, words[-1:]))


def _name_of(node: Node) -> tuple[bool, str]:
    """Returns whether it is a field, and its name: `sku` for `row["sku"].lower()[:5]`."""
    while node.kids and node.kind != "member":
        first, last = node.kids[0], node.body
        if node.kind == "call" and _KEEPS_ITS_SUBJECT.fullmatch(node.last_name):
            is_library = first.kind == "name" or first.dotted_name.startswith("strings.")
            node = last if is_library or not first.kids else first.kids[0]
        elif (node.kind == "index" or node.last_name == "get") and last.kind == "string":
            return True, last.text
        else:
            node = first
    return node.kind == "member", node.text


def words_of(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)]
