#!/usr/bin/env bash
# Fuzzes the parsers under ASan and UBSan: spec/fuzz/run.sh [SECONDS] [TARGET...], by default 10 seconds for each target.
# FUZZ_CORPUS is the folder that keeps inputs from run to run, with the logs and any input that failed.
# FUZZ_JOBS targets run at once, by default one for each core.
set -euo pipefail
corpus=${FUZZ_CORPUS:+$(realpath -m "$FUZZ_CORPUS")}
cd "$(dirname "$0")/../.."
source scripts/support/setup.sh

seconds=10
if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then seconds=$1 && shift; fi
build=$TIDELOCK_BUILD-fuzz
corpus=${corpus:-$build/corpus}
program=$build/spec/fuzz
cores=$(getconf _NPROCESSORS_ONLN)

build_targets() {
  install_build_packages clang libclang-rt-dev llvm g++
  echo "Building in $build" >&2
  # Adding 0 to a null pointer, as a loop over an empty array does, is all that clang's pointer check would find.
  local flags="-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=pointer-overflow"
  flags+=" -fno-sanitize-recover=all -fno-omit-frame-pointer -D__SANITIZE_ADDRESS__"
  cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_C_FLAGS="$flags" \
    -DTIDELOCK_LIBFUZZER="$(clang -print-file-name="libclang_rt.fuzzer_no_main-$(uname -m).a")" \
    -DTIDELOCK_ASSERTS=ON -DTIDELOCK_WASM_CLANG=false -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null
  cmake --build "$build" --target tidelock_spec_fuzz --parallel "$cores" >&2
}

# Prints a line of figures, or what went wrong. Leaks are looked for once, at the end, as each look takes many runs' time.
fuzz() {
  local target=$1 log=$corpus/$1.log times TIMEFORMAT='%0R s, %1U+%1S s of CPU' folders=("$corpus/$1")
  mkdir -p "$corpus/$target"
  [[ ! -d spec/fuzz/cases/$target ]] || folders+=("spec/fuzz/cases/$target")
  if "$program" sow "$target" "$corpus/$target" 2>"$log" &&
    times=$({ time "$program" run "$target" -max_total_time="$seconds" -max_len=8192 -timeout=60 -malloc_limit_mb=512 \
      -detect_leaks=0 -entropic_scale_per_exec_time=1 -artifact_prefix="$corpus/$target-" "${folders[@]}" 2>"$log"; } 2>&1); then
    printf '%-17s %s, %s\n' "$target" "$times" "$(sed -nE 's/^#([0-9]+)\sDONE +(.*) corp:.*/\1 runs, \2/p' "$log")"
  else
    grep -v '^#[0-9]' "$log" | tail -n 60 >&2
    echo "$target failed; see $log. To try an input again: $program replay $target FILE" >&2
    return 1
  fi
}

build_targets
mapfile -t known < <("$program" list)
(($#)) || set -- "${known[@]}"
for target; do
  [[ " ${known[*]} " == *" $target "* ]] || { echo "There is no target \"$target\". There are: ${known[*]}" >&2 && exit 2; }
done
export -f fuzz
# Fresh pages cost more than the rest of a run, and a run frees far less than this.
export ASAN_OPTIONS=quarantine_size_mb=16:allocator_release_to_os_interval_ms=-1
export seconds corpus program UBSAN_OPTIONS=print_stacktrace=1
# shellcheck disable=SC2016
printf '%s\n' "$@" | xargs -n 1 -P "${FUZZ_JOBS:-$cores}" bash -c 'fuzz "$1"' fuzz
