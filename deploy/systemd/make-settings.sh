#!/bin/sh
# Write what the three units read into FOLDER (default: /etc/craps): NATS's configuration and passwords, and
# each service's own login. No setting that is there is changed, and a service that names a NATS keeps it.
set -eu
folder=${1:-/etc/craps}
deploy=$(dirname "$0")/..

install -d -m 755 "$folder"
install -m 644 "$deploy/nats/accounts.conf" "$folder"
install -m 755 "$deploy/systemd/watch-nats.sh" "$folder"
[ -e "$folder/single.conf" ] || install -m 644 "$deploy/nats/single.conf" "$folder"

umask 077
all=$folder/secrets.new
trap 'rm -f "$all"' EXIT
touch "$folder/nats" "$folder/environment"
cp "$folder/nats" "$all"
"$deploy/make-secrets.sh" "$all" > /dev/null

log_in() {
    grep -q '^CRAPS_NATS=' "$folder/$1" && return
    printf '\nCRAPS_NATS=nats://127.0.0.1:4222\nCRAPS_NATS_USER=%s\n' "$2" >> "$folder/$1"
    sed -n "s/^$3=/CRAPS_NATS_PASSWORD=/p" "$all" >> "$folder/$1"
}

grep '^NATS_' "$all" > "$folder/nats"
# A gateway that has run gets no new key, which would make everyone a new player.
if [ ! -e "$folder/gateway" ]; then
    grep -E '^CRAPS_(JWT_SECRET|PLAYER_ID_KEY)=' "$all" > "$folder/gateway"
    echo CRAPS_TRUSTED_PROXIES=127.0.0.1 >> "$folder/gateway" # For nginx/nginx.conf.
fi
log_in gateway gateway NATS_GATEWAY_PASSWORD
log_in environment backend NATS_BACKEND_PASSWORD
# Below NATS's max_file_store, at which the feed would stop.
grep -q '^CRAPS_STREAM_MAX_BYTES=' "$folder/environment" || ! grep -q '^CRAPS_NATS=nats://127.0.0.1:4222$' "$folder/environment" ||
    printf '\nCRAPS_STREAM_MAX_BYTES=10000000000\n' >> "$folder/environment"
echo "Wrote $folder. Your own services' passwords are in $folder/nats."
