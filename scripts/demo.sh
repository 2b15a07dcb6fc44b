#!/usr/bin/env bash
# Installs what is lacking, builds, and hosts a crowd for bots on loopback, under a policy that you can edit.
set -euo pipefail
cd "$(dirname "$0")/.."

people=2000 bots=50 seconds=600
usage="usage: scripts/demo.sh [--seconds S]   (default $seconds; Ctrl-C ends it sooner)"
while (($#)); do
  case $1 in
    --seconds) seconds=${2:-} && shift $(($# > 1 ? 2 : 1)) ;;
    --seconds=*) seconds=${1#*=} && shift ;;
    -h | --help) echo "$usage" && exit ;;
    *) echo "demo.sh: unknown argument \"$1\"; $usage" >&2 && exit 1 ;;
  esac
done
if ! [[ $seconds =~ ^[0-9]*\.?[0-9]+$ && $seconds =~ [1-9] ]]; then
  echo "demo.sh: --seconds takes a number above 0, not \"$seconds\"" >&2
  exit 1
fi

source scripts/support/setup.sh
install_wasm_compiler
# shellcheck disable=SC2119 # The demo needs no packages beyond the build's own.
install_and_build
tidelock=$TIDELOCK_BUILD/tidelock

folder=$(mktemp -d "${TMPDIR:-/tmp}/tidelock-demo.XXXXXX")
host=
clean_up() {
  if [[ $host ]] && kill "$host" 2>/dev/null; then wait "$host" || true; fi
  rm -f "$folder/demo.key" "$folder/address"
  if cmp -s scripts/policies/default.lua "$folder/policy.lua"; then
    rm -rf "$folder"
  else
    echo "Your policy is kept at $folder/policy.lua"
  fi
}
trap clean_up EXIT
cp scripts/policies/default.lua "$folder/policy.lua"

# The host picks a free port, and says which once it listens. In a process group of its own, it outlasts a Ctrl-C,
# so that the bots leave first; its time limit ends it should this script be killed.
mkfifo "$folder/address"
set -m
"$tidelock" serve --crowd "$people" --policy "$folder/policy.lua" --listen 127.0.0.1:0 --key "$folder/demo.key" \
  --inspect --seconds $((10#0${seconds%.*} + 30)) >"$folder/address" &
host=$!
set +m
exec 3<"$folder/address"
read -r _ _ address <&3
read -r _ _ inspector <&3

cat <<TEXT

$people people walk about, and $bots bots watch them over encrypted UDP at $address.
Edit and save this policy, and watch the figures change (try the far tier's rate, or a typing mistake):

  $folder/policy.lua

Open the inspector to see what each bot is sent, and why:

  $inspector

TEXT
"$tidelock" bots --connect "$address" --key "$folder/demo.key" --count "$bots" --seconds "$seconds"
