"""The common publish, deploy and send commands that are not safe to repeat.

A row that is wrong stops someone's work, so commands that converge on a declared state
(`kubectl apply`, `rsync`, an HTTP PUT) have none. A project adds its own with a contract.
"""

import re
from typing import Literal, NamedTuple

from waypost_server.runtime.command_kinds import http_method
from waypost_server.shell.commands import Script, SimpleCommand
from waypost_server.shell.programs import Words, has_flag, normalise, operands

DeployKind = Literal["publish", "deploy", "send"]
Scope = Literal["nextCall", "family", "folder"]
"""For whom, or how long, the repeat of an unconfirmed call is denied."""

_TABLE: dict[DeployKind, str] = {
    "publish": """
        git push, npm publish, pnpm publish, yarn publish, yarn npm publish, bun publish,
        cargo publish, twine upload, uv publish, poetry publish, hatch publish, flit publish,
        pdm publish, gem push, dotnet nuget push, mvn deploy, gradle publish, gradlew publish,
        docker push, docker image push, podman push, helm push, vsce publish, ovsx publish,
        lerna publish, changeset publish, gh release create, gh release upload, gh repo create,
        gh gist create, glab release create, make publish, make release, npm run release""",
    "deploy": """
        terraform apply, terraform destroy, tofu apply, tofu destroy, pulumi up, pulumi destroy,
        helm install, helm upgrade, helm rollback, kubectl create, kubectl rollout restart,
        kubectl rollout undo, cdk deploy, sam deploy, serverless deploy, sls deploy, fly deploy,
        flyctl deploy, vercel deploy, vercel --prod, netlify deploy, firebase deploy, railway up,
        wrangler deploy, wrangler pages deploy, gcloud app deploy, gcloud run deploy,
        gcloud functions deploy, aws cloudformation deploy, aws cloudformation create-stack,
        aws ec2 run-instances, aws lambda invoke, gh workflow run, gh run rerun, gh pr merge,
        make deploy, npm run deploy, pnpm run deploy, yarn deploy, yarn run deploy,
        bun run deploy""",
    "send": """
        sendmail, mail, mailx, msmtp, git send-email, gh pr create, gh pr comment, gh pr review,
        gh issue create, gh issue comment, glab mr create, glab mr note, glab issue create,
        aws ses send-email, aws sesv2 send-email, aws sns publish, aws sqs send-message,
        gcloud pubsub topics publish""",
}
_ROWS = {tuple(row.split()): kind for kind, rows in _TABLE.items() for row in rows.split(",")}
_MAX_ROW_WORDS = max(map(len, _ROWS))
_PROBES = {
    name.strip(): [probe.strip() for probe in probes.split(",")]
    for names, probes in {
        # After a commit it is another push.
        "git push": "git ls-remote, git fetch, git pull, git commit",
        "npm publish, pnpm publish, yarn publish, bun publish": "npm view, npm info",
        "cargo publish": "cargo info, cargo search",
        "docker push, docker image push": "docker manifest inspect",
        "gh pr create, gh pr comment, gh pr review, gh pr merge": "gh pr view, gh pr list",
        "gh issue create, gh issue comment": "gh issue view, gh issue list",
        "gh release create, gh release upload": "gh release view, gh release list",
        "gh workflow run, gh run rerun": "gh run list, gh run view",
        "terraform apply, terraform destroy": "terraform plan",
        "tofu apply, tofu destroy": "tofu plan",
        "pulumi up, pulumi destroy": "pulumi preview",
        "helm install, helm upgrade, helm rollback": "helm history, helm status",
        "kubectl create": "kubectl get",
        "kubectl rollout restart, kubectl rollout undo": "kubectl rollout history",
    }.items()
    for name in names.split(",")
}

_DRY_RUN_OPTIONS = frozenset(
    {"--help", "-help", "-h", "--dry-run", "--dryrun", "--preview-only", "--generate-cli-skeleton"}
)
_SWITCHED_OFF = frozenset({"false", "none"})
_SHORT_DRY_RUN = frozenset({"git", "cargo", "make"})
_LOOPBACK = re.compile(
    r"(?:--url=)?(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?:[:/]|$)"
)


class DeployCommand(NamedTuple):
    """A command that publishes, deploys or sends."""

    kind: DeployKind
    name: str
    """The row that it matched, such as `npm publish`."""
    command: SimpleCommand

    @property
    def probes(self) -> list[str]:
        """The commands that show whether it took effect."""
        return _PROBES.get(self.name, [])

    @property
    def scope(self) -> Scope:
        # Pushes and requests are repeated in earnest all day, above all to a server under test.
        if self.name.startswith("curl"):
            return "nextCall" if any(map(_LOOPBACK.match, self.command.words)) else "family"
        return "family" if self.name == "git push" else "folder"


def deploy_commands_in(script: Script) -> list[DeployCommand]:
    return [found for command in script.commands if (found := _match(command))]


def _match(command: SimpleCommand) -> DeployCommand | None:
    words = normalise(command.words)
    if not words or _is_dry_run(command.words):
        return None
    if (method := http_method(words)) in ("POST", "PATCH") and not _is_query(words):
        return DeployCommand(
            "send", f"{'curl' if words[0] == 'curl' else 'gh api'} {method}", command
        )
    if words[0] in ("mail", "mailx") and not operands(words[1:], ("-s", "-f", "-u")):
        return None  # With no recipient it reads the mailbox.
    for length in range(1, _MAX_ROW_WORDS + 1):
        if kind := _ROWS.get(words[:length]):
            return DeployCommand(kind, " ".join(words[:length]), command)
    return None


def _is_dry_run(words: Words) -> bool:
    options = (word.partition("=") for word in words)
    return (
        any(name in _DRY_RUN_OPTIONS and value not in _SWITCHED_OFF for name, _, value in options)
        or words[1:] == ("--version",)
        or (words[0] == "aws" and words[-1] == "help")
        or (normalise(words)[0] in _SHORT_DRY_RUN and has_flag(words, "", "-n"))
    )


def _is_query(words: Words) -> bool:
    """Whether a POST only reads, as one to a GraphQL or search service may."""
    asks = any(word.endswith("graphql") or "/_search" in word for word in words)
    return asks and not any("mutation" in word for word in words)
