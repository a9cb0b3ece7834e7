import pytest

from tests.server.runtime.looking import only_looks
from waypost_server.shell.commands import parse


@pytest.mark.parametrize(
    "text",
    [
        "cd src && grep -rn x . 2>/dev/null | sort | head",
        "sed -n '1,5p' f",
        "awk '$1 > 3 {print $2}' f",
        "git -C a log --oneline; git branch -a; git stash list",
        "find . -name '*.py' -exec wc -l {} +",
        "sleep 5; gh run view 1; curl -s -o /dev/null localhost/health",
        "for f in *; do [ -f $f ] && cat $f; done",
        "node --version",
    ],
)
def test_these_only_look(text):
    assert only_looks(parse(text))


@pytest.mark.parametrize(
    "text",
    [
        "echo x > f",
        "cat a | tee b",
        "sed -Ei s/a/b/ $FILE",
        "awk '{print > \"out\"}' f",
        "find . -delete",
        "find . -exec rm {} +",
        "ls $(make)",
        "git branch -D old",
        "git stash",
        "curl -d a=1 localhost",
        "gh api -X DELETE repos/a/b",
        "pytest",
        "./unheard-of",
    ],
)
def test_these_may_change_things(text):
    assert not only_looks(parse(text))
