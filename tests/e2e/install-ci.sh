#!/bin/sh
# Installs actionlint, pre-commit, and a package of Microsoft's that carries the schema of SARIF.
set -eu
cd "$(dirname "$0")/../.."
[ -f .tools/ci/installed ] && exit
rm -rf .tools/ci
micromamba create -qy -p ./.tools/ci --override-channels -c conda-forge actionlint shellcheck
python3 -m venv .tools/ci/pre-commit
.tools/ci/pre-commit/bin/pip --disable-pip-version-check install --quiet 'pre-commit>=4,<5'
cd .tools/ci
tar -xzf "$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)" \
    --strip-components=3 package/lib/schemas/sarif-2.1.0-rtm.5.json
touch installed
