#!/usr/bin/env bash
# Run real client libraries through the proxy in a three-step tool loop, over mock upstreams.
#
#   scripts/clients.sh [CLIENT...]
#
# The clients go in an environment of their own: $CLIENTS_VENV, or else one under ~/.cache.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${CLIENTS_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/suffice-clients}
pins=$root/tests/clients/requirements.txt
wanted=$(echo "$root" && cat "$pins" "$root/pyproject.toml")

if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet -r "$pins" -e "$root" >&2
    echo "$wanted" >"$venv/installed"
fi

# No telemetry, and no tables fetched at import.
export OPENAI_AGENTS_DISABLE_TRACING=1 LANGSMITH_TRACING=false OTEL_SDK_DISABLED=true
export LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True
export HF_HUB_OFFLINE=1 DO_NOT_TRACK=1

cd "$root"
exec "$venv/bin/python" -m tests.clients "$@"
