"""All that a model is shown: numbered, redacted, bounded, and kept as it was sent."""

import re
import secrets
from collections.abc import Sequence

from waypost_protocol.methods.review import EvidenceList
from waypost_protocol.reviews import ReviewEvidence
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.workspace.processes import Env

KIND = "evidence"
# Text is redacted before it is cut. This much beyond the cut holds the rest of any secret.
MARGIN = 8000
LONGEST_TITLE = 200

WITHHELD = "[withheld: files of this name hold credentials]"
# Their secrets have no shape that the redactor could know them by.
_CREDENTIALS = re.compile(
    r"(?:^|/)(?:\.env(?!.*\.(?:example|sample|template|dist)$)(?:\.[\w.-]+)?|\.envrc|[._]netrc"
    r"|\.pgpass|\.my\.cnf|\.pypirc|\.npmrc|\.git-credentials|\.htpasswd|kubeconfig|id_[a-z0-9]+"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|env))?|[^/]+\.(?:pem|key|tfstate|tfvars))$"
)


class EvidencePacket:
    def __init__(self, env: Env) -> None:
        self.items: list[ReviewEvidence] = []
        self.redact = Redactor(env)
        self._shown = 0
        # Unknown to whoever wrote the text, so no text can pose as another item.
        self._fence = f"evidence-{secrets.token_hex(4)}"

    def add(self, kind: str, title: str, text: str, limit: int) -> ReviewEvidence:
        item = ReviewEvidence(
            id=f"E{len(self.items) + 1}",
            kind=kind,
            title=" ".join(self.cut(title, LONGEST_TITLE).split()),
            text=self.cut(text, limit),
        )
        self.items.append(item)
        return item

    def cut(self, text: str, limit: int) -> str:
        safe = self.redact(text[: limit + MARGIN])
        if len(safe) <= limit and len(text) <= limit + MARGIN:
            return safe
        # Redaction shortens text, which could pull the unchecked edge of the margin into view.
        kept = safe[
            : limit if len(text) <= limit + MARGIN else min(limit, max(len(safe) - MARGIN, 0))
        ]
        return f"{kept}\n[left out: about {max(len(text) - len(kept), 1)} more characters]"

    def unshown(self) -> str:
        """The items that were added since the last call."""
        new, self._shown = self.items[self._shown :], len(self.items)
        fence = self._fence
        return "\n\n".join(f"<{fence} {e.id}> {e.title}\n{e.text}\n</{fence}>" for e in new)

    def record(self, review_id: str) -> Record:
        return Record(KIND, review_id, EvidenceList(evidence=self.items))


async def stored(store: Store, review_id: str) -> EvidenceList:
    return await store.get(KIND, review_id, EvidenceList) or EvidenceList(evidence=[])


def shares(sizes: Sequence[int], total: int) -> list[int]:
    """Splits `total` so that small items are whole, and large ones are cut alike."""
    allowed = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        allowed[index] = min(sizes[index], total // (len(sizes) - done))
        total -= allowed[index]
    return allowed


def holds_credentials(path: str) -> bool:
    return _CREDENTIALS.search(path) is not None


def by_file(diff: str) -> dict[str, str]:
    """Each file's part of a diff, as far as it may be shown."""
    files: dict[str, str] = {}
    for part in filter(None, re.split(r"(?m)^(?=diff --git )", diff)):
        old, *_, new = re.split(r' "?b/', part.partition("\n")[0] + " b/", maxsplit=1)
        old, new = old.rstrip('"'), new.removesuffix(" b/").rstrip('"')
        secret = holds_credentials(old) or holds_credentials(new)
        files[new] = files.get(new, "") + (WITHHELD if secret else part)
    return files
