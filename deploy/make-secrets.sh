#!/bin/sh
# Write new passwords and a seed key to FILE (default: .env beside this script, where Compose looks).
set -eu
file=${1:-"$(dirname "$0")/.env"}
if [ -e "$file" ]; then
    echo "$file exists and is left as it is: a new seed key would not open the old store." >&2
    exit 1
fi

random_hex() {
    hex=$(od -An -v -N "$1" -tx1 /dev/urandom | tr -d ' \n')
    [ ${#hex} -eq $(($1 * 2)) ] || { echo "Could not read /dev/urandom." >&2; exit 1; }
    echo "$hex"
}

secrets="CRAPS_SEED_KEY=$(random_hex 32)"
for name in DB POSTGRES NATS_ROUTE NATS_SYSTEM NATS_BACKEND NATS_STREAM_ADMIN NATS_GATEWAY \
    NATS_EXAMPLE_PLAYER NATS_CASHIER NATS_OPERATOR NATS_DEALER NATS_ANALYTICS; do
    # The letter keeps nats-server from reading a password as a number.
    secrets="$secrets
${name}_PASSWORD=p$(random_hex 20)"
done

umask 077
set -C
echo "$secrets" > "$file"
echo "Wrote $file. Keep a copy of CRAPS_SEED_KEY, apart from the database's backups."
