"""The common publish, deploy and send commands that are not safe to repeat.

A row that is wrong stops someone's work, so commands that converge on a declared state
(`kubectl apply`, `rsync`, an HTTP PUT) have none. A project adds its own with a contract.
"""

import re
from typing import Literal, NamedTuple

from waypost_server.runtime.access import http_method
from waypost_server.shell.commands import Script, SimpleCommand
from waypost_server.shell.programs import Words, has_flag, operands, plain

EffectKind = Literal["publish", "deploy", "send"]
Reach = Literal["nextCall", "family", "folder"]
"""How far the hold on a lost outcome goes."""

_TABLE: dict[EffectKind, str] = {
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
_LONGEST = max(map(len, _ROWS))

_REHEARSALS = frozenset(
    {"--help", "-help", "-h", "--dry-run", "--dryrun", "--preview-only", "--generate-cli-skeleton"}
)
_SWITCHED_OFF = frozenset({"false", "none"})
_SHORT_DRY_RUN = frozenset({"git", "cargo", "make"})
_LOOPBACK = re.compile(
    r"(?:--url=)?(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?:[:/]|$)"
)


class Effect(NamedTuple):
    kind: EffectKind
    name: str
    """The row that it matched, such as `npm publish`."""
    command: SimpleCommand


def effects_of(script: Script) -> list[Effect]:
    return [effect for command in script.commands if (effect := _effect(command))]


def reach_of(effect: Effect) -> Reach:
    """Pushes and requests are repeated in earnest all day, above all to a server under test."""
    words = effect.command.words
    if effect.name.startswith("curl"):
        return "nextCall" if any(map(_LOOPBACK.match, words)) else "family"
    return "family" if effect.name == "git push" else "folder"


def _effect(command: SimpleCommand) -> Effect | None:
    words = plain(command.words)
    if not words or _rehearses(command.words):
        return None
    if (method := http_method(words)) in ("POST", "PATCH") and not _queries(words):
        return Effect("send", f"{'curl' if words[0] == 'curl' else 'gh api'} {method}", command)
    if words[0] in ("mail", "mailx") and not operands(words[1:], ("-s", "-f", "-u")):
        return None  # With no recipient it reads the mailbox.
    for length in range(1, _LONGEST + 1):
        if kind := _ROWS.get(words[:length]):
            return Effect(kind, " ".join(words[:length]), command)
    return None


def _rehearses(words: Words) -> bool:
    options = (word.partition("=") for word in words)
    return (
        any(name in _REHEARSALS and value not in _SWITCHED_OFF for name, _, value in options)
        or words[1:] == ("--version",)
        or (words[0] == "aws" and words[-1] == "help")
        or (plain(words)[0] in _SHORT_DRY_RUN and has_flag(words, "", "-n"))
    )


def _queries(words: Words) -> bool:
    """GraphQL and search services take their reads by POST."""
    asks = any(word.endswith("graphql") or "/_search" in word for word in words)
    return asks and not any("mutation" in word for word in words)
