#!/bin/sh
# Installs Jest, Mocha and Vitest, on whose tests the proofs are tried.
set -eu
cd "$(dirname "$0")/../.."
[ -f .tools/runners/installed ] && exit
npm install --prefix .tools/runners --silent --no-audit --no-fund jest@29 mocha@11 vitest@3
touch .tools/runners/installed
