#!/usr/bin/env bash
# Keep an environment that holds this checkout and some pinned packages.
#
#   scripts/venv.sh FOLDER REQUIREMENTS
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venv=$1 pins=$2
wanted=$(echo "$root" && cat "$pins" "$root/pyproject.toml")

if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet -r "$pins" -e "$root" >&2
    echo "$wanted" >"$venv/installed"
fi
