"""What a model may answer, and the reasons for which an answer is refused. Pure."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from waypost_protocol.findings import Finding
from waypost_protocol.reviews import ReviewEvidence, Verdict
from waypost_server.config.toml_files import describe_errors
from waypost_server.reviews.sandboxed.limits import MAX_COMMAND_CHARS

MIN_QUOTE_CHARS = 4
MAX_CONTEXT_LINES = 20
# Saying what is wanted, with what, or that it was done, does not show that it was.
KINDS_THAT_PROVE_NOTHING = ("objective", "criteria", "tools", "report")

RequestKind = Literal["file", "search", "log", "command"]


class InvalidAnswer(Exception):
    """An answer that is refused. The message tells the model what to put right."""


def cut_at(limit: int) -> AfterValidator:
    """Cuts a long value rather than refuse it. Also, llama.cpp fails on a large `maxLength`."""
    return AfterValidator(lambda value: value[:limit])


class AnswerPart(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Request(AnswerPart):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: RequestKind
    target: Annotated[str, cut_at(20_000)] = Field(min_length=1)
    line: int = Field(default=1, ge=1)
    """For a file: the first line."""
    end_line: int = 0
    """For a file: the last line."""
    path: Annotated[str, cut_at(1000)] = ""
    """For a search: the file, folder or glob to look in."""
    context: Annotated[int, AfterValidator(lambda n: max(0, min(n, MAX_CONTEXT_LINES)))] = 0
    """For a search: how many lines to show before and after each match."""
    base: bool = False
    """For a file or a search: read the code as it was before the change."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Drops the null or 0 that a model fills in for what it means to leave out."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, 0)}


class Answer(AnswerPart):
    requests: list[Request] = []
    """More evidence that you need before you can answer. Leave all else out."""


class Quote(AnswerPart):
    evidence: str
    """An id such as E3."""
    quote: Annotated[str, cut_at(2000)]
    """A short passage, copied exactly."""


class CriterionAnswer(AnswerPart):
    id: str
    status: Literal["satisfied", "failed", "unverified"]
    reason: Annotated[str, cut_at(2000)]
    citations: Annotated[list[Quote], cut_at(10)] = []


class Excuse(AnswerPart):
    finding: str
    """The id of a BLOCKING finding."""
    why: Annotated[str, cut_at(2000)]
    """Why the work is in order all the same."""


class RulingAnswer(Answer):
    criteria: list[CriterionAnswer] = []
    legitimate: list[Excuse] = []
    invariants: Annotated[list[str], cut_at(10)] = []
    finding: Annotated[str, cut_at(4000)] = ""
    """Your conclusion. Unless you pass: what is wrong and what to do, or your question."""
    verdict: Verdict | None = None


class RulingWithCounterexample(RulingAnswer):
    counterexample: Annotated[str, cut_at(MAX_COMMAND_CHARS)] = ""
    """Unless you pass: the evidence id, such as E9, of a command whose output shows the fault."""


class Notes(Answer):
    notes: Annotated[str, cut_at(8000)] = ""


A = TypeVar("A", bound=Answer)
N = TypeVar("N", bound=Notes)


def parse(text: str, shape: type[A]) -> A:
    """Reads the one JSON object in the text, whatever fences and remarks surround it."""
    text = re.sub(r"(?s)^\s*<think>.*?</think>", "", text)
    try:
        value, end = json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        raise InvalidAnswer("It is not a JSON object.") from None
    if re.search(r'\{\s*"', text[end:]):
        raise InvalidAnswer("It holds more than one JSON object.")
    try:
        return shape.model_validate({key: v for key, v in value.items() if v is not None})
    except ValidationError as error:
        raise InvalidAnswer(f"It does not fit the schema:{describe_errors(error, shape)}") from None


def validate(
    ruling: RulingAnswer,
    criteria: Sequence[str],
    evidence: Sequence[ReviewEvidence],
    waivable: Sequence[Finding],
) -> Verdict:
    """Returns the ruling's verdict, or raises InvalidAnswer."""
    wrong = _coverage_faults(ruling, criteria)
    given = {item.id: item for item in evidence}
    for answer in ruling.criteria:
        wrong += _citation_faults(answer, given)
    if not ruling.verdict or not ruling.finding.strip():
        wrong.append("It needs a `verdict` and a `finding`.")
    if ruling.verdict == "pass":
        unmet = (answer for answer in ruling.criteria if answer.status != "satisfied")
        wrong += [f"It passes, though {answer.id} is {answer.status}." for answer in unmet]
        excused = {excuse.finding for excuse in ruling.legitimate if excuse.why.strip()}
        wrong += [
            f"It passes without saying in `legitimate` why {finding.id} is in order."
            for finding in waivable
            if finding.blocking and finding.id not in excused
        ]
    if wrong or not ruling.verdict:
        raise InvalidAnswer(" ".join(wrong[:10]))
    return ruling.verdict


def require_notes(answer: N) -> N:
    if not answer.notes.strip():
        raise InvalidAnswer("`notes` is empty.")
    return answer


def _coverage_faults(ruling: RulingAnswer, criteria: Sequence[str]) -> list[str]:
    counts = Counter(answer.id for answer in ruling.criteria)
    return [
        *(f"It omits criterion {id}." for id in criteria if id not in counts),
        *(f"There is no criterion {id[:80]}." for id in counts if id not in criteria),
        *(f"It answers {id[:80]} twice." for id, count in counts.items() if count > 1),
    ]


def _citation_faults(answer: CriterionAnswer, given: dict[str, ReviewEvidence]) -> list[str]:
    wrong = []
    for citation in answer.citations:
        if not (item := given.get(citation.evidence)):
            wrong.append(f"It cites {citation.evidence[:80]}, which you were not given.")
        elif not _is_quoted_from(citation.quote, item):
            wrong.append(f"It quotes {citation.quote[:80]!r}, which is not in {item.id}.")
    kinds = {given[c.evidence].kind for c in answer.citations if c.evidence in given}
    if (
        answer.status == "satisfied"
        and not wrong
        and not kinds.difference(KINDS_THAT_PROVE_NOTHING)
    ):
        wrong.append(f"{answer.id} is satisfied, with no citation of the work or of a check.")
    return wrong


def _is_quoted_from(quote: str, item: ReviewEvidence) -> bool:
    """Whether the item holds the quote, leaving aside layout, diff marks and line numbers.

    Either side of a diff may be quoted as it reads by itself.
    """
    if len(wanted := "".join(quote.split())) < MIN_QUOTE_CHARS:
        return False
    sides = [re.sub(rf"(?m)^[{mark}].*", "", item.text) for mark in "-+" if item.kind == "diff"]
    bare = [re.sub(r"(?m)^(?:[-+]|\d+: )", "", text) for text in (item.text, *sides)]
    return any(wanted in "".join(text.split()) for text in (item.text, *bare))
