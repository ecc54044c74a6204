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

INSERT INTO "pulse" VALUES('','2026-12-29T05:10:22.187411Z','','');

INSERT INTO "signed_checkpoints" VALUES('craps/666b405d/666b405d-1a2c034d6a2-0',44,58,'craps/666b405d/666b405d-1a2c034d6a2-0
44
PE5SEg8vBgb01+opmlq0D36lIG66iNmEe9BM42TvBvE=

— craps/666b405d J/J30BaIPHZDgmIgzl0qN1e2A6Yod9R61+zpsx169DMrwwhblxTtZ/3uyMRZk26TGbD2Ejei0fV/gfrf/DhrXtM2jA8=
','craps/666b405d+27f277d0+AdY0bVUVL8c9S/90/r++rxb/dvxv4hCFN4K4MJRBBpyU',NULL);

INSERT INTO "store_format" VALUES(2);
