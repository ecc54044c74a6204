CREATE TABLE store_format (version integer NOT NULL);

CREATE TABLE pulse (shared_time text, seen text, outage_began text, outage_ended text);

CREATE TABLE stored_events (originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB, PRIMARY KEY (originator_id, originator_version));

CREATE TABLE snapshots (originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB, PRIMARY KEY (originator_id, originator_version)) WITHOUT ROWID;

CREATE TRIGGER stored_events_no_update BEFORE UPDATE ON stored_events BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END;

CREATE TRIGGER stored_events_no_delete BEFORE DELETE ON stored_events BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END;

CREATE TRIGGER stored_events_no_replace BEFORE INSERT ON stored_events WHEN EXISTS (
                    SELECT 1 FROM stored_events
                    WHERE originator_id = NEW.originator_id AND originator_version = NEW.originator_version
                ) OR EXISTS (SELECT 1 FROM stored_events WHERE rowid = NEW.rowid)
                BEGIN SELECT RAISE(ROLLBACK, 'stored_events is append-only'); END;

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
