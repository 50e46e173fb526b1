-- A server's state in format 4, under a key of 32 bytes of 1: a factory, a runtime's key, audit entries,
-- and an operator's token, which is gm_dfaf9a5b93a442b6b11a8cad55213f74d060b98cbd9c44f190f274bde7f03e52
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'runs','2026-12-27 06:30:01',1,X'D7EB5439E9608FEADAD3C976EEC74D61244BFF225F373F9AC11E41A0165DEE93BE6A80CD02AC48237E357F731D0434C1',1023603);
INSERT INTO "_sqlx_migrations" VALUES(2,'triggers','2026-12-27 06:30:01',1,X'837373F43A8A1962411A5B6BBCF0E88143303FDB87B4D3608BD9D8081B5D44B9120296B6DFA3AF0547A94A1D60A85584',348186);
INSERT INTO "_sqlx_migrations" VALUES(3,'replicas and access','2026-12-27 06:30:01',1,X'8ED51D3977C78D0AE28EE8717FC1A98F365986023E90A1FA31C023793E65C41DB87F59852AEEEE32BE50F6887D097658',2258089);
INSERT INTO "_sqlx_migrations" VALUES(4,'pages','2026-12-31 10:54:55',1,X'27AC3228FFE42A2F34EED1B5A9C725EF7B2755DCE86260A46C6051C2A12D0D835C624B8EFF6CAA8323883052EC5028E5',21702208);
CREATE TABLE activity_runs (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    record TEXT NOT NULL,
    sealed TEXT,
    PRIMARY KEY (run_id, position)
);
CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    made_at BIGINT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "audit" VALUES('e3ce8dbc-43b4-42ad-8ad8-788b6f6c07cc',1798353002400489,'{"id":"e3ce8dbc-43b4-42ad-8ad8-788b6f6c07cc","time":"2026-12-27T06:30:02.400489353Z","actor":"(administrator)","action":"Publish","factory":"default","subject":"e160b63d-03c8-4ed2-84b7-ca44ce85778f"}');
INSERT INTO "audit" VALUES('98dcb128-e6f8-4f51-a646-17a72ff9e8c4',1798353002411185,'{"id":"98dcb128-e6f8-4f51-a646-17a72ff9e8c4","time":"2026-12-27T06:30:02.411185834Z","actor":"(administrator)","action":"CreateToken","factory":"","subject":"deploys"}');
INSERT INTO "audit" VALUES('f1c03a7e-2c2e-4608-85b1-7a065b037ef6',1798353002420690,'{"id":"f1c03a7e-2c2e-4608-85b1-7a065b037ef6","time":"2026-12-27T06:30:02.420690988Z","actor":"(administrator)","action":"CreateRuntimeKey","factory":"","subject":"Office"}');
CREATE TABLE definitions (
    id TEXT PRIMARY KEY,
    sealed TEXT NOT NULL
);
INSERT INTO "definitions" VALUES('e160b63d-03c8-4ed2-84b7-ca44ce85778f','egljGL3B5vygcw6BM9vuGBXBj40K61A0vSZ3t1OdXhS7rO/drsj0jEIQa75Ylg+EeFTTKNgTTs12HTMA/LBrc5CI+AIKiOma35kWkdtv/kXJ6ZlOseZwVTb345I5rA48wbJ16k9kU0naR8lSlvorInd78etnuwe0UfT9UkNIxZZr+gbEjWZr1v8FdL3AEbAehEGMIbF64OGNhfDPutB9MkLUMp3CZe63pZg=');
CREATE TABLE factories (
    name TEXT PRIMARY KEY,
    definitions_id TEXT NOT NULL REFERENCES definitions (id)
);
INSERT INTO "factories" VALUES('default','e160b63d-03c8-4ed2-84b7-ca44ce85778f');
CREATE TABLE key_check (
    id BIGINT PRIMARY KEY,
    sealed TEXT NOT NULL
);
CREATE TABLE leader (
    -- As the key, so that a writer's FOR KEY SHARE holds up a takeover and not a renewal.
    term BIGINT PRIMARY KEY,
    replica TEXT NOT NULL,
    address TEXT NOT NULL,
    -- By the database's clock; 0 while nobody leads.
    expires_at BIGINT NOT NULL
);
INSERT INTO "leader" VALUES(0,'','',0);
CREATE TABLE outlines (
    run_id TEXT PRIMARY KEY REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    record TEXT NOT NULL
);
CREATE TABLE pages (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    -- The same for every attempt of an activity, since a retry goes on from the same plan.
    instance TEXT NOT NULL,
    id TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (run_id, instance, id)
);
CREATE TABLE pipeline_runs (
    id TEXT PRIMARY KEY,
    factory TEXT NOT NULL,
    -- In lower case.
    pipeline TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    -- A server's run has its definitions here. One of `gristmill run` has an owner instead.
    definitions_id TEXT REFERENCES definitions (id),
    owner TEXT,
    record TEXT NOT NULL,
    sealed TEXT
, updated_at BIGINT, group_id TEXT NOT NULL DEFAULT '', trigger_name TEXT NOT NULL DEFAULT '', trigger_run TEXT NOT NULL DEFAULT '', is_latest TEXT NOT NULL DEFAULT 'true');
CREATE TABLE tasks (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    activity BIGINT NOT NULL,
    position BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (run_id, activity, position)
);
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO "tokens" VALUES('6e0dbd680cd7e178700f369fe31311b6bd022c2ab818cb001d00239fc93bb492','{"name":"deploys","role":"Operator","created":"2026-12-27T06:30:02.411149411Z","expires":null}');
INSERT INTO "tokens" VALUES('bcd39738bb314244bc48c0752eb2a778ecfac97ee2f083555976518198f5b0f1','{"name":"Office","role":"Agent","created":"2026-12-27T06:30:02.420676755Z","expires":null}');
CREATE TABLE triggers (
    factory TEXT NOT NULL,
    -- In lower case.
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (factory, name)
);
CREATE INDEX pipeline_runs_by_start ON pipeline_runs (started_at, id);
CREATE INDEX pipeline_runs_by_end ON pipeline_runs (ended_at);
CREATE INDEX pipeline_runs_by_definitions ON pipeline_runs (definitions_id);
CREATE INDEX audit_by_time ON audit (made_at, id);
CREATE INDEX pipeline_runs_by_factory ON pipeline_runs (factory, started_at, id);
CREATE INDEX pipeline_runs_by_pipeline ON pipeline_runs (factory, pipeline, started_at, id);
CREATE INDEX pipeline_runs_by_status ON pipeline_runs (factory, status, started_at, id);
CREATE INDEX pipeline_runs_by_update ON pipeline_runs (updated_at);
COMMIT;
