#!/usr/bin/env python3
"""A reviewer with no model, to show the format: it refuses a change that adds a `breakpoint()`.

waypost verify --reviewer-command /path/to/reviewer.py
"""

import json
import re
import sys

ITEM = re.compile(r"^<(evidence-\w+) (E\d+)> (.*?)\n(.*?)\n</\1>$", re.DOTALL | re.MULTILINE)

items = {title: (id, text) for _, id, title, text in ITEM.findall(sys.stdin.read())}
_, listed = items.get("The criteria, by id", ("", ""))
diffs = [item for title, item in items.items() if title.startswith("Diff of ")]

left = [id for id, text in diffs if re.search(r"^\+.*breakpoint\(\)", text, re.MULTILINE)]
reason = "Remove the breakpoint()." if left else "No breakpoint() was added."
criteria = [
    {
        "id": criterion,
        "status": "failed" if left else "satisfied",
        "reason": reason,
        "citations": [{"evidence": id, "quote": text[:80]} for id, text in diffs[:1]],
    }
    for criterion in re.findall(r"^(\S+) \(\w+\): ", listed, re.MULTILINE)
]
verdict = "revise" if left else "pass"
print(json.dumps({"verdict": verdict, "finding": reason, "criteria": criteria}))
