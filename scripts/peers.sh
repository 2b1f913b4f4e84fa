#!/usr/bin/env bash
# Measure suffice beside its-hub, dspy and the openai SDK.
#
#   scripts/peers.sh [cpu] [votes] [bills] [limits] [--recordings FOLDER] [--help]
#
# The peers go in an environment of their own: $PEERS_VENV, or else one under ~/.cache.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${PEERS_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/suffice-peers}
"$root/scripts/venv.sh" "$venv" "$root/benchmarks/peers/requirements.txt"

PYTHONPATH=$root OMP_NUM_THREADS=1 exec "$venv/bin/python" -m benchmarks.peers "$@"
