"""Which replies stop with a question, and what the person is then shown."""

import pytest

from waypost_server.tasks.agent_questions import MAY_ASK, question_in

OPTIONS = "Which one?\n\n1. Before tax\n2. After tax\n\n```py\ntotal(1)\n```\nI would take 1."


@pytest.mark.parametrize(
    "line",
    [
        "QUESTION: Before tax?",
        "**QUESTION:** Before tax?",
        "**QUESTION**: Before tax?",
        "**QUESTION: Before tax?**",
        "- **Question:** Before tax?",
        "1. QUESTION: Before tax?",
        "## QUESTION:\n\nBefore tax?",
        "> `QUESTION: Before tax?`",
        "\x1b[1mQUESTION:\x1b[0m Before tax?\r\n",
        "QUESTION: Before tax?\nNO TEST: nothing has changed yet",
        "```\nan excerpt that never ends\nQUESTION: Before tax?",
        "```\nQUESTION: In the code?\n```\nQUESTION: Before tax?",
        "QUESTION: Before tax?\n**Warning:** it drops data\nCommit message: fix: it",
        "QUESTION: Rounded?\nANSWER: Yes, as you said.\nQUESTION: Before tax?",
        f"{MAY_ASK}\nQUESTION: none\nQUESTION: Before tax?",
    ],
)
def test_a_question_is_found_as_agents_write_it(line):
    assert question_in(f"I have begun.\n{line}", MAY_ASK) == "Before tax?"


@pytest.mark.parametrize(
    "text",
    [
        OPTIONS,
        "None of the tests covers tax. Should one?",
        "No tax table exists, so say where to get one.",
        "Before tax?\nQUESTION: And rounded?",
        "Is it `a` or **b**",
        "No-op or raise on an empty list: pick one.",
        "None, 0 or an error: pick one.",
        "Drop it?\n- Yes\n  Risk: old rows go\nAnswer: yes or no",
    ],
)
def test_a_question_is_kept_whole(text):
    assert question_in(f"QUESTION: {text}") == text


@pytest.mark.parametrize(
    "report",
    [
        "QUESTION: none",
        "**QUESTION:** None.",
        "QUESTION: N/A",
        "QUESTION: (none)",
        "QUESTION: none - the task was clear",
        "QUESTIONS: No open questions at this time",
        "Questions: none. Anything else?",
        "QUESTION: Before tax?\nANSWER: before, as you said.\nDone.",
        "@@ -1 +1,2 @@\n # QUESTION: is this thread-safe?\n+x = 1",
        "QUESTION: <your question>",
        "QUESTION:",
        "~~~text\nQUESTION: Before tax?\n~~~",
        "````\n```\nQUESTION: Before tax?\n```\n````",
        "It prints:\n\n    QUESTION: Before tax?",
        "I had no QUESTION: to ask?",
        "`QUESTION:` lines are parsed now.",
        "question: What is 2 + 2?",
        "**Question:** Why did it fail?\n**Answer:** It subtracted.",
        "Question: the model of a quiz's item",
        "QUESTION: What is the capital?",
        "`QUESTION:` and asks it, with any options",
        MAY_ASK,
    ],
)
def test_these_ask_nothing(report):
    assert question_in(report, f"Print this:\nQUESTION: What is the capital?\n{MAY_ASK}") is None


def test_after_work_only_capitals_ask():
    assert question_in("Done.\n**Question:** the README too?", has_worked=True) is None
    assert question_in("Begun.\n**QUESTION:** Before tax?", has_worked=True) == "Before tax?"
