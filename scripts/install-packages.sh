#!/bin/sh
# Install packages with the system's package manager, through sudo unless we are root.
set -eu

if [ $# -eq 0 ]; then
    echo "usage: $0 PACKAGE..." >&2
    exit 2
fi
packages=$*

has() { command -v "$1" >/dev/null; }

give_up() {
    echo "Cannot install $packages: $1. Install it yourself, then run this again." >&2
    exit 3
}

if has apt-get; then install="apt-get install -y -qq --no-install-recommends"
elif has dnf; then install="dnf install -y -q"
elif has zypper; then install="zypper --non-interactive install"
elif has pacman; then install="pacman -S --needed --noconfirm"
elif has apk; then install="apk add"
else give_up "found none of apt-get, dnf, zypper, pacman and apk"
fi

as_root=
if [ "$(id -u)" -ne 0 ]; then
    has sudo || give_up "\`$install $packages\` needs root, and there is no sudo"
    as_root=sudo
fi

echo "Installing $packages${as_root:+ with sudo}"
if [ -n "$as_root" ] && ! sudo true; then
    give_up "\`$install $packages\` needs root, and sudo refused"
fi
if has apt-get; then
    # A new machine has no package lists. One unreachable source need not stop the install.
    $as_root apt-get update -qq || true
fi
$as_root env DEBIAN_FRONTEND=noninteractive $install "$@" || give_up "\`$install $packages\` failed"
