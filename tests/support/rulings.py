"""Verdicts for a scripted reviewer, built from the evidence in its request."""

import re

from tests.support.provider import Answer

ITEM = re.compile(r"<(evidence-\w+) (E\d+)> ([^\n]*)\n(.*?)\n</\1>", re.DOTALL)


def evidence(request):
    """Title to id and text."""
    return {title: (id, text) for _, id, title, text in ITEM.findall(request.text)}


def ruling(request, verdict="pass", status="satisfied", **more):
    items = evidence(request)
    _, listed = items.get("The criteria, by id", (None, ""))
    proofs = (item for title, item in items.items() if title.startswith(("Diff of", "The plan")))
    id, text = next(proofs, (None, ""))
    citations = [{"evidence": id, "quote": text.strip().splitlines()[-1]}] if id else []
    criteria = [
        {"id": name, "status": status, "reason": "Scripted.", "citations": citations}
        for name in re.findall(r"(?m)^(\S+) \(\w+\): ", listed)
    ]
    return {"verdict": verdict, "finding": "A scripted finding.", "criteria": criteria, **more}


def passes(request):
    return Answer(ruling(request))


def in_turn(*replies):
    """A script of replies or functions of the request. The last one repeats."""
    left = list(replies)

    def script(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        return reply(request) if callable(reply) else reply

    return script
