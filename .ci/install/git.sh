#!/usr/bin/env bash
# Installs mcp-server-git, in an environment of its own.
set -euo pipefail

folder="${ECLUSE_TEST_TOOLS:-$HOME/.cache/ecluse-tests}/git-server"
wanted=mcp-server-git==2026.10.19
if [ "$(cat "$folder/.installed" 2>/dev/null)" != "$wanted" ]; then
    "${PYTHON:-python3}" -m venv --clear "$folder"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$wanted"
    echo "$wanted" >"$folder/.installed"
fi
