#!/usr/bin/env bash
# What the console's tests need besides Debian's Chromium: Playwright to drive it, and axe-core.
set -euo pipefail

PLAYWRIGHT=1.66.1
AXE=4.14.1
tools="${ECLUSE_TEST_TOOLS:-$HOME/.cache/ecluse-tests}/browser"

"${PYTHON:-python3}" -m pip install --quiet --disable-pip-version-check "playwright==$PLAYWRIGHT"

if ! grep -qs "\"version\": \"$AXE\"" "$tools/node_modules/axe-core/package.json"; then
    mkdir -p "$tools"
    npm install --prefix "$tools" --silent --no-audit --no-fund --no-save --ignore-scripts "axe-core@$AXE"
fi
