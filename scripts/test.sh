#!/usr/bin/env bash
# Installs what is lacking, builds, and runs the specs. Arguments go to busted.
# TIDELOCK_BUILD names the build folder; TIDELOCK_SANITIZE and TIDELOCK_WERROR set the CMake options of those names.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/support/setup.sh
install_and_build lua5.4 lua-busted lua-socket lua-dkjson

lua=("$(command -v lua5.4)")
if [[ ${TIDELOCK_SANITIZE:-} == *address* ]]; then
  # Unlike LD_PRELOAD, the loader's option is not inherited by the shell tools that specs run.
  loader=$(ldd "${lua[0]}" | awk '$1 ~ /^\/.*\/ld/ { print $1 }')
  runtime=$(ldd "$TIDELOCK_BUILD/lua/tidelock.so" | awk '$1 ~ /^libasan/ { print $1 }')
  lua=("$loader" --preload "$runtime" "${lua[0]}")
fi
busted=/usr/bin/busted
[[ -f $busted ]] || busted=$(command -v busted)

tally=$(mktemp)
trap 'rm -f "$tally"' EXIT
status=0
TIDELOCK_TALLY=$tally "${lua[@]}" "$busted" --helper=spec/support/tally.lua "$@" || status=$?
passed=$(grep -c passed "$tally" || true)
failed=$(grep -c failed "$tally" || true)
# A crash, or a leak found at exit, is a failure that no spec reports.
if ((status != 0 && failed == 0)); then failed=1; fi
echo "$passed passed, $failed failed"
((failed == 0))
