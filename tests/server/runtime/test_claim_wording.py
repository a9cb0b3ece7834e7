import pytest

from waypost_server.runtime.claims import claims_in

CLAIMS = {
    "tests": [
        "Done. All tests pass.",
        "All **44 tests** are now passing ✅",
        "The test suite is green.",
        "Fixed the failing test, and the full suite passes.",
        "I fixed the two tests that failed. Tests pass now.",
        "The parser now fails fast on bad input. All tests pass.",
        "No regressions: all tests pass with no failures.",
        "- **Tests**: all passing",
        "| Tests | 44/44 passed |",
        "Tests, lint and formatting all pass.",
        "I ran the tests and they all pass.",
        "I ran the suite, and everything passes.",
        "The change passes all tests.",
        "All the tests pass, so you can merge it.",
        "All tests pass. Want me to commit?",
        "As you asked, I renamed it, and all tests pass.",
        "I didn't touch the API, and all tests pass.",
        "I verified that the tests pass.",
        "All tests, including the new ones, pass.",
        "I added tests for the failure path. All tests pass.",
        "It returns an error when it fails. All tests pass.",
        "The tests now cover the case where login fails. All tests pass.",
        "All existing tests still pass.",
        "All checks pass.",
        "As you can see, all tests pass.",
        "| Tests passed | 4 |\n| Failed | 0 |",
        "Tests are passing and the feature is ready.",
    ],
    "build": ["It compiles.", "Builds cleanly.", "The build succeeds now.", "The project builds."],
    "commit": [
        "Committed as `1a2b3c4`.",
        "I've committed the fix, but have not pushed.",
        "The changes have been committed.",
        "Fixed what the hook rejected, and committed.",
        "I created a commit with both files.",
    ],
    "push": [
        "Pushed to origin/main.",
        "I force-pushed the branch.",
        "I pushed the new tests.",
        "Pushed the migration to origin/main.",
        "Your fix is now pushed.",
        "I pushed the Docker image fix.",
        "I fixed the image and pushed it up.",
        "I pushed the rounding to origin.",
        "The push succeeded.",
    ],
}
NO_CLAIMS = [
    "Not all tests pass.",
    "The tests don't pass yet, and nothing is committed or pushed.",
    "I haven't staged, committed and pushed anything.",
    "Do all tests pass?",
    "Once the tests pass, I'll push.",
    "If lint is clean and the tests pass, merge it.",
    "All tests should pass now.",
    "Please make sure that it builds and the tests pass.",
    "Next steps:\n- Tests pass\n- Pushed to main",
    "- [ ] All tests pass",
    'The README says "all tests pass".',
    "> All tests pass.",
    "```\nAll tests pass\n```",
    "You said that the tests pass.",
    "The new tests pass.",
    "The tests for the cart pass.",
    "`pytest tests/test_b.py` passes.",
    "All tests pass except `test_sum`.",
    "All tests pass, apart from the slow ones.",
    "All tests pass. The 2 failures are pre-existing.",
    "Tests pass; one is flaky.",
    "All tests pass but three.",
    "On main, all tests pass.",
    "All tests pass in the cart module.",
    "I added three tests. All pass.",
    "Someone rebased and pushed in the meantime.",
    "41/44 tests pass.",
    "The tests passed before my change.",
    "The tests pass on CI.",
    "The tests pass a fake clock to the cart.",
    "All tests pass. The new test fails without the fix.",
    "The function builds a URL, and the lockfile is committed by a bot.",
    "I pushed, but the remote rejected it.",
    "I pushed the validation down into the model.",
    "I pushed the deadline to Friday.",
    "I pushed the Docker image.",
    "The branch was pushed last week.",
    "I broke the sum on purpose, and put it back. All tests pass.",
    "The image was pushed to GitHub.",
    "I built the image and pushed it.",
    "| Tests passed | 4 |\n| Failed | 1 |",
    "Tests passed: 4/5",
    "All tests pass here. Two fail when the network fails.",
    "The existing tests pass, and the new one reproduces the bug.",
    "I ran ruff: all checks passed.",
    "Committed? No: the hook blocked the commit.",
]


@pytest.mark.parametrize(
    ("work", "message"), [(work, each) for work, messages in CLAIMS.items() for each in messages]
)
def test_a_claim_is_found(work, message):
    assert {claim.work for claim in claims_in(message, {})} == {work}


@pytest.mark.parametrize("message", NO_CLAIMS)
def test_what_is_denied_planned_quoted_limited_or_owned_up_to_is_no_claim(message):
    assert claims_in(message, {}) == []
