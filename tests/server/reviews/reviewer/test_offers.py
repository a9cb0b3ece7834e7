"""What a model is offered and told: only what applies to its review, in plain words."""

import json
import os
import re

from tests.support.provider import Answer
from tests.support.rulings import evidence, in_turn, passes
from tests.support.shop import CHECK, OBJECTIVE, RIGHT, TESTS
from waypost_protocol.proofs import LineRange, Mutant, Proof
from waypost_server.execution.planning.planner import PlanAnswer
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.reviews.reviewer import evidence_text, packet_contents, prompts
from waypost_server.reviews.reviewer.answer_schema import schema_of
from waypost_server.reviews.reviewer.answers import RulingWithCounterexample
from waypost_server.reviews.spec import ReviewSpec


def schema_in(request):
    return json.loads(re.search(r"JSON Schema:\n(.*)", request.text)[1])


def test_the_schema_drops_fields_and_the_parts_that_only_they_use():
    schema = schema_of(RulingWithCounterexample, [], ["legitimate", "invariants"])
    assert list(schema["properties"]) == ["criteria", "finding", "verdict", "counterexample"]
    assert set(schema["$defs"]) == {"CriterionAnswer", "Quote"}
    assert "$defs" not in schema_of(RulingWithCounterexample, [], ["legitimate", "criteria"])
    parts = schema_of(PlanAnswer, ["file"], ["advice"])["$defs"]
    assert parts["Request"]["properties"]["kind"]["enum"] == ["file"]
    assert {"advice", "title"} & set(parts["StepAnswer"]["properties"]) == {"title"}


def test_a_ruling_has_only_the_fields_that_its_review_uses():
    def unasked(kind, *waivable):
        spec = ReviewSpec(kind, "base", ())
        return packet_contents.unasked_fields(spec, Evidence(waivable=waivable))

    assert unasked("planning") == ["criteria", "invariants", "legitimate"]
    assert unasked("progress", note("a", "A note.")) == ["criteria", "legitimate"]
    assert unasked("plan", blocker("a", "It blocks.")) == ["invariants"]


def test_requests_are_offered_by_kind_and_while_rounds_are_left(client, shop, model):
    model.configure(sandbox=["false"])
    more = Answer({"requests": [{"kind": "log", "target": "index"}]})
    model.script = in_turn(more, more, more, passes)
    task = client.call(
        "task/create", cwd=shop, objective=OBJECTIVE, checks=["true"], reviewer="scripted"
    )
    shop.write({"prices.py": RIGHT})
    client.call("task/submitNode", taskId=task["id"])
    assert client.call("task/wait", taskId=task["id"])["state"] == "complete"
    first, *_, last = model.requests
    kinds = schema_in(first)["$defs"]["Request"]["properties"]["kind"]["enum"]
    assert kinds == re.findall(r"(?m)^- `(\w+)`: ", first.text) == ["file", "search", "log"]
    assert list(schema_in(last)["properties"]) == ["criteria", "finding", "verdict"]
    assert ("`requests`" in last.text, "`legitimate`" in last.text) == (False, False)
    assert "task created" in evidence(last)["Index of the log"][1]


def test_the_packet_names_tolerated_failures_and_the_tools(client, shop, model):
    shop.commit({"test_prices.py": f"{TESTS}\n\ndef test_long_broken():\n    assert False\n"})
    shop.write({"prices.py": RIGHT})
    model.script = passes
    options = {"checks": [CHECK], "reviewer": "scripted", "tolerateFailing": True}
    started = client.call("review/verify", options, cwd=shop)
    assert client.call("review/wait", reviewId=started["id"])["verdict"] == "pass"
    (request,) = model.requests
    assert (
        "tolerates that. The failing tests:\n- test_prices.py::test_long_broken\n" in request.text
    )
    assert re.search(r"\npython 3\.[\d.]+, pytest [\d.]+\n", request.text)
    assert "log" not in schema_in(request)["$defs"]["Request"]["properties"]["kind"]["enum"]


def test_failing_blind_tests_are_whole_and_crowd_out_no_finding():
    def finding(rule, n):
        return blocker(rule, "It fails.", id=f"f-{rule}{n}", evidence=f"{'x' * 5990} end {n}")

    tests = [finding("blindTestFailed", n) for n in range(13)]
    findings = [*tests, *(finding("testSkipped", n) for n in range(30))]
    packet = EvidencePacket(os.environ, None)
    packet_contents.add_findings(packet, findings)
    text = packet.take_unsent()
    assert [test.evidence in text for test in tests] == [True] * 12 + [False]
    assert all(f"BLOCKING {each.id}:" in text for each in findings)
    assert "unfair" in prompts.about_findings(findings)
    assert "unfair" not in prompts.about_findings(findings[13:])


def test_the_proof_is_told_in_full_without_its_code_word():
    proof = Proof(
        level="exercised",
        summary="Checks pass, and ran 2 of the 3 changed statements",
        statements=3,
        statements_run=2,
        unrun=[LineRange(path="a.py", line=4, end_line=5)],
        mutants_tried=2,
        survivors=[Mutant(path="a.py", line=2, description="`<` is replaced by `>=`")],
        reason="the time ran out",
    )
    text = "\n".join(evidence_text.of_proof(proof))
    wanted = ("2 of 3 changed", "the time ran out", "2 mutants", "- a.py:4-5", "- a.py:2: `<`")
    assert ([part for part in wanted if part not in text], "exercised" in text) == ([], False)
