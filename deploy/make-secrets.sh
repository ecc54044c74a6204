#!/bin/sh
# Write the passwords and keys that FILE lacks (default: .env beside this script, where Compose looks).
# What it holds is never changed: a new seed key would not open the old store.
# The NATS logins are those of ACCOUNTS (default: nats/accounts.conf).
set -eu
file=${1:-"$(dirname "$0")/.env"}
accounts=${2:-"$(dirname "$0")/nats/accounts.conf"}
logins=$(grep -o 'NATS_[A-Z0-9_]*_PASSWORD' "$accounts")

random_hex() {
    hex=$(od -An -v -N "$1" -tx1 /dev/urandom | tr -d ' \n')
    [ ${#hex} -eq $(($1 * 2)) ] || { echo "Could not read /dev/urandom." >&2; exit 1; }
    echo "$hex"
}

secrets=
for name in CRAPS_SEED_KEY CRAPS_SIGNING_KEY CRAPS_JWT_SECRET CRAPS_PLAYER_ID_KEY POSTGRES_PASSWORD \
    DB_PASSWORD DB_OWNER_PASSWORD DB_READER_PASSWORD GRAFANA_PASSWORD NATS_ROUTE_PASSWORD $logins; do
    if [ -e "$file" ] && grep -q "^$name=" "$file"; then
        continue
    fi
    case $name in
        CRAPS_*) value=$(random_hex 32) ;;
        *) value=p$(random_hex 20) ;; # The letter keeps nats-server from reading a password as a number.
    esac
    secrets="$secrets$name=$value
"
done
if [ -z "$secrets" ]; then
    echo "$file has every secret already, and is left as it is." >&2
    exit 1
fi

umask 077
if [ -s "$file" ] && [ -n "$(tail -c 1 "$file")" ]; then
    echo >> "$file"
fi
printf %s "$secrets" >> "$file"
echo "Wrote $file. Keep a copy of its CRAPS_ keys, apart from the database's backups."
