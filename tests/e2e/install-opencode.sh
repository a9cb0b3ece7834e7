#!/bin/sh
# Installs opencode into the git-ignored .tools folder.
set -eu
cd "$(dirname "$0")/../.."
PACKAGE="opencode-ai@1.19.5"
[ "$(cat .tools/opencode/installed 2>/dev/null)" = "$PACKAGE" ] && exit
npm install --prefix .tools/opencode --save-exact --no-audit --no-fund "$PACKAGE"
echo "$PACKAGE" >.tools/opencode/installed
