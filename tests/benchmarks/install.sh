#!/bin/sh
# Installs the programs that Waypost is timed against into the git-ignored .tools folder.
set -eu
cd "$(dirname "$0")/../.."
PACKAGES="cc-safety-net@2.4.5 backlog.md@1.52.0"
[ "$(cat .tools/peers/installed 2>/dev/null)" = "$PACKAGES" ] && exit
npm install --prefix .tools/peers --save-exact --no-audit --no-fund $PACKAGES
echo "$PACKAGES" >.tools/peers/installed
