# shellcheck shell=bash
# Unpacks into the cache the programs that tests need and conda-forge lacks. Nothing is installed,
# so it needs no root. Source it after environment.sh.

: "${erode_cache:?}"

# libnss-wrapper lets Slurm take its host for localhost. prometheus has promtool.
readonly debian_packages=(slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge
  libnss-wrapper prometheus)

# Unpacks under $1/root the packages, and whatever they need that the system lacks.
unpack_debian_packages() {
  local archive state=$1/apt
  local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state"
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$state"/{lists,archives}/partial &&
    "${apt[@]}" update &&
    "${apt[@]}" install --download-only --reinstall --no-install-recommends \
      "${debian_packages[@]}" || return
  for archive in "$state"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$1/root" || return
  done
  rm -rf "$state" "$1/root/usr/share"
  mkdir "$1/bin" && ln -s ../root/usr/bin/promtool "$1/bin"
}

# Prints a folder that has the packages' files in root/, and promtool in bin/. Prints nothing where
# they cannot be had.
ensure_debian_packages() {
  command -v apt-get >/dev/null || return 0
  local prefix
  prefix=$erode_cache/debian-$(cat "${BASH_SOURCE[0]}" /etc/os-release | digest)
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    say "unpacking Slurm and promtool in $prefix"
    rm -rf "$prefix"
    unpack_debian_packages "$prefix" >&2 </dev/null && touch "$prefix/.complete"
  ) 9>"$prefix.lock" || {
    say "could not get Debian's packages; the tests that need them will be skipped"
    return 0
  }
  echo "$prefix"
}
