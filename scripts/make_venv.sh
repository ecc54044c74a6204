#!/bin/sh
# Make .venv, with pip in it, from the first Python that is new enough.
set -eu

for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 ""; do
    if [ -z "$python" ]; then
        echo "Python 3.11 or later is needed. Install it, or name it: make PYTHON=/path/to/python" >&2
        exit 1
    fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
done

if "$python" -c 'import ensurepip' 2>/dev/null; then
    "$python" -m venv .venv
else
    # Debian and Ubuntu ship Python without the part that puts pip in a new environment.
    "$python" -m venv --without-pip .venv
    .venv/bin/python scripts/install_programs.py pip
fi
