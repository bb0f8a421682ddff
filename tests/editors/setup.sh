#!/bin/sh
# Install editors from conda-forge, each under DIR/NAME. Finished steps are not repeated.
set -eu

if [ $# -lt 2 ]; then
    echo "usage: $0 DIR NAME=VERSION..." >&2
    exit 2
fi
mkdir -p "$1"
cd "$1"
shift

for package in "$@"; do
    name=${package%%=*}
    [ "$(cat "$name/.complete" 2>/dev/null)" != "$package" ] || continue
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is missing. It installs $name from conda-forge: put it on PATH and run this again." >&2
        exit 3
    fi
    echo "Installing $package from conda-forge"
    rm -rf "$name"
    micromamba create --quiet --yes --prefix "$PWD/$name" --override-channels --channel conda-forge "$package"
    echo "$package" >"$name/.complete"
done
