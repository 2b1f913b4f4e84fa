#!/usr/bin/env bash
# Run real client libraries through the proxy in a three-step tool loop, over mock upstreams.
#
#   scripts/clients.sh [CLIENT...]
#
# The clients go in an environment of their own: $CLIENTS_VENV, or else one under ~/.cache.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${CLIENTS_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/suffice-clients}
"$root/scripts/venv.sh" "$venv" "$root/tests/clients/requirements.txt"

# No telemetry, and no tables fetched at import.
export OPENAI_AGENTS_DISABLE_TRACING=1 LANGSMITH_TRACING=false OTEL_SDK_DISABLED=true
export LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True
export HF_HUB_OFFLINE=1 DO_NOT_TRACK=1

cd "$root"
exec "$venv/bin/python" -m tests.clients "$@"
