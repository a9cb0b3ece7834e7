import pytest

from waypost_server.runtime.deploy_commands import deploy_commands_in
from waypost_server.shell.commands import parse


@pytest.mark.parametrize(
    ("text", "kind", "name"),
    [
        ("npm test && npm --workspace a publish | tail", "publish", "npm publish"),
        ("git -C a push origin main", "publish", "git push"),
        ("python -m twine upload dist/*", "publish", "twine upload"),
        ("npm publish --dry-run=false", "publish", "npm publish"),
        ("terraform -chdir=prod apply -auto-approve", "deploy", "terraform apply"),
        ("npx wrangler@4 deploy", "deploy", "wrangler deploy"),
        ("helm install -n prod app .", "deploy", "helm install"),
        ("echo hi | mail -s Hello a@example.org", "send", "mail"),
        ("gh pr create --title 'Fix --help'", "send", "gh pr create"),
        ("curl -sX POST example.org/hook", "send", "curl POST"),
        ("curl -d a=1 example.org/hook", "send", "curl POST"),
        ("gh api graphql -f query='mutation { a }'", "send", "gh api POST"),
    ],
)
def test_these_are_not_safe_to_repeat(text, kind, name):
    assert [(effect.kind, effect.name) for effect in deploy_commands_in(parse(text))] == [
        (kind, name)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "npm publish --dry-run",
        "git push -n",
        "kubectl create ns a --dry-run=client",
        "gh pr create --help",
        "aws sns publish help",
        "terraform plan",
        "kubectl apply -f app.yaml",
        "curl -fsSL example.org",
        "curl -G -d q=1 example.org",
        "curl -X PUT -d a=1 example.org",
        "gh api graphql -f query='{ viewer { login } }'",
        "echo npm publish",
        "git stash push",
        "mail",
        "pytest",
    ],
)
def test_rehearsals_reads_and_mentions_are_safe(text):
    assert deploy_commands_in(parse(text)) == []
