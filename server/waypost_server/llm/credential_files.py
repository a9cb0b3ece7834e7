"""The names of files whose content is never sent to a model."""

import re

# Their secrets have no shape that the redactor could know them by.
_CREDENTIALS = re.compile(
    r"(?:^|/)(?:\.env(?!.*\.(?:example|sample|template|dist)$)(?:\.[\w.-]+)?|\.envrc|[._]netrc"
    r"|\.pgpass|\.my\.cnf|\.pypirc|\.npmrc|\.git-credentials|\.htpasswd|kubeconfig|id_[a-z0-9]+"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|env))?|[^/]+\.(?:pem|key|tfstate|tfvars))$"
)


def holds_credentials(path: str) -> bool:
    return _CREDENTIALS.search(path) is not None
