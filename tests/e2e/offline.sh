#!/bin/sh
# Runs a command in a network namespace that has only loopback.
# Usage: tests/e2e/offline.sh .venv/bin/pytest tests/e2e
exec unshare --map-root-user --net \
    sh -c 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"' sh "$@"
