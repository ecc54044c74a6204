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
