#!/bin/sh
# Build DIR/reviewagent.vsix. Node's packages are installed in DIR, and the source folder stays clean.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
if ! command -v npm >/dev/null; then
    echo "npm is missing. Install Node.js 20 or later and run this again." >&2
    exit 3
fi
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"

rm -rf src media
for name in src media package.json tsconfig.json build.mjs README.md ../../../LICENSE; do
    cp -R "$here/$name" .
done
if ! cmp -s package.json node_modules/.complete; then
    npm install --no-audit --no-fund --no-update-notifier --no-package-lock --ignore-scripts --loglevel error
    cp package.json node_modules/.complete
fi
npm run --silent package
