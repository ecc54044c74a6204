CREATE TABLE IF NOT EXISTS "public"."stored_events" (originator_id text COLLATE "C" NOT NULL, originator_version bigint NOT NULL, topic text, state bytea, notification_id bigserial, PRIMARY KEY (originator_id, originator_version)) WITH (    autovacuum_enabled = true,    autovacuum_vacuum_threshold = 100000000,    autovacuum_vacuum_scale_factor = 0.5,    autovacuum_analyze_threshold = 1000,    autovacuum_analyze_scale_factor = 0.01);

CREATE TYPE "public"."stored_event_text" AS (originator_id "text", originator_version bigint, topic text, state bytea);

CREATE UNIQUE INDEX IF NOT EXISTS "stored_events_notification_id_idx" ON "public"."stored_events" (notification_id ASC);

CREATE TABLE IF NOT EXISTS "public"."snapshots" (originator_id text COLLATE "C" NOT NULL, originator_version bigint NOT NULL, topic text, state bytea, PRIMARY KEY (originator_id, originator_version)) WITH (    autovacuum_enabled = true,    autovacuum_vacuum_threshold = 100000000,    autovacuum_vacuum_scale_factor = 0.5,    autovacuum_analyze_threshold = 1000,    autovacuum_analyze_scale_factor = 0.01);

ALTER TABLE snapshots ALTER state SET STORAGE EXTERNAL;

CREATE OR REPLACE FUNCTION craps_take_turns() RETURNS trigger LANGUAGE plpgsql AS $$
                BEGIN PERFORM pg_advisory_xact_lock(1668440432, 1); RETURN NULL; END $$;

CREATE TRIGGER stored_events_in_order BEFORE INSERT ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_take_turns();

CREATE OR REPLACE FUNCTION craps_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
               BEGIN RAISE EXCEPTION 'stored_events is append-only'; END $$;

CREATE TRIGGER stored_events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_refuse_change();

CREATE TABLE store_format (version integer NOT NULL);

CREATE TABLE pulse (shared_time text, seen text, outage_began text, outage_ended text);

INSERT INTO "pulse" VALUES('2026-12-25T16:18:03.328322Z','2026-12-25T16:18:03.328322Z','','');

INSERT INTO "store_format" VALUES(1);
