#!/bin/bash
#SBATCH --job-name=wheelproof
#SBATCH --time=2:00:00
#SBATCH --no-requeue
# On a compute node: test one of the venvs that submit.sh built. This needs no network.
# A job is not requeued, since a set that took one node down would take the next one down too.
set -euo pipefail

clone=$1
folder=$2
read -ra sets <<<"$3"
shift 3
name=${sets[$SLURM_ARRAY_TASK_ID]}

# Runs tidy up after dead ones, which they tell by file locks, and those may not reach across nodes.
# So each job has a results folder and a cache of its own.
job=$folder/jobs/${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
mkdir -p "$job"
ln -sfn "${WHEELPROOF_ROOT:-$clone}/sessions" "$job/sessions"
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
trap : TERM # At the time limit wheelproof gets the signal too. Wait while it saves its record.

WHEELPROOF_ROOT=$job XDG_CACHE_HOME=$cache "$clone/scripts/run" wheelproof run "$name" \
    --venv "$folder/venvs/$name" --label "$SLURMD_NODENAME" "$@"
