#!/bin/sh
# Set up Neovim under DIR, unless it is there already.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
[ -e "$1/.complete" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing. It installs Neovim from conda-forge: put it on PATH and run this again." >&2
    exit 3
fi
echo "Installing Neovim from conda-forge"
mkdir -p "$(dirname "$1")"
prefix=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "nvim${NEOVIM_VERSION:->=0.11}"
touch "$prefix/.complete"
