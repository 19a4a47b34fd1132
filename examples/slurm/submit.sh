#!/bin/bash
# On the login node: build a venv for each set, then submit one job array that tests them all.
#
#   examples/slurm/submit.sh FOLDER SET ... [-- FLAGS OF `wheelproof run`]
#
# The compute nodes must see FOLDER and this clone at the same paths. sbatch reads its own settings
# from variables, such as SBATCH_PARTITION and SBATCH_GRES. See docs/testing.md.
set -euo pipefail

if [[ $# -lt 2 || $2 == -- ]]; then
    echo "usage: $0 FOLDER SET ... [-- FLAGS OF \`wheelproof run\`]" >&2
    exit 2
fi
clone=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1/venvs" "$1/logs"
folder=$(cd "$1" && pwd)
shift

sets=()
while [[ $# -gt 0 && $1 != -- ]]; do
    # A venv has its manifest once it is whole. If its check failed here, the nodes still judge it.
    manifest=$folder/venvs/$1/wheelproof-manifest.json
    if [[ ! -f $manifest ]]; then
        "$clone/scripts/run" wheelproof install "$1" --venv "$folder/venvs/$1" --plain || true
    fi
    if [[ -f $manifest ]]; then
        sets+=("$1")
    else
        echo "Leaving out $1, which could not be installed." >&2
    fi
    shift
done
if [[ ${#sets[@]} -eq 0 ]]; then
    exit 1
fi
if [[ $# -gt 0 ]]; then
    shift
fi

sbatch --array="0-$((${#sets[@]} - 1))" --output="$folder/logs/%A_%a.log" \
    "$clone/examples/slurm/test.sbatch" "$clone" "$folder" "${sets[*]}" "$@"

echo "Once the jobs have ended, collect their records:"
printf 'for job in %q/jobs/*; do %q wheelproof import "$job"; done\n' "$folder" "$clone/scripts/run"
