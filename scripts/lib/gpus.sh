# shellcheck shell=bash
# Chooses between the CPU and CUDA builds. Sourced after environment.sh.

readonly cuda_release=13.0
readonly oldest_driver=580
# Compute capability, without its dot.
readonly oldest_gpu=75

# Prints how many of the machine's $1 GPUs CUDA_VISIBLE_DEVICES leaves. As for CUDA, its list ends
# before the first entry that names none.
count_visible_gpus() {
  local entries entry count=0
  [[ -v CUDA_VISIBLE_DEVICES ]] || { echo "$1" && return; }
  IFS=, read -ra entries <<<"${CUDA_VISIBLE_DEVICES// /}"
  for entry in "${entries[@]}"; do
    if [[ ! $entry =~ ^(GPU|MIG)- ]]; then
      [[ $entry =~ ^[0-9]+$ ]] || break
      ((10#$entry < $1)) || break
    fi
    ((++count))
  done
  echo "$count"
}

# Prints the number of GPUs that the CUDA build could use here, or fails if it could not run.
find_gpus() {
  local lines line driver capability
  type -P nvidia-smi >/dev/null || return
  mapfile -t lines < <(
    nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>&1 | sed '/^WARNING/d'
  )
  for line in "${lines[@]}"; do
    if [[ $line == *compute_cap* ]]; then
      say "not using GPUs: CUDA $cuda_release needs NVIDIA driver $oldest_driver or later, and this is older"
      return 1
    elif [[ ! $line =~ ^(([0-9]+)[.0-9]*),\ ([0-9]+)\.([0-9])$ ]]; then
      [[ $line == "No devices"* ]] || say "not using GPUs, since nvidia-smi says: $line"
      return 1
    fi
    driver=${BASH_REMATCH[1]} capability=${BASH_REMATCH[3]}.${BASH_REMATCH[4]}
    if ((BASH_REMATCH[2] < oldest_driver)); then
      say "not using GPUs: CUDA $cuda_release needs NVIDIA driver $oldest_driver or later, and this is $driver"
      return 1
    elif ((${capability/./} < oldest_gpu)); then
      say "not using GPUs: CUDA $cuda_release needs compute capability 7.5 or more, and one here has $capability"
      return 1
    fi
  done
  ((${#lines[@]} > 0)) && count_visible_gpus ${#lines[@]}
}

# Sets $cuda to ON or OFF. With CUDA and GPUs to use, it sets ERODE_GPUS to their number.
# shellcheck disable=SC2034  # The caller reads them.
choose_cuda() {
  local gpus
  unset ERODE_GPUS
  [[ ${ERODE_CUDA:-} =~ ^[01]?$ ]] || die "ERODE_CUDA is $ERODE_CUDA; it must be 0 or 1"
  cuda=OFF
  [[ ${ERODE_CUDA:-} == 0 ]] && return
  if gpus=$(find_gpus) || [[ ${ERODE_CUDA:-} == 1 ]]; then cuda=ON; fi
  if ((${gpus:-0} > 0)); then ERODE_GPUS=$gpus; fi
}
