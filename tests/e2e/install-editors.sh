#!/bin/sh
# Installs what the editor tests drive: code-server and Neovim into the git-ignored .tools folder,
# the extension's packages into clients/vscode/node_modules, and Chromium if there is none.
set -eu
cd "$(dirname "$0")/../.."
mkdir -p .tools

need() {
    command -v "$1" >/dev/null || { echo "install-editors.sh: $1 is not on PATH. $2" >&2; exit 1; }
}

# The stamp is written last, so an interrupted install or a changed pin is done again.
conda() {
    [ "$(cat ".tools/$1/installed" 2>/dev/null)" = "$2" ] && return
    need micromamba "It installs $1 from conda-forge; see mamba.readthedocs.io."
    micromamba create -qy -p "$(cd .tools && pwd -P)/$1" --override-channels -c conda-forge "$2"
    echo "$2" >".tools/$1/installed"
}

conda code-server code-server=4.114.0
conda nvim 'nvim=0.12.*'

if ! command -v chromium >/dev/null; then
    need apt-get "Install Chromium with your system's package manager."
    if [ "$(id -u)" = 0 ]; then sudo=; else sudo=sudo; fi
    $sudo apt-get update -q
    $sudo apt-get install -qy --no-install-recommends chromium fonts-liberation
fi

cd clients/vscode
if ! cmp -s package-lock.json node_modules/installed; then
    need npm "Install Node.js 20 or later."
    npm ci --no-audit --no-fund
    cp package-lock.json node_modules/installed
fi
