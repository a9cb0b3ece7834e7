import pytest

from waypost_server.tasks.proposed_messages import HOW_TO_PROPOSE, proposal_in, without_proposal

SUBJECT = "fix(cart): round `total` down"
WHOLE = f"{SUBJECT}\n\nCents were lost.\n- in sums"


@pytest.mark.parametrize(
    "written",
    [
        "COMMIT: {}",
        "**COMMIT:** {}",
        "**COMMIT**: {}",
        "**COMMIT: {}**",
        "`COMMIT: {}`",
        "`COMMIT:` {}",
        "- Commit message: **{}**",
        'Suggested commit message: "{}".',
        "### COMMIT: {}",
        "COMMIT:\n{}",
        "```\nCOMMIT: {}\n```",
        "COMMIT: an earlier thought\r\nCOMMIT: {}\r",
    ],
)
def test_a_subject_is_read_however_it_is_marked_up(written):
    report = f"Done.\n\n{written.format(SUBJECT)}\n\nNO TEST: only words changed"
    assert proposal_in(report) == SUBJECT
    assert without_proposal(report) == "Done.\n\nNO TEST: only words changed"


@pytest.mark.parametrize(
    "written",
    [
        f"COMMIT:\n```text\n{WHOLE}\n```",
        f"COMMIT: {SUBJECT}\n\n```\n{WHOLE}\n```",
        f"## Commit message\n\n~~~\n{WHOLE}\n~~~",
        f"```\nCOMMIT: {WHOLE}\n```",
        f"COMMIT:\n```\nCOMMIT: {WHOLE}\n```",
        "**COMMIT:**\n> " + WHOLE.replace("\n", "\n> "),
    ],
)
def test_a_block_gives_a_body_too(written):
    report = f"Done.\n{written}\nThe tests pass."
    assert proposal_in(report) == WHOLE
    assert "Cents" not in without_proposal(report)


def test_code_near_the_line_is_no_part_of_the_message():
    report = "```\n1 failed\n```\nCOMMIT: `fix: it`\n```\n3 passed\n```"
    assert proposal_in(report) == "fix: it"
    assert without_proposal(report) == "```\n1 failed\n```\n```\n3 passed\n```"


@pytest.mark.parametrize(
    "report",
    [
        f"Propose it with {HOW_TO_PROPOSE}.",
        HOW_TO_PROPOSE.replace("with ", "with\n"),
        "COMMIT: <subject>",
        "COMMIT: none",
        "COMMIT:",
        "COMMIT:\nNO TEST: a comment",
        "Commit: `3f2a9c1`",
        "  commit: true",
        "- Commit: not made, as instructed.",
        "COMMIT: none (left uncommitted)",
        "commit 3f2a1bc\nAuthor:     U\nCommit:     U <u@example.invalid>",
        "A template:\n```\n# docs\nCOMMIT: type(scope): subject\n```",
        "COMMIT:\n```text\nnever closed",
        "BEGIN\nCOMMIT\nSELECT 1",
        "I did not commit: you said not to.",
    ],
)
def test_an_echo_or_a_chance_likeness_is_no_proposal(report):
    assert (proposal_in(report), without_proposal(report)) == (None, report)


def test_the_exact_marker_goes_before_a_later_likeness():
    assert proposal_in("COMMIT: fix: it\n- Commit message: see above") == "fix: it"


def test_what_the_agent_was_given_is_not_its_own():
    given = "Parse lines such as\nCOMMIT: hello"
    assert proposal_in(f"COMMIT: feat: parse\n{given}", given) == "feat: parse"
