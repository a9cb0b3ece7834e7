#!/bin/sh
# Installs the test runners and the rival scanner into the git-ignored .tools/deliveries.
# It needs python3, npm, micromamba and apt-get; the cases also use cargo, javac, cc and make.
# Usage: tests/benchmarks/deliveries/install.sh
set -eu
cd "$(dirname "$0")/../../.."
mkdir -p .tools/deliveries
cd .tools/deliveries

python() {
    python3 -m venv python
    python/bin/pip install -q 'pytest==9.*' pytest-timeout python-dateutil
}

proctor() {
    python3 -m venv proctor
    proctor/bin/pip install -q proctor-agent==0.2.0
}

node() {
    npm install --prefix node --silent --no-audit --no-fund jest@29 mocha@11 ms@2 vitest@3
}

go() {
    micromamba create -qy -p ./go --override-channels -c conda-forge go-nocgo
}

junit() (
    # Unpacked, not installed, so that it needs no root.
    mkdir junit
    cd junit
    apt-get download -qq junit5 libapiguardian-java libopentest4j-java \
        libopentest4j-reporting-java libpicocli-java libunivocity-parsers-java
    for package in *.deb; do dpkg -x "$package" . && rm "$package"; done
)

for part in python proctor node go junit; do
    # The stamp is written last, so an interrupted install is done again.
    [ -f "$part.installed" ] && continue
    rm -rf "$part"
    "$part"
    touch "$part.installed"
done
