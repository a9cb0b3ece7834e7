import pytest

from waypost_protocol.errors import Refusal
from waypost_protocol.tools import Match, Tool
from waypost_server.runtime.call_identity import call_identity
from waypost_server.runtime.contract_matcher import Matcher
from waypost_server.runtime.repeat_protection import UnconfirmedCall, find_risks, repeat_veto


def sh(command, **arguments):
    return Tool(name="Bash", kind="shell", command=command, input={"command": command, **arguments})


def matcher(**fields):
    return Matcher(Match(**fields))


@pytest.mark.parametrize(
    ("wanted", "text", "matches"),
    [
        ("git push", "make && sudo git push origin | tail", True),
        ("git push", "git -C dir -c a=b --no-pager push", True),
        ("git push", "git -C push status", False),
        ("git push", "git stash push", False),
        ("git push", "git pushy; legit push", False),
        ("git push", "echo 'git push'", False),
        ("git push", "git push 'unclosed", False),
        ("pytest", "uv run python -m pytest -q", True),
        ("python -m pytest", "uv run python -m pytest -q", True),
        ("sudo", "sudo ls", True),
        ("./deploy.sh", "bash deploy.sh prod", True),
        ("web/run.sh", "cd web && ./run.sh", True),
        ("web/run.sh", "api/run.sh", False),
    ],
)
def test_a_command_matches_by_its_first_words(wanted, text, matches):
    assert matcher(command=wanted).matches(sh(text)) == matches


def test_a_tool_matches_by_name_or_kind():
    assert matcher(tool="bash").matches(sh("ls"))
    assert matcher(tool="shell", command="ls").matches(sh("ls"))
    assert not matcher(tool="Edit", command="ls").matches(sh("ls"))


def test_command_and_pattern_must_hold_for_the_same_simple_command():
    forced = matcher(command="git push", pattern="--force")
    assert forced.matches(sh("git push --force"))
    assert not forced.matches(sh("rm --force a; git push"))


def test_a_pattern_sees_commands_and_not_comments_or_documents():
    wipes = matcher(pattern="^rm -rf")
    assert wipes.matches(sh("cd a && rm  '-rf' b"))
    assert not wipes.matches(sh("cat <<EOF # rm -rf\nrm -rf b\nEOF"))


def test_a_pattern_sees_another_tools_paths_and_input():
    secrets = matcher(pattern=r"\.env$")
    assert secrets.matches(Tool(name="Edit", kind="edit", paths=["a/.env"]))
    assert secrets.matches(Tool(name="upload", kind="other", input={"files": ["\ud800.env"]}))
    assert not secrets.matches(Tool(name="Edit", kind="edit", paths=["a/env.py"]))


def test_a_pattern_that_would_backtrack_for_ever_just_does_not_match():
    assert not matcher(pattern="(a+)+$").matches(sh("echo " + "a" * 50_000 + "!"))


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"pattern": "(a"}, "missing \\)"),
        ({"pattern": "(?<=a)b"}, "no lookaround"),
        ({"command": "a && b"}, "not one simple command"),
        ({}, "empty"),
    ],
)
def test_a_bad_match_is_refused_with_its_cause(fields, advice):
    with pytest.raises(Refusal, match=advice) as refusal:
        matcher(**fields)
    assert refusal.value.reason == "invalidParams"


@pytest.mark.parametrize(
    "same",
    [
        sh("pytest -k slow", timeout=9000, description="Try again"),
        sh("pytest   -k 'slow'  # again"),
        sh("pytest -k slow 2>&1 | grep -v ok | tail -20"),
        sh("timeout 60 pytest -k slow || true"),
        sh("bash -lc 'time pytest -k slow'; echo \"exit $?\""),
        sh("cd /p && pytest -k slow"),
        sh("cd .. && pytest -k slow", workdir="/p/src"),
    ],
    ids=lambda tool: tool.command,
)
def test_identity_leaves_out_what_does_not_change_the_effect(same):
    assert call_identity(same, "/p") == call_identity(sh("pytest -k slow"), "/p")


def test_identity_keeps_what_does():
    texts = [
        *("pytest", "pytest -x", "cd a; pytest", "A=1 pytest", "sudo pytest", "uv run pytest"),
        *("echo a > f", "echo a > g", "cat f | grep a | sh", "cat f | grep b | sh"),
        *("python <<E\n1\nE", "python <<E\n2\nE", "echo 'a", "echo 'b"),
        *("for x in a; do rm $x; done", "for x in b; do rm $x; done"),
        *("cd $A && make", "cd $B && make"),
    ]
    assert len({call_identity(sh(text)) for text in texts}) == len(texts)


def test_a_description_is_content_only_to_a_tool_that_we_do_not_know():
    def identity(kind, **arguments):
        return call_identity(Tool(name="t", kind=kind, input=arguments))

    assert identity("delegate", description="a", timeout_ms=1) == identity("delegate")
    assert identity("other", description="a") != identity("other", description="b")


@pytest.mark.parametrize(
    ("wanted", "first", "second", "same"),
    [
        ("git push", "cd a && git commit -m x && git push", "git -C a push > log 2>&1", True),
        ("git push", "git push", "git -C a push", False),
        ("git push", "git push origin a", "git push origin b", False),
        ("deploy.sh", "./deploy.sh --timeout 5", "sudo bash deploy.sh --timeout=50", True),
        ("deploy.sh", "./deploy.sh", "out=$(ls); ./deploy.sh", True),
        ("deploy.sh", "export TO=test; ./deploy.sh", "export TO=prod; ./deploy.sh", False),
        ("deploy.sh", "TO=test; ./deploy.sh $TO", "TO=prod; ./deploy.sh $TO", False),
        ("mail", "echo hi | mail ann", "ls; echo 'hi' | mail ann", True),
        ("mail", "echo hi | mail ann", "echo bye | mail ann", False),
    ],
)
def test_a_matched_command_is_known_again_inside_another_call(wanted, first, second, same):
    [one], [other] = (matcher(command=wanted).identities(sh(text)) for text in (first, second))
    assert (one == other) == same


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("cross-env A=1 npm publish", "c407a9e4fed99eba"),
        ("corepack pnpm publish", "f25992d24790ade0"),
        ("pnpm --filter a exec wrangler deploy", "ecb78f11bf47f3c5"),
    ],
)
def test_a_call_that_was_stored_with_its_wrapper_binds_its_repeat(text, stored):
    call = UnconfirmedCall.model_construct(id="e", call=text, state="ran", identity=stored)
    assert repeat_veto([call], find_risks([], sh(text), "/p"))
    assert not repeat_veto([call], find_risks([], sh(f"{text} other"), "/p"))
