#!/bin/sh
# Install Chromium from the system's packages, and playwright-core under DIR.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
command -v chromium >/dev/null || "$here/../../scripts/install-packages.sh" chromium
mkdir -p "$1"
cd "$1"

if ! cmp -s "$here/package.json" node_modules/.complete; then
    cp "$here/package.json" .
    npm install --no-audit --no-fund --no-update-notifier --no-package-lock --ignore-scripts --loglevel error
    cp package.json node_modules/.complete
fi
