#!/usr/bin/env bash
# Installs what is lacking, builds, and prints each of the benchmark's figures beside its target.
# Arguments name the rows to run, and with none all do; --help lists them.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/support/setup.sh
install_and_build "$LUA_PROGRAM" lua-dkjson lua-compat53 gnuplot-nox
install_node_packages spec/bench/colyseus
exec "$LUA_PROGRAM" spec/bench/suite/main.lua "$@"
