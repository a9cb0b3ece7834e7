#!/bin/sh
# Installs cc-safety-net, which the hook is timed against, into the git-ignored .tools folder.
set -eu
cd "$(dirname "$0")/../.."
PACKAGE="cc-safety-net@2.4.5"
[ "$(cat .tools/safety-net/installed 2>/dev/null)" = "$PACKAGE" ] && exit
npm install --prefix .tools/safety-net --save-exact --no-audit --no-fund "$PACKAGE"
echo "$PACKAGE" >.tools/safety-net/installed
