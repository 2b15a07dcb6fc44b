# shellcheck shell=bash
# Installs packages and builds. Sourced by scripts that run from the project's root.

export TIDELOCK_BUILD=${TIDELOCK_BUILD:-build}

# Takes Debian package names. Elsewhere it can only list them, and lets the build say what is absent.
install_packages() {
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of: $*" >&2
    return
  fi
  local package lacking=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] || lacking+=("$package")
  done
  ((${#lacking[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${lacking[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${lacking[*]}" >&2
  # One unreachable source need not stop the installation.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${lacking[@]}" >&2
}

# Takes the packages needed beside the build's own.
install_and_build() {
  install_packages gcc libc6-dev make cmake pkg-config liblua5.4-dev libuv1-dev libsodium-dev libjansson-dev "$@"
  echo "Building in $TIDELOCK_BUILD" >&2
  cmake -S . -B "$TIDELOCK_BUILD" -DTIDELOCK_SANITIZE="${TIDELOCK_SANITIZE:-}" \
    -DTIDELOCK_WERROR="${TIDELOCK_WERROR:-OFF}" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null
  cmake --build "$TIDELOCK_BUILD" --parallel "$(getconf _NPROCESSORS_ONLN)" >&2
}
