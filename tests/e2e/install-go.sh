#!/bin/sh
# Installs Go, whose test runner the reviews are tried on.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/go/bin/go ] ||
    micromamba create -qy -p ./.tools/go --override-channels -c conda-forge go-nocgo
