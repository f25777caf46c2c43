#!/bin/sh
# Usage: sbatch [SBATCH_OPTION...] run-sweep.sbatch SPEC OUTPUT [OPTION_OF_RUN...]
# Does one sweep inside one job, with no coordinator to set up. If the job is stopped, submit it
# again: it goes on from the finished runs, which are in OUTPUT/state.
#SBATCH --job-name=erode
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
set -eu
spec=$1
output=$2
shift 2

unset ERODE_SERVER
export ERODE_HOME="$output/state"
# With `exec`, Slurm's signal reaches erode, and erode's exit status is the job's.
exec "${ERODE:-erode}" run "$spec" --output "$output" "$@"
