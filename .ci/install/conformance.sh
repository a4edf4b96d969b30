#!/usr/bin/env bash
# Installs the official MCP conformance suite, and the server that it was written against.
set -euo pipefail

tools="${ECLUSE_TEST_TOOLS:-$HOME/.cache/ecluse-tests}"
python="${PYTHON:-python3}"
suite=@modelcontextprotocol/conformance@0.2.0-alpha.12
# The server is an example in the SDK's source distribution, and runs on the SDK of the same version.
sdk="$("$python" -c 'from importlib.metadata import version; print(version("mcp"))')"
here="$tools/conformance"
bash "$(dirname "$0")/node"

if [ "$(cat "$here/.installed" 2>/dev/null)" != "$suite $sdk" ]; then
    rm -rf "$here"
    mkdir -p "$here/source"
    PATH="$tools/node/bin:$PATH" npm install --prefix "$here" --loglevel error \
        --ignore-scripts --no-audit --no-fund --no-update-notifier "$suite"
    "$python" -m pip download --quiet --no-deps --no-binary mcp --dest "$here/source" "mcp==$sdk"
    tar -xzf "$here/source/mcp-$sdk.tar.gz" -C "$here" --strip-components 4 \
        "mcp-$sdk/examples/servers/everything-server/mcp_everything_server"
    rm -r "$here/source"
    echo "$suite $sdk" >"$here/.installed"
fi
