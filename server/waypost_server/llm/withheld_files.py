"""The names of files whose content is never sent to a model."""

import re

# Their secrets have no shape that the redactor could know them by.
_CREDENTIALS = re.compile(
    r"(?:^|/)(?:\.env(?:[^a-z/][^/]*)?|\.envrc|[._]netrc|\.pgpass|\.my\.cnf|\.pypirc|\.npmrc"
    r"|\.git-credentials|\.htpasswd|kubeconfig|id_[a-z0-9]+|[^/]+\.(?:env|pem|key|tfstate|tfvars)"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini))?)(?:~|\.(?:bak|old|orig))?$",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(?i)\.env[^/]*[._-](?:example|sample|template|dist)$")


def holds_credentials(path: str) -> bool:
    return bool(_CREDENTIALS.search(path)) and not _TEMPLATE.search(path)
