import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.server.runtime.looking import only_looks
from waypost_server.runtime.deploy_commands import deploy_commands_in
from waypost_server.runtime.written_paths import written_paths
from waypost_server.shell.commands import Script, parse


def find(text, program):
    return next(command for command in parse(text).commands if command.program == program)


def runs_push(text):
    return any(
        command.program == "git" and command.words[1:2] == ("push",)
        for command in parse(text).commands
    )


@pytest.mark.parametrize(
    "text",
    [
        "make && git push || echo no",
        "make\ngit push &",
        "yes | git push 2>&1 | tail",
        "(cd a; { git push; })",
        'echo "$(git push)"',
        "echo `git push`",
        "X=$(git push)",
        "export X=$(git push)",
        "diff <(git push) f",
        "for r in a b; do git push $r; done",
        "until git push; do sleep 1; done",
        "if a; then b; elif c; then d; else git push; fi",
        "case $x in a) b;; *) git push;; esac",
        "ship() { git push; ship; }; ship",
        "! git push",
        "sudo -u ci env -u X A=1 nice -n 5 nohup timeout -s KILL 60 git push",
        "time git push",
        "time (git push)",
        "command git push",
        "exec git push",
        "git remote | xargs -I {} git push {}",
        "sh -c 'git push'",
        "/bin/bash -euo pipefail -lc \"sh -c 'git push'\"",
        "eval 'git push'",
        "uv run --with x git push",
        r"find . -name .git -exec git push \;",
        "A=1 B='x y' /usr/bin/git push",
        "\\git 'pu'\"sh\"",
        "git \\\n  push",
        "git 2>/dev/null push",
        "cat > f <<EOF && git push\ntext\nEOF",
        "cat <<EOF\n$(git push)\nEOF",
        "bash <<'EOF'\ngit push\nEOF",
        " && ".join(["true"] * 500 + ["git push"]),
    ],
    ids=lambda text: text[:50],
)
def test_a_command_is_found_wherever_it_stands(text):
    assert runs_push(text)


@pytest.mark.parametrize(
    "text",
    [
        "echo git push",
        "git commit -m 'then; git push'",
        "echo '$(git push)'",
        "ls # ; git push",
        "cat > f <<EOF\ngit push\nEOF",
        "cat <<'EOF'\n$(git push)\nEOF",
        "command -v git push",
        "bash -n -c 'git push'",
        "ship() { git push; }",
        "python -c 'git push'",
    ],
)
def test_text_that_does_not_run_is_no_command(text):
    assert parse(text).complete
    assert not runs_push(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            r"""echo 'a b' "c \"d\"" e\ f $'g\n' "$H" """,
            ("echo", "a b", 'c "d"', "e f", "g\n", "$H"),
        ),
        ("python3 -u -m pytest -m slow", ("pytest", "-m", "slow")),
        ("python3 run.py -m slow", ("python3", "run.py", "-m", "slow")),
        ("npx -y vercel@latest deploy", ("vercel", "deploy")),
        ("bash -e ship.sh prod", ("ship.sh", "prod")),
    ],
)
def test_words_are_unquoted_and_unwrapped(text, words):
    assert [command.words for command in parse(text).commands] == [words]


def test_a_redirection_belongs_to_its_own_command():
    commands = parse("a 2>/dev/null && b >out 2>&1 | c >>'my log'; { d; } &>all").commands
    assert [command.redirects for command in commands] == [(), ("out",), ("my log",), ("all",)]


def test_a_command_knows_where_it_stands():
    commands = parse("a || { b; c; }\nif d; then\n  sh -c 'e\nf' &\nfi").commands
    assert [(c.line, c.joined_by, c.context) for c in commands] == [
        (1, ";", "plain"),
        (1, "||", "plain"),
        (1, "||", "plain"),
        (2, ";", "tested"),
        (3, ";", "background"),
        (3, ";", "background"),
    ]


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("make", "."),
        ("cd a && cd ../b; make", "b"),
        ("cd /srv && make 2>&1 | tail", "/srv"),
        ("(cd a); sh -c 'cd b'; cd c | cat; make", "."),
        ("cd a; bash -c 'cd b && make'", "a/b"),
        ("pushd a; popd; make", "."),
        ("env -C a make", "a"),
        ("uv --directory a run make", "a"),
        ("cd $HERE && cd a && make", None),
        ("cd - && make", None),
    ],
)
def test_the_folder_follows_cd(text, folder):
    assert find(text, "make").folder == folder


@pytest.mark.parametrize(
    "text",
    [
        "false",
        "cd . && false && echo done",
        "echo a | false",
        "false | tail -5",
        "true && false 2>&1 | tail",
        "set -o pipefail; false | tail",
        "false || true",
        "false || exit 1; echo",
        "false; echo $?",
        "set -e; false; echo",
        "set -e; false && echo; echo",
        "set -e; set +e; false; echo",
        "set -euo pipefail; false | cat; echo",
        "set -e; (false; echo) || true",
        "set -e; (false; echo); echo",
        "(false); echo",
        "(false || exit 1); echo",
        "false &",
        "! false",
        "echo $(false)",
        "if false; then echo; fi",
        "if true; then false; else echo; fi",
        "bash -c 'false' | cat",
        "bash -ec 'false; echo'",
        "false # a comment",
    ],
)
def test_whether_a_failure_reaches_the_caller_agrees_with_bash(text):
    fails = subprocess.run(["bash", "-c", text], capture_output=True).returncode != 0
    assert find(text, "false").status_reaches_caller == fails


@pytest.mark.parametrize(
    "text",
    [
        "git push 'origin",
        "git push; fi )",
        "git push " + "x" * 10_000_000,
        "(" * 5000 + "git push" + ")" * 5000,
        "echo " + "$(echo " * 3000 + ")" * 3000,
        "sudo " * 5000 + "git push",
        "eval " * 5000 + "git push",
        ")" * 60_000,
        "a|" * 20_000 + '"',
        "a=(" * 10_000,
    ],
    ids=lambda text: repr(text[:16]),
)
def test_what_cannot_be_read_has_no_commands_and_may_do_anything(text):
    assert parse(text) == Script((), complete=False)
    assert not only_looks(parse(text))


@pytest.mark.parametrize("text", ["git push\0", "git push # \0", "git pu\0sh", "git push\0x"])
def test_a_nul_hides_no_command_however_a_shell_takes_it(text):
    script = parse(text)
    assert ("git", "push") in [command.words for command in script.commands]
    assert not script.complete


def test_the_lines_before_a_syntax_error_still_run():
    script = parse("git push\necho 'oops")
    assert [command.words for command in script.commands] == [("git", "push")]
    assert not script.complete


def test_the_grammar_is_loaded_only_when_needed():
    code = (
        "import sys, waypost_server.runtime.loop_detection; sys.exit('tree_sitter' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


WORDS = """a cd git push sudo env eval find -exec cp sed -i curl -X bash -c python -m set npx ''
    if then else fi for in do done while case esac f() x=1 <<E <<< E $( (( )) [[ ]] && ||"""
PIECES = [*WORDS.split(), *"(){}|&;<>!#$`'\"\\\n-\ud800é"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join))
def test_any_text_has_an_outcome_and_a_look_has_no_effects(text):
    script = parse(text)
    writes, effects = written_paths(script), deploy_commands_in(script)
    assert not (only_looks(script) and (writes or effects))
