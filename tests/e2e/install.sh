#!/bin/sh
# Installs what the end-to-end tests drive into the git-ignored .tools folder.
# Usage: tests/e2e/install.sh [agents] [jsonrpc] [bubblewrap] [git-crypt] [llama] [python]
# The default is all but python.
set -eu
cd "$(dirname "$0")/../.."
mkdir -p .tools

AGENTS="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0"
JSONRPC="vscode-jsonrpc@8.2.1"
MODEL="HuggingFaceTB/SmolLM2-135M-Instruct"

need() {
    command -v "$1" >/dev/null || { echo "install.sh: $1 is not on PATH. $2" >&2; exit 1; }
}

agents() {
    # The stamp is written last, so an interrupted install or a changed pin is done again.
    [ "$(cat .tools/agents/installed 2>/dev/null)" = "$AGENTS" ] && return
    need npm "Install Node.js 20 or later."
    # shellcheck disable=SC2086
    npm install --prefix .tools/agents --save-exact --no-audit --no-fund $AGENTS
    echo "$AGENTS" >.tools/agents/installed
}

jsonrpc() {
    [ "$(cat .tools/jsonrpc/installed 2>/dev/null)" = "$JSONRPC" ] && return
    need npm "Install Node.js 20 or later."
    npm install --prefix .tools/jsonrpc --save-exact --no-audit --no-fund "$JSONRPC"
    echo "$JSONRPC" >.tools/jsonrpc/installed
}

# Takes a program, and the Debian package that has it.
from_debian() {
    command -v "$1" >/dev/null && return
    need apt-get "Install $2 with your system's package manager."
    if [ "$(id -u)" = 0 ]; then sudo=; else sudo=sudo; fi
    $sudo apt-get update -q
    $sudo apt-get install -qy "$2"
}

llama() {
    if [ ! -x .tools/llama/bin/llama-server ]; then
        need micromamba "It installs llama.cpp from conda-forge; see mamba.readthedocs.io."
        micromamba create -qy -p ./.tools/llama --override-channels -c conda-forge 'llama.cpp=*=cpu*'
    fi
    [ -f .tools/smollm2.gguf ] && return
    python3 -m venv .tools/convert
    .tools/convert/bin/pip install -q gguf huggingface_hub safetensors ml_dtypes
    HF_HOME=.tools/huggingface .tools/convert/bin/python tests/e2e/gguf_conversion.py \
        "$MODEL" .tools/smollm2.partial
    mv .tools/smollm2.partial .tools/smollm2.gguf
}

# The oldest supported version. conda-forge builds it with profile-guided optimisation, so it needs
# a quarter less time than a plain build, such as pyenv's.
python() {
    [ -f .tools/python/installed ] && return
    need micromamba "It installs Python from conda-forge; see mamba.readthedocs.io."
    micromamba create -qy -p ./.tools/python --override-channels -c conda-forge python=3.11
    touch .tools/python/installed
}

[ $# -gt 0 ] || set -- agents jsonrpc bubblewrap git-crypt llama
for part; do
    case $part in
        agents | jsonrpc | llama | python) "$part" ;;
        bubblewrap) from_debian bwrap bubblewrap ;;
        git-crypt) from_debian git-crypt git-crypt ;;
        *) echo "install.sh: unknown part $part; choose agents, jsonrpc, bubblewrap, git-crypt, llama or python." >&2; exit 2 ;;
    esac
done
