#!/bin/bash
# watch-nats.sh PID PORT SECONDS: kill that nats-server once JetStream has been silent for SECONDS five times in a
# row, so that systemd starts it again. 2.9 deadlocks for good when its disk fills.
pid=$1 port=$2 seconds=$3
login="{\"user\":\"backend\",\"pass\":\"$NATS_BACKEND_PASSWORD\",\"verbose\":false}"

# A server that is still starting, or that refuses us, is not hung.
is_silent() (
    exec 3<> "/dev/tcp/127.0.0.1/$port" || exit
    printf 'CONNECT %s\r\nSUB _INBOX.watch 1\r\nPUB $JS.API.STREAM.INFO.CRAPS_EVENTS _INBOX.watch 0\r\n\r\n' "$login" >&3
    timeout "$seconds" grep -qE '^(MSG|-ERR)' <&3
    [ $? = 124 ]
) 2> /dev/null

silences=0
while sleep "$seconds" && kill -0 "$pid" 2> /dev/null; do
    if is_silent; then silences=$((silences + 1)); else silences=0; fi
    # On a disk that is still full, a server that carries play is better than one that may not start.
    if [ "$silences" -ge 5 ] && [ "$(df --output=avail -m "$STATE_DIRECTORY" | tail -1)" -gt 16 ]; then
        echo "nats-server has stopped answering, and is being killed" >&2
        kill -KILL "$pid"
        exit
    fi
done
