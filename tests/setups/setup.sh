#!/bin/sh
# Install what the set-up tests drive under DIR (about 1 GB). Finished steps are not repeated.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing. It installs from conda-forge: put it on PATH and run this again." >&2
    exit 3
fi
mkdir -p "$1"
cd "$1"

from_conda_forge() {
    name=$1
    shift
    [ -e "$name/.complete" ] && return
    echo "Installing $* from conda-forge"
    rm -rf "$name"
    micromamba create --quiet --yes --prefix "$PWD/$name" --override-channels --channel conda-forge "$@"
    touch "$name/.complete"
}

from_conda_forge podman podman
from_conda_forge conda python=3.12 pytest
from_conda_forge postgres postgresql

if [ ! -e python/.complete ]; then
    echo "Installing Django, uv and Poetry"
    rm -rf python wheels
    python3 -m venv python
    python/bin/pip install --quiet --disable-pip-version-check django 'psycopg[binary]' uv poetry
    # The tests make their environments from these, with no index.
    python/bin/pip download --quiet --disable-pip-version-check --dest wheels pytest colorama hatchling editables
    touch python/.complete
fi

if [ ! -e image.tar ]; then
    echo "Packing a root filesystem: this system's shell tools, and conda's Python at /opt/python"
    rm -rf rootfs
    mkdir -p rootfs/opt rootfs/etc rootfs/usr/bin
    ln -s usr/bin rootfs/bin
    cp -a conda rootfs/opt/python
    for name in sh bash cat find git head ls mkdir rm sleep tail test wc; do
        cp "$(PATH=/usr/bin:/bin which "$name")" rootfs/usr/bin/
    done
    ldd rootfs/usr/bin/* conda/bin/python conda/lib/python3.12/lib-dynload/*.so |
        grep -oE '[[:space:]]/(usr/)?lib[^ ]*' | sort -u | xargs cp --parents --dereference -t rootfs
    tar -cf image.part -C rootfs .
    mv image.part image.tar
    rm -rf rootfs
fi
