#!/bin/sh
# Installs tmux, in which the agents' terminal interfaces are driven, unless it is there already.
set -eu
cd "$(dirname "$0")/../.."
command -v tmux >/dev/null || [ -x .tools/tmux/bin/tmux ] ||
    micromamba create -qy -p ./.tools/tmux --override-channels -c conda-forge tmux
