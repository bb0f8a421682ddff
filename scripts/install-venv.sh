#!/bin/sh
# Make .venv unless it works already, and install this checkout into it. PYTHON chooses the interpreter.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 REQUIREMENT, such as . or '.[dev]'" >&2
    exit 2
fi
cd "$(dirname "$0")/.."

find_python() {
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    echo "reviewagent needs Python 3.11 or later. Install it, or name it: make PYTHON=/path/to/python" >&2
    exit 3
}

if ! .venv/bin/python -c 'import pip' 2>/dev/null; then
    find_python
    # Debian and Ubuntu package this part of Python separately.
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        scripts/install-packages.sh "$("$python" -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')"
    fi
    "$python" -m venv .venv
fi

echo "Installing reviewagent and its dependencies into .venv"
log=.venv/install.log
if ! .venv/bin/python -m pip install --disable-pip-version-check --no-compile --editable "$1" >$log 2>&1; then
    tail -n 20 $log >&2
    echo "pip could not install the dependencies. Its whole output is in $log." >&2
    exit 3
fi
# Unlike pip, this uses every core. As with pip, a dependency's file that does not compile is no failure.
.venv/bin/python -W ignore -m compileall -qq -j 0 .venv/lib || true
