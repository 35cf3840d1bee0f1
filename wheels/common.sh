# shellcheck shell=bash
# Sourced by the scripts that build or run aarch64 code on a Debian or Ubuntu host. Each `need_*`
# function installs what is missing, and returns at once when nothing is.
set -euo pipefail

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${ARMGEMM_CACHE:-$HOME/.cache/armgemm}
sysroot=$cache/sysroot
mkdir -p "$cache"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# Prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# locked NAME COMMAND...: waits until no other script runs a command under that name.
locked() {
  (
    flock 9
    "${@:2}" 9>&-
  ) 9>"$cache/$1.lock"
}

need_packages() {
  local installed
  installed=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null |
    grep -cx installed) || true
  ((installed >= $#)) || locked apt install_packages "$@"
}

install_packages() {
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2
}

# Provides aarch64-linux-gnu-gcc, which on an aarch64 host is the native compiler.
need_cross_compiler() {
  if [[ $(uname -m) == aarch64 ]]; then
    need_packages gcc libc6-dev
  else
    need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  fi
}

# A virtual environment for this host in $cache/tools, as the system's Python may have no pip.
need_pip() { locked tools make_tools_environment; }

make_tools_environment() {
  [[ -x $cache/tools/bin/pip ]] && return
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  python3 -m venv --clear "$cache/tools"
}

need_tools() {
  need_pip
  locked tools "$cache/tools/bin/pip" install --quiet "$@" >&2
}

# Prints the host's mirror of Debian, or nothing if the host is not Debian.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands the field
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# bootstrap_debian TARGET OPTION...: Debian 12 for arm64, which Raspberry Pi OS is built on. It
# comes from the host's mirror if the host is Debian.
bootstrap_debian() {
  need_packages mmdebstrap debian-archive-keyring
  local mirror
  mapfile -t mirror < <(debian_mirror)
  as_root mmdebstrap --quiet --arch=arm64 "${@:2}" bookworm "$1" "${mirror[@]}"
}

# An aarch64 Python with its headers. It is only unpacked: no container and no binfmt_misc.
need_sysroot() { locked sysroot make_sysroot; }

make_sysroot() {
  [[ -d $sysroot ]] && return
  as_root rm -rf "$sysroot.partial"
  bootstrap_debian "$sysroot.partial" --variant=extract \
    --include=python3,libpython3-dev,libstdc++6,libgomp1,libatomic1
  as_root chown -R "$EUID" "$sysroot.partial"
  mv "$sysroot.partial" "$sysroot"
}

# guest_pip COMMAND ARGUMENT...: pip, choosing wheels for the sysroot's Python.
guest_pip() {
  local platforms=(--platform linux_aarch64 --platform manylinux2014_aarch64) glibc
  for glibc in {17..36}; do platforms+=(--platform "manylinux_2_${glibc}_aarch64"); done
  need_pip
  "$cache/tools/bin/pip" "$@" --quiet --only-binary=:all: --python-version 3.11 \
    "${platforms[@]}" >&2
}

# Sets $site to a folder that holds aarch64 builds of the given requirements.
need_site() {
  site=$cache/sites/$(sha256sum <<<"$*" | cut -c1-12)
  locked "site-${site##*/}" make_site "$@"
}

# The same, with what the tests need too.
need_test_site() { need_site numpy pytest threadpoolctl "$@"; }

make_site() {
  [[ -d $site ]] && return
  rm -rf "$site.partial"
  guest_pip install --target "$site.partial" --no-warn-conflicts "$@"
  mv "$site.partial" "$site"
}

# Sets $wheel to $ARMGEMM_WHEEL, else to the newest aarch64 wheel, which it builds if need be.
need_wheel() {
  local pattern=$repository/wheelhouse/'armgemm-*-abi3-@(linux|manylinux)*_aarch64.whl' candidate
  wheel=${ARMGEMM_WHEEL:-}
  [[ $wheel ]] && return
  shopt -s extglob
  compgen -G "$pattern" >/dev/null || "$repository/wheels/cross-build" >&2
  while read -r candidate; do
    if [[ $candidate -nt $wheel ]]; then wheel=$candidate; fi
  done < <(compgen -G "$pattern")
}
