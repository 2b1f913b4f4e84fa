#!/usr/bin/env bash
# Measure suffice beside its-hub, dspy and the openai SDK.
#
#   scripts/peers.sh [cpu] [votes] [bills] [limits] [--recordings FOLDER] [--help]
#
# The peers go in an environment of their own: $PEERS_VENV, or else one under ~/.cache.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${PEERS_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/suffice-peers}
pins=$root/benchmarks/peers/requirements.txt
wanted=$(echo "$root" && cat "$pins" "$root/pyproject.toml")

if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet -r "$pins" -e "$root" >&2
    echo "$wanted" >"$venv/installed"
fi

PYTHONPATH=$root OMP_NUM_THREADS=1 exec "$venv/bin/python" -m benchmarks.peers "$@"
