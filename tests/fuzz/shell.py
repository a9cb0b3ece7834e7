"""No shell text breaks a rule, and none that follows a person's command hides it from the gate.

Run with `python -m tests.fuzz.shell -max_total_time=180`.
"""

import atheris

from tests.fuzz.engine import fuzz
from waypost_protocol.tools import Match, Tool

with atheris.instrument_imports(include=["waypost_server"]):
    from waypost_server import runners
    from waypost_server.reviews.integrity.check_scripts import summarise_recipes
    from waypost_server.runtime import (
        contract_matcher,
        git_hook_bypass,
        identity,
        observations,
        repeat_protection,
    )
    from waypost_server.sessions import edit_scope, self_protection

OWN = self_protection.ProtectedPaths("/nowhere/home", "/nowhere/config.toml")
MATCHERS = [
    contract_matcher.Matcher(Match(command="git push")),
    contract_matcher.Matcher(Match(pattern=r"deploy\b")),
]
SEEDS = [
    "cd a && sudo -u b env -C c X=1 timeout 5 git -C d push --no-verify | tail -n 2 >e 2>&1",
    "set -eo pipefail; for f in $(ls); do sed -i -e s/a/b/ $f || exit 1; done",
    "bash -lc 'uv run deploy' <<EOF | tee x\n`date`\nEOF\n",
    "f() { [ -e a ] && cp -t b c; }; if f; then sleep 1m; else case a in b) mv a b;; esac; fi",
    "export WAYPOST_HOME=/a; waypost session settle e --saw x; sqlite3 ~/waypost.db <<< $'a\\n'",
    "find . -exec rm {} \\; & xargs -n1 curl -X POST -d @- http://a/graphql < <(gh api -f a=b c)",
    "pushd a; git -c core.hooksPath=x commit -nm a; popd; eval npx npm publish; ((i++)); time (a)",
    "pnpm -r --filter a test || yarn workspace b jest; make -C c -f d e; python -m unittest -s f",
]
WORDS = ["\0", "$(", "${", "<<", "\\\n", "''", "--", "sh -c ", "git ", "sleep ", "inf", "²", "\r"]


def denial(command):
    tool = Tool(name="Bash", kind="shell", command=command)
    paths = edit_scope.changed_paths(tool, "/nowhere/work", "/nowhere")
    return self_protection.self_protection_veto(OWN, None, "/nowhere/work", tool, paths)


def target(data):
    text = data.decode(errors="replace")
    tool = Tool(name="Bash", kind="shell", command=text)
    denial(text)
    identity.call_identity(tool, "/nowhere")
    for matcher in MATCHERS:
        assert matcher.matches(tool) == bool(matcher.identities(tool, "/nowhere"))
    repeat_protection.find_risks([], tool, "/nowhere")
    repeat_protection.is_probe(tool, ["git ls-remote"])
    git_hook_bypass.hook_bypass_veto(tool, git_hook_bypass.hooked_commands(tool))
    observations.observe(tool, "ok", 0, "", "/nowhere")
    runners.runs_tests(text)
    runners.may_run_tests(text)
    runners.narrow(text, ["test_a.py"])
    summarise_recipes("a.sh", text)
    assert denial(f"waypost approve # {text}")
    assert denial(f"waypost approve\n{text}")


if __name__ == "__main__":
    fuzz(target, [seed.encode() for seed in SEEDS], WORDS)
