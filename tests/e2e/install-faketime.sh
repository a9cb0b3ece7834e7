#!/bin/sh
# Installs libfaketime, which moves the clock of one daemon, unless it is there already.
set -eu
command -v faketime >/dev/null && exit
if [ "$(id -u)" = 0 ]; then sudo=; else sudo=sudo; fi
$sudo apt-get update -q
$sudo apt-get install -qy faketime
