"""An agent may write about `/waypost accept`, and may not post it."""

import pytest

from waypost_protocol.tools import Tool
from waypost_server.sessions.self_protection import ProtectedPaths, self_protection_veto

LINE = "/waypost accept f-a1b2"
URL = "repos/acme/shop/issues/7/comments"


def is_denied(cwd, **tool):
    own = ProtectedPaths("/nowhere/home", "/nowhere/config.toml")
    return bool(self_protection_veto(own, None, str(cwd), Tool(**tool), []))


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        (f'gh pr comment 7 --body "{LINE}"', True),
        ('gh -R acme/shop issue comment 7 -b "Fine.\n/waypost accept $ID"', True),
        (f"echo {LINE} | gh pr comment 7 -F -", True),
        (f"cat > new.md <<E\n{LINE}\nE\ngh pr comment -F new.md", True),
        ("gh pr comment 7 --body-file=body.md", True),
        ("cat body.md | gh pr comment 7 -F -", True),
        ('gh pr comment 7 --body "$(cat body.md)"', True),
        (f"gh api {URL} -F body=@body.md", True),
        (f"""curl $API/{URL} -d '{{"body": "{LINE}"}}'""", True),
        (f"""python -c 'post("{URL}", body="{LINE}")'""", True),
        (f"gh pr comment 7 --body 'If you agree, post `{LINE}`'", False),
        (f"gh pr comment 7 --body 'Please post:\n```\n{LINE}\n```'", False),
        (f"gh api {URL} | grep '{LINE}'", False),
        (f"grep -r '{LINE}' docs && gh pr comment 7 --body Done", False),
        (f"echo '{LINE}' >> docs/ci.md; git commit -am '{LINE}'", False),
    ],
)
def test_commands(tmp_path, command, denied):
    (tmp_path / "body.md").write_text(f"Intended.\r\n{LINE}\r\n")
    assert is_denied(tmp_path, name="Bash", kind="shell", command=command) == denied


@pytest.mark.parametrize(
    ("name", "kind", "denied"),
    [
        ("mcp__github__add_issue_comment", "other", True),
        ("mcp__playwright__browser_type", "other", True),
        ("mcp__github__search_issues", "other", False),
        ("mcp__github__create_or_update_file", "other", False),
        ("Write", "edit", False),
    ],
)
def test_other_tools(tmp_path, name, kind, denied):
    assert is_denied(tmp_path, name=name, kind=kind, input={"a": [{"body": LINE}]}) == denied
