# shellcheck shell=bash
# Installs packages and builds. Sourced by scripts that run from the project's root.

# LUA_PROGRAM names both the interpreter and its package.
# shellcheck disable=SC2034 # Those who source this use it.
case ${TIDELOCK_LUA:=5.4} in
  5.4) LUA_PROGRAM=lua5.4 lua_headers=liblua5.4-dev && : "${TIDELOCK_BUILD:=build}" ;;
  luajit) LUA_PROGRAM=luajit lua_headers=libluajit-5.1-dev && : "${TIDELOCK_BUILD:=build-luajit}" ;;
  *) echo "TIDELOCK_LUA is 5.4 or luajit, not \"$TIDELOCK_LUA\"" >&2 && exit 1 ;;
esac
export TIDELOCK_BUILD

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

# Debian starts a new nginx on port 80, and the specs need only the program.
install_nginx() {
  local earlier
  earlier=$(PATH=$PATH:/usr/sbin command -v nginx || true)
  install_packages nginx libnginx-mod-stream
  [[ -z $earlier && -x /usr/sbin/nginx && -d /run/systemd/system ]] || return 0
  if ((EUID == 0)); then systemctl disable --now nginx; else sudo systemctl disable --now nginx; fi
}

# Installs Node, and the packages that spec/web/package.json lists. A Node from elsewhere may conflict with Debian's.
install_node_tools() { install_node_packages spec/web; }

# Takes the folder of a package.json.
install_node_packages() {
  command -v node >/dev/null || install_packages nodejs
  command -v npm >/dev/null || install_packages npm
  local stamp=$1/node_modules/.installed
  cmp -s "$1/package-lock.json" "$stamp" && return
  echo "Installing with npm: what $1/package.json lists" >&2
  npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp "$1/package-lock.json" "$stamp"
}

# Takes the packages needed beside the build's own.
install_build_packages() {
  install_packages gcc libc6-dev make cmake pkg-config "$lua_headers" libuv1-dev libsodium-dev libjansson-dev \
    libwebsockets-dev libssl-dev libcsv-dev lua-argparse libjs-chart.js "$@"
  # Builds that differ only in their Lua then share most of their objects.
  command -v ccache >/dev/null || return 0
  export CMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER-ccache}
  export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER-ccache}
}

# With these, a build includes the browser client.
install_wasm_compiler() { install_packages clang lld wasi-libc libclang-rt-dev-wasm32 binaryen; }

# Takes the packages needed beside the build's own.
install_and_build() {
  install_build_packages "$@"
  echo "Building in $TIDELOCK_BUILD" >&2
  cmake -S . -B "$TIDELOCK_BUILD" -DTIDELOCK_LUA="$TIDELOCK_LUA" -DTIDELOCK_SANITIZE="${TIDELOCK_SANITIZE:-}" \
    -DTIDELOCK_WERROR="${TIDELOCK_WERROR:-OFF}" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null
  local targets
  read -ra targets <<<"${TIDELOCK_TARGETS:-all}"
  cmake --build "$TIDELOCK_BUILD" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "${targets[@]}" >&2
}
