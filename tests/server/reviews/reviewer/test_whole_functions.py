"""A model's diff shows each changed function whole, as far as there is room."""

import asyncio
import os
import subprocess

import pytest

from waypost_server.llm.evidence_packet import WITHHELD, EvidencePacket
from waypost_server.reviews.reviewer import answers
from waypost_server.reviews.reviewer.function_finders import finder_for
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

# In each, PAD is a run of statements. `first` and `last` are in the function, and `other` is not.
SOURCES = {
    "a.py": "class other:\n  @first\n  def g(s):\nPAD    old()\nPAD    last()\n",
    "nested.py": "other()\ndef f():\n  first()\n  def g():\nPAD    old()\nPAD  last()\n",
    "a.js": "other();\nconst f = (first) => {\nPAD  old();\nPAD  last();\n};\nother();\n",
    "a.ts": "describe('other', () => {\n  it('first', () => {\nPAD old();\nPAD last() })\n})\n",
    "a.tsx": "class other {\n  first() {\nPAD  old(<b/>);\nPAD  last() }\n}\n",
    "a.go": "package other\nfunc first() {\nPAD  old()\nPAD  last()\n}\nfunc other() {}\n",
    "a.rs": "impl other {\n  fn first() {\nPAD  old();\nPAD  last()\n  }\n}\n",
    "A.java": "class other {\n  void first() {\nPAD  old();\nPAD  last();\n  }\n}\n",
    "a.c": "other\nstruct a *first(a,\n  b)\n{\nPAD  old();\n#if A\nPAD} // last\nother\n",
    "a.kt": "class other(a: Int) {\n  fun first() {\nPAD    old()\nPAD  } // last\n}\n",
    "a.rb": "module other\n  def first\nPAD    old\n  rescue\nPAD  end # last\nend\n",
    "a.sh": "other\r\nfirst() {\r\n\f\nPAD  old\r\nPAD  last\r\n}",
}
PAD = "    step();\n" * 6
FUNCTION = f"def f():\n    first()\n{PAD}    old()\n"


@pytest.fixture
async def show(shop, tmp_path):
    snapshots = Snapshots(tmp_path / "snapshots").of(await Repository.find(shop.path))

    async def show(before, after=None, limit=60_000):
        shop.write(before)
        base = await snapshots.take()
        shop.write(after or {path: text.replace("old", "new") for path, text in before.items()})
        packet = EvidencePacket(os.environ, snapshots)
        await packet.add_diff(base, await snapshots.take(), limit, finders=finder_for)
        return {item.title.removeprefix("Diff of "): item for item in packet.items}

    return show


async def test_the_function_is_whole_and_the_diff_still_applies(shop, show):
    shown = await show({path: text.replace("PAD", PAD) for path, text in SOURCES.items()})
    for path in SOURCES:
        seen = [word in shown[path].text for word in ("first", "last", "other")]
        assert seen == [True, True, False], shown[path].text
    patch = "".join(item.text for item in shown.values()).encode()
    check = ["git", "apply", "--reverse", "--check", "--verbose"]
    done = await asyncio.to_thread(
        subprocess.run, check, cwd=shop.path, input=patch, capture_output=True
    )
    assert (done.returncode, b"offset" in done.stderr) == (0, False), done.stderr


async def test_a_removed_last_statement_changes_a_function_and_a_neighbour_does_not(show):
    before = dict.fromkeys(("cut.py", "removed.py", "added.py"), f"{FUNCTION}\ndef g():\n    x()\n")
    after = {
        "cut.py": before["cut.py"].replace("    old()\n", ""),
        "removed.py": FUNCTION,
        "added.py": before["added.py"].replace("def g", "def h():\n    y()\n\ndef g"),
    }
    shown = await show(before, after)
    assert [path for path, item in shown.items() if "first" in item.text] == ["cut.py"]


async def test_a_huge_function_and_prose_keep_the_ordinary_context(show):
    huge = FUNCTION.replace(PAD, PAD * 60)
    inner = huge.replace("    old()", f"    def inner():\n{PAD}    old()".replace("\n", "\n  "))
    shown = await show({"huge.py": huge, "inner.py": inner, "notes.md": FUNCTION})
    assert [shown[path].text.count("step") for path in ("huge.py", "notes.md")] == [3, 3]
    assert ("def inner" in shown["inner.py"].text, "first" in shown["inner.py"].text) == (
        True,
        False,
    )


async def test_with_little_room_every_edit_is_shown_and_the_small_functions(show):
    files = {f"f{n}.py": FUNCTION.replace(PAD, PAD * n) for n in (1, 2, 40, 45)}
    shown = await show(files, limit=3000)
    assert sum(len(item.text) for item in shown.values()) <= 3000
    assert all("+    new()" in item.text for item in shown.values())
    assert [path for path, item in shown.items() if "first" in item.text] == ["f1.py", "f2.py"]


async def test_the_wider_context_holds_no_secret_even_in_a_large_file(show):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
    key = f'    k = """-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----"""\n'
    large = FUNCTION.replace(PAD, key + PAD) + "x = 1\n" * 30_000
    shown = await show({"a.py": large, ".env.sh": f"f() {{\n  hunter2\n{PAD}  old\n}}\n"})
    assert ("first" in shown["a.py"].text, body in shown["a.py"].text) == (True, False)
    assert shown[".env.sh"].text == f".env.sh: {WITHHELD}"


async def test_either_side_can_be_quoted_as_it_reads(show):
    item = (await show({"a.py": f"{FUNCTION}    last()\n"}))["a.py"]

    def cite(quote):
        citation = {"evidence": item.id, "quote": quote}
        criterion = {"id": "c", "status": "satisfied", "reason": "", "citations": [citation]}
        ruling = answers.RulingAnswer(verdict="pass", finding="Good.", criteria=[criterion])
        return answers.validate(ruling, ["c"], [item], [])

    quotes = ["def f():\n    first()", "step();\n    new()\n    last()", "old()\n    last()"]
    assert set(map(cite, quotes)) == {"pass"}
    with pytest.raises(answers.InvalidAnswer, match="which is not in"):
        cite("first()\n    new()")
