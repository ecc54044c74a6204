CREATE TABLE store_format (version integer NOT NULL);

CREATE TABLE pulse (shared_time text, seen text, outage_began text, outage_ended text);

CREATE TABLE IF NOT EXISTS "stored_events" (originator_id text COLLATE "C" NOT NULL, originator_version bigint NOT NULL, topic text, state bytea, notification_id bigserial, PRIMARY KEY (originator_id, originator_version)) WITH (    autovacuum_enabled = true,    autovacuum_vacuum_threshold = 100000000,    autovacuum_vacuum_scale_factor = 0.5,    autovacuum_analyze_threshold = 1000,    autovacuum_analyze_scale_factor = 0.01);

CREATE UNIQUE INDEX IF NOT EXISTS "stored_events_notification_id_idx" ON "stored_events" (notification_id ASC);

CREATE TABLE IF NOT EXISTS "snapshots" (originator_id text COLLATE "C" NOT NULL, originator_version bigint NOT NULL, topic text, state bytea, PRIMARY KEY (originator_id, originator_version)) WITH (    autovacuum_enabled = true,    autovacuum_vacuum_threshold = 100000000,    autovacuum_vacuum_scale_factor = 0.5,    autovacuum_analyze_threshold = 1000,    autovacuum_analyze_scale_factor = 0.01);

ALTER TABLE snapshots ALTER state SET STORAGE EXTERNAL;

CREATE OR REPLACE FUNCTION craps_take_turns() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE next bigint;
BEGIN
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
    -- Writers take turns until they commit, so positions follow commit order and readers miss none.
    PERFORM pg_advisory_xact_lock(1668440432, TG_RELID::oid::integer);
    -- The next position follows the last row. Logical replication leaves the sequence behind it.
    SELECT coalesce(max(notification_id), 0) + 1 INTO next FROM stored_events;
    PERFORM setval('stored_events_notification_id_seq', next, false)
        FROM stored_events_notification_id_seq WHERE last_value + is_called::integer <> next;
    -- No append is acknowledged before it is on disk.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER stored_events_in_order BEFORE INSERT ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_take_turns();

CREATE OR REPLACE FUNCTION craps_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION 'stored_events is append-only'; END $$;

CREATE TRIGGER stored_events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_refuse_change();

ALTER TABLE pulse REPLICA IDENTITY FULL;

ALTER TABLE store_format REPLICA IDENTITY FULL;

CREATE TABLE merkle_hashes (level integer NOT NULL, number bigint NOT NULL,
           hash text NOT NULL, position bigint NOT NULL, PRIMARY KEY (level, number));

CREATE TABLE signed_checkpoints (origin text PRIMARY KEY, size bigint NOT NULL,
           position bigint NOT NULL, note text, key text, fault text);

INSERT INTO "merkle_hashes" VALUES(0,0,'c84ee1fa20dcc12c6aef61596dc1004d2d5e82bee1097932f5a00474916550ad',386);

INSERT INTO "pulse" VALUES('','2026-12-29T05:10:15.874369Z','','');

INSERT INTO "signed_checkpoints" VALUES('craps/6d33232c/6d33232c-1a2c034b44f-0',417,673,'craps/6d33232c/6d33232c-1a2c034b44f-0
417
ojLcEktYs37LOei4y2jAkELiLlsw5KdtcJQ9Q8hq3Cw=

— craps/6d33232c y62BfrXdjYM7Vt3gxpqElcb5u8xGohL7cTvJShyoDwNhYZZ7H4Islg37Yjz6kj3aZaJj741y6Im52zxh9TRpkzrcJw4=
','craps/6d33232c+cbad817e+AQp26G6hwXF2WtAr+MSUUWhhp8W+hEHIFoCpkEcTcycV',NULL);

INSERT INTO "signed_checkpoints" VALUES('craps/6d33232c/6d33232c-1a2c034c202-673',451,722,'craps/6d33232c/6d33232c-1a2c034c202-673
451
xAUY+NghmCy+d5X8LtEVcWU9gEsrFvO+bdbT1GCJwBA=
forked from craps/6d33232c/6d33232c-1a2c034b44f-0 at 417

— craps/6d33232c y62Bfhn/P1i7ZZsuNDKcHGD/3KLOXuQvp4rubnzZtCT1I7bTuVVVrP4kWHoLksNPIVZexqXlg01zh9HGKyU680YjfgA=
','craps/6d33232c+cbad817e+AQp26G6hwXF2WtAr+MSUUWhhp8W+hEHIFoCpkEcTcycV',NULL);

INSERT INTO "store_format" VALUES(2);
