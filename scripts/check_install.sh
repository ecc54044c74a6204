#!/bin/sh
# Install the last commit as a user would, far from the checkout, and run it.
set -eu
checkout=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

pip() {
    "$checkout/.venv/bin/python" -m pip -qq --disable-pip-version-check "$@"
}

# The checkout supplies nats-server and nothing else.
mkdir programs
ln -s "$checkout/.venv/bin/nats-server" programs/

check() {
    echo "Installing $2"
    "$checkout/.venv/bin/python" -m venv --without-pip "$1"
    pip --python "$1/bin/python" install "$2"
    PATH="$scratch/programs:$PATH" "$1/bin/craps" demo > "$1.log" 2>&1 || { cat "$1.log"; exit 1; }
    PATH="$scratch/programs:$PATH" "$1/bin/python" -c "
from tests.support.servers import Backend
with Backend('$1-data') as backend:
    assert backend.stop() == 0, backend.log()"
    echo "craps demo and craps serve work."
}

git clone --quiet "$checkout" clone
pip wheel --no-deps --wheel-dir wheels ./clone
mv clone/tests .
rm -rf clone
check from-wheel wheels/*.whl
check from-git "git+file://$checkout"
