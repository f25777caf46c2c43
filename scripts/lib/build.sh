# shellcheck shell=bash
# Builds the checkout at $root outside it. Sourced; sets $toolchain and $build.

: "${root:?}"
# shellcheck source=scripts/lib/environment.sh
source "$root/scripts/lib/environment.sh"
# shellcheck source=scripts/lib/gpus.sh
source "$root/scripts/lib/gpus.sh"

choose_cuda
environments=("$root/environment.yml")
[[ $cuda == OFF ]] || environments+=("$root/environment-cuda.yml")
# With this variable, the installer does not look for a driver itself.
toolchain=$(CONDA_OVERRIDE_CUDA=$cuda_release ensure_environment "${environments[@]}") || exit
workspace=$erode_cache/checkout-$(digest <<<"$root $toolchain")
build=$workspace/build

# The compiler sees every checkout as ../source, so they all share one compiler cache.
configure() {
  say "configuring the build in $build"
  ln -sfn "$root" "$workspace/source"
  cmake -S "$workspace/source" -B "$build" -G Ninja --log-level=ERROR \
    -DCMAKE_BUILD_TYPE=Release \
    -DERODE_CUDA="$cuda" \
    -DCMAKE_PREFIX_PATH="$toolchain" \
    -DCMAKE_CXX_COMPILER="$toolchain/bin/x86_64-conda-linux-gnu-g++" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_LINKER_TYPE=MOLD
}

# Brings the given targets up to date. Silent when they already are.
build_targets() {
  mkdir -p "$workspace"
  (
    flock 9
    cd "$workspace" || exit
    unset CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH
    export PATH=$toolchain/bin:$PATH CCACHE_DIR=$erode_cache/ccache CCACHE_BASEDIR=$workspace
    [[ -e $build/build.ninja ]] || configure || exit
    [[ $(ninja -C "$build" -n "$@" 2>&1) == *"no work to do"* ]] && exit
    say "building"
    ninja -C "$build" -j "${ERODE_BUILD_JOBS:-$(nproc)}" "$@"
  ) 9>"$workspace/lock" >&2 </dev/null || die "the build failed"
}
