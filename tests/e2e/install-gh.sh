#!/bin/sh
# Installs GitHub's `gh`, through which pull requests are opened on a stand-in for GitHub.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/gh/bin/gh ] ||
    micromamba create -qy -p ./.tools/gh --override-channels -c conda-forge gh
