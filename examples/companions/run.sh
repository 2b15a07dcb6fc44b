#!/usr/bin/env bash
# Runs three peers on this machine, and prints what each ends up seeing. It needs a build.
# LUA is the command that starts the Lua of that build: lua5.4, or luajit.
set -euo pipefail
here=$(dirname "$0")
export LUA_CPATH="${TIDELOCK_BUILD:-$here/../../build}/lua/?.so;;"
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

read -ra lua <<<"${LUA:-lua5.4}"
names=(ada bo cy)
processes=()
for name in "${names[@]}"; do
  "${lua[@]}" "$here/companion.lua" "$folder" "$name" >"$folder/$name.seen" &
  processes+=($!)
done
status=0
for process in "${processes[@]}"; do wait "$process" || status=1; done
for name in "${names[@]}"; do sed "s/^/$name: /" "$folder/$name.seen"; done
exit $status
