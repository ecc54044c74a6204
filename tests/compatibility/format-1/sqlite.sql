CREATE TABLE stored_events (originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB, PRIMARY KEY (originator_id, originator_version));

CREATE TABLE snapshots (originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB, PRIMARY KEY (originator_id, originator_version)) WITHOUT ROWID;

CREATE TRIGGER stored_events_no_update BEFORE UPDATE ON stored_events BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END;

CREATE TRIGGER stored_events_no_delete BEFORE DELETE ON stored_events BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END;

CREATE TRIGGER stored_events_no_replace BEFORE INSERT ON stored_events WHEN EXISTS (
                    SELECT 1 FROM stored_events
                    WHERE originator_id = NEW.originator_id AND originator_version = NEW.originator_version
                ) OR EXISTS (SELECT 1 FROM stored_events WHERE rowid = NEW.rowid)
                BEGIN SELECT RAISE(ROLLBACK, 'stored_events is append-only'); END;

CREATE TABLE store_format (version integer NOT NULL);

CREATE TABLE pulse (shared_time text, seen text, outage_began text, outage_ended text);

INSERT INTO "pulse" VALUES('2026-12-25T16:18:03.328322Z','2026-12-25T16:18:03.328322Z','','');

INSERT INTO "store_format" VALUES(1);
