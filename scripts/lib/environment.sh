# shellcheck shell=bash
# Creates conda environments outside the checkout. Sourced; progress goes to stderr.

erode_cache=$(realpath -m "${ERODE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/erode}")

readonly micromamba_release=2.9.0-0
readonly micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
readonly micromamba_releases=https://github.com/mamba-org/micromamba-releases/releases/download

say() { printf 'erode: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints a short name for the content on stdin.
digest() { sha256sum | cut -c1-12; }

fetch_micromamba() {
  local target=$1
  local url=${ERODE_MICROMAMBA_MIRROR:-$micromamba_releases}/$micromamba_release/micromamba-linux-64
  local partial=$target.$$
  say "fetching micromamba $micromamba_release"
  if command -v curl >/dev/null; then
    curl --fail --location --progress-bar --output "$partial" "$url"
  else
    wget --output-document "$partial" "$url"
  fi || {
    rm -f "$partial"
    die "could not download $url; install micromamba, mamba or conda and try again"
  }
  if [[ $(sha256sum <"$partial") != "$micromamba_sha256  -" ]]; then
    rm -f "$partial"
    die "$url does not have the expected checksum, so it was not run"
  fi
  chmod +x "$partial"
  mv "$partial" "$target"
}

# Prints the path of a conda-compatible installer, fetching one if there is none.
find_installer() {
  local name fetched=$erode_cache/micromamba-$micromamba_release
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
  mkdir -p "$erode_cache"
  [[ -x $fetched ]] || fetch_micromamba "$fetched"
  echo "$fetched"
}

# Prints the entries of the flat list named $1 in YAML file $2, one a line.
yaml_list() { sed -nE "s/ *#.*//; /^$1:/,/^[a-z]/ s/^ *- +//p" "$2"; }

# Prints the packages of the environment files, one a line. Of two with one name, the later counts.
list_packages() {
  local file package name names=()
  local -A packages
  for file; do
    while read -r package; do
      name=${package%%=*}
      [[ ${packages[$name]:-} ]] || names+=("$name")
      packages[$name]=$package
    done < <(yaml_list dependencies "$file")
  done
  for name in "${names[@]}"; do echo "${packages[$name]}"; done
}

# Has installer $1 create at prefix $2 the environment of files $3..., from $3's channels alone.
# `env create` cannot promise that: recent versions of conda take `nodefaults` for a real channel,
# and without it they add the user's own.
install_packages() {
  local channels packages
  mapfile -t channels < <(yaml_list channels "$3" | sed '/^nodefaults$/d')
  mapfile -t packages < <(list_packages "${@:3}")
  "$1" create --yes --prefix "$2" --override-channels "${channels[@]/#/--channel=}" "${packages[@]}"
}

# Prints the prefix of the environment that the files describe, creating it if need be.
# The prefix is named after their content, so checkouts share it and an edit makes a new one.
ensure_environment() {
  local prefix installer
  prefix=$erode_cache/env-$(sed '' "$@" | digest)
  if [[ ! -e $prefix/.complete ]]; then
    [[ $(uname -sm) == "Linux x86_64" ]] || die "erode runs on x86-64 Linux; this is $(uname -sm)"
    mkdir -p "$erode_cache"
    (
      flock 9
      [[ -e $prefix/.complete ]] && exit
      installer=$(find_installer) || exit
      say "creating the environment of $(basename "${*: -1}") in $prefix"
      rm -rf "$prefix"
      install_packages "$installer" "$prefix" "$@" >&2 </dev/null ||
        die "could not create the environment"
      touch "$prefix/.complete"
    ) 9>"$prefix.lock" || return
  fi
  echo "$prefix"
}
