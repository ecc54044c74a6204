# For workers scraped as job "craps". Each description says what to do.
groups:
  - name: craps
    rules:
      - alert: CrapsUnavailable
        expr: absent(craps_ready{job="craps"} == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No worker is ready.
          description: >-
            Nobody can play. A worker's log says whether the database, NATS or the seed key is at fault.
            Callers repeat their commands afterwards.

      - alert: CrapsStreamMismatch
        expr: max(craps_stream_mismatch{job="craps"}) == 1
        labels: {severity: page}
        annotations:
          summary: The event stream is ahead of the store or from another store.
          description: >-
            The database went back in time (a restore, or a failover that lost commits), or `CRAPS_DB` is
            wrong. Commands are refused, since revealed seeds could be played again. Correct the URL, or run
            `craps restore --in-place`. If the stream is a retired store's, delete it as `stream-admin`.

      - alert: CrapsSignerStopped
        expr: max(craps_signer_stopped{job="craps"}) == 1
        labels: {severity: page}
        annotations:
          summary: The store does not extend the last signed checkpoint.
          description: >-
            Events were lost or changed. Keep a copy of the database, and see docs/audit.md.

      - alert: CrapsCheckpointsBehind
        expr: max(craps_checkpoint_lag_seconds{job="craps"}) > 30
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Events have waited more than 30 seconds for a signed checkpoint.
          description: >-
            Play goes on. Check that a worker has the `checkpoints` role and the signing key.

      - alert: CrapsCommandsFailing
        expr: >-
          sum(rate(craps_commands_total{job="craps", outcome=~"internal|unavailable"}[5m]))
          / sum(rate(craps_commands_total{job="craps"}[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: More than 1% of commands fail inside the backend.
          description: >-
            For `unavailable`, check the database's connections, locks and disk. `internal` is a fault of
            ours, and the log has its traceback.

      - alert: CrapsOverloaded
        expr: >-
          sum(rate(craps_commands_total{job="craps", outcome="busy"}[5m]))
          / sum(rate(craps_commands_total{job="craps"}[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: More than 1% of commands are turned away as busy.
          description: >-
            The queue is full, or its backlog is too old. Add workers if they are short of CPU, else look at
            the database's commit time. A higher `--queue-limit` only lengthens the wait.

      - alert: CrapsProjectionBehind
        expr: max by (model) (craps_projection_lag_seconds{job="craps"}) > 2
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The read model {{ $labels.model }} is more than 2 seconds behind."
          description: >-
            Its queries get 503 unless they ask for `stale`. No money is affected. Expected while a new or
            emptied read model is built; otherwise read the log of the `projections` role.

      - alert: CrapsWorkerDown
        expr: up{job="craps"} == 0 or craps_ready{job="craps"} == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The worker {{ $labels.instance }} is down or not ready."
          description: >-
            The others do its work. Read its log and restart it.

      - alert: CrapsRelayBehind
        expr: max(craps_relay_lag_seconds{job="craps"}) > 30
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Events reach JetStream more than 30 seconds late.
          description: >-
            Play goes on, but an outside wallet is sent nothing, so it takes no new stakes. The relay catches up by
            itself. Check that most NATS nodes are up and have disk space.

      - alert: CrapsArchiveBehind
        expr: max(craps_archive_lag_seconds{job="craps"}) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Events have waited over 5 minutes for the archive.
          description: >-
            Play goes on, and nothing more is pruned. The log of the archive role names the cause. If you run
            `craps archive` on a schedule, raise this limit to match.

      - alert: CrapsCommandsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(craps_command_seconds_bucket{job="craps"}[5m]))) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: More than 1% of commands take over 250 ms.
          description: >-
            Each command waits for a synced commit: check the database's disk and its standby, then
            `craps_queue_depth`.

      - alert: CrapsQueriesFailing
        expr: >-
          sum(rate(craps_queries_total{job="craps", outcome=~"internal|unavailable|busy"}[5m]))
          / sum(rate(craps_queries_total{job="craps"}[5m])) > 0.01
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: More than 1% of queries fail.
          description: >-
            Usually a read model is behind, or no worker has the `projections` role.

      - alert: CrapsConflictsHigh
        expr: sum(rate(craps_conflicts_total{job="craps"}[5m])) / sum(rate(craps_appends_total{job="craps"}[5m])) > 0.2
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Workers repeat more than one append in five.
          description: >-
            Callers see only delay. Look for workers that keep restarting, or one player at many tables at
            once.

      - alert: CrapsVaultLow
        expr: min by (table) (craps_vault_cover{job="craps"}) < 5
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "The vault of {{ $labels.table }} could lose fewer than 5 more maximum bets."
          description: >-
            Fund it, or lower its maximum. `craps risk --table` says how much it needs.

      - alert: CrapsVaultBusted
        expr: sum(increase(craps_busts_total{job="craps"}[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A vault could not pay in full.
          description: >-
            The `VaultBusted` event names the table and the shortfall. Fund the vault, and use `adjust` if you
            make the players whole.

      - alert: CrapsBeyondChance
        expr: max by (kind) (craps_beyond_chance{job="craps"}) > 0
        labels: {severity: page}
        annotations:
          summary: "A {{ $labels.kind }} has results that fair dice do not give: the log and `craps report` say which."
          description: >-
            The log names them. Pause the table, freeze the account, and retire the seed key.

      - alert: CrapsWalletStuck
        expr: max(craps_wallet_oldest_seconds{job="craps"}) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The wallet has left a transfer unsettled for over a minute: run `craps wallet pending`."
          description: >-
            That player cannot bet, and the others can. `craps wallet pending` gives the wallet's last error.
            It is sent again until it is accepted or ended by `craps wallet write-off`.
