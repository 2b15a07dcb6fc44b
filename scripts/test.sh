#!/usr/bin/env bash
# Installs what is lacking, builds, and runs the specs: scripts/test.sh [--extra | --all] [BUSTED ARGUMENTS]
# By default it leaves out the files in spec/support/extra.txt, which need a browser, a cross compiler or the like.
# --extra runs only those, and --all runs both sets. With arguments for busted, only what they name is run.
#
# TIDELOCK_LUA, TIDELOCK_SANITIZE and TIDELOCK_WERROR set the CMake options of those names.
# TIDELOCK_TARGETS lists the CMake targets to build, if not all.
# TIDELOCK_SKIP is a regular expression for files to leave out.
# TIDELOCK_BUILD names the build folder, by default build, or build-luajit with TIDELOCK_LUA=luajit.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/support/setup.sh

extra=$(grep -v '^#' spec/support/extra.txt | paste -sd '|')
wanted=usual
if [[ ${1:-} == --extra || ${1:-} == --all ]]; then wanted=${1#--} && shift; fi

# The longest come first, so that none of them is left to run alone at the end.
list_files() {
  {
    grep -v '^#' spec/support/longest.txt
    find spec -name node_modules -prune -o -name '*_spec.lua' -print | sort
  } | awk -v skip="${TIDELOCK_SKIP:-^$}" -v extra="$extra" -v wanted="$wanted" \
    '$0 !~ skip && !seen[$0]++ && (wanted == "all" || ($0 ~ extra) == (wanted == "extra"))'
}

if (($#)); then files="$*"; else files=$(list_files); fi
packages=("$LUA_PROGRAM" lua-busted lua-socket lua-dkjson openssl g++ iproute2 locales ccache)
if [[ $TIDELOCK_LUA == luajit ]]; then packages+=(lua-compat53); fi
if [[ $files =~ $extra ]]; then
  install_wasm_compiler
  install_node_tools
  install_nginx
  packages+=(chromium git file dpkg-dev luarocks lua5.1 gnuplot-nox)
fi
if [[ $files == *spec/examples/box2d* ]]; then packages+=(libbox2d-dev); fi
if [[ $files == *spec/examples/love* && $TIDELOCK_LUA == luajit ]]; then packages+=(love xvfb xdotool); fi
if [[ $files == *spec/portable* && $TIDELOCK_LUA != luajit && -z ${TIDELOCK_SANITIZE:-} ]]; then
  packages+=(qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross)
  TIDELOCK_TARGETS="${TIDELOCK_TARGETS:-all} tidelock_spec_portable_builds"
fi
install_and_build "${packages[@]}"

lua=("$(command -v "$LUA_PROGRAM")")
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
export TIDELOCK_TALLY=$tally
run=("${lua[@]}" "$busted" --helper=spec/support/tally.lua)

# Takes the command, with a file as its last word. The output is shown only if that fails.
run_file() {
  local output TIMEFORMAT=$'\n%1R %1U %1S'
  if output=$({ time "$@"; } 2>&1); then
    awk -v file="${*: -1}" '{ printf "%5.1f s, %5.1f of CPU  %s\n", $1, $2 + $3, file }' <<<"${output##*$'\n'}"
  else
    printf 'FAILED  %s\n%s\n' "${*: -1}" "$output"
    return 1
  fi
}
export -f run_file

status=0
if (($#)); then
  "${run[@]}" "$@" || status=$?
else
  # Two more than there are cores, since many specs wait on sockets more than they compute.
  export TIDELOCK_WHOLE_FILES=1
  xargs -n 1 -P "$(($(getconf _NPROCESSORS_ONLN) + 2))" bash -c 'run_file "$@"' run_file "${run[@]}" <<<"$files" ||
    status=$?
fi
passed=$(grep -c passed "$tally" || true)
failed=$(grep -c failed "$tally" || true)
# A crash, or a leak found at exit, is a failure that no spec reports.
if ((status != 0 && failed == 0)); then failed=1; fi
echo "$passed passed, $failed failed"
((failed == 0))
