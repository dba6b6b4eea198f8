-- Every statement here, and every query, runs unchanged on SQLite and on PostgreSQL.
-- Times are Unix seconds, with 0 for one that has not come. Memory is in bytes, and CPU in cores.

-- +goose Up
CREATE TABLE pods (
    uid          TEXT PRIMARY KEY,
    -- 0 while it waits or works, 1 while it stops, 2 if it went unseen, and 3 once it is final.
    stage        INTEGER NOT NULL,
    is_partial   INTEGER NOT NULL,
    -- The time by which it belongs to a month: when it started or, if it never did, when it was created.
    start        BIGINT NOT NULL,
    name         TEXT NOT NULL,
    namespace    TEXT NOT NULL,
    profile      TEXT NOT NULL,
    revision     TEXT NOT NULL,
    runner       TEXT NOT NULL,
    project      TEXT NOT NULL,
    job          TEXT NOT NULL,
    url          TEXT NOT NULL,
    node         TEXT NOT NULL,
    node_kind    BIGINT NOT NULL,
    created      BIGINT NOT NULL,
    scheduled    BIGINT NOT NULL,
    started      BIGINT NOT NULL,
    stopped      BIGINT NOT NULL,
    gone         BIGINT NOT NULL,
    wait_seconds BIGINT NOT NULL,
    held_seconds BIGINT NOT NULL,
    ending       TEXT NOT NULL,
    cause        TEXT NOT NULL,
    -- What last kept it from starting, if it waited a minute or more.
    waited       TEXT NOT NULL,
    note         BIGINT NOT NULL,
    mem_request  BIGINT NOT NULL,
    cpu_request  DOUBLE PRECISION NOT NULL,
    -- What its node had for a pod, beside its DaemonSets, or 0 if that is not known.
    mem_room     BIGINT NOT NULL,
    cpu_room     DOUBLE PRECISION NOT NULL,
    -- Hashes of its name, its URL and its job, which make smaller indexes than those would.
    name_key     INTEGER NOT NULL,
    url_key      INTEGER NOT NULL,
    job_key      INTEGER NOT NULL,
    -- A JSON list, with an object for each container.
    containers   TEXT NOT NULL
);
CREATE INDEX pods_by_start ON pods (start, uid);
CREATE INDEX pods_unfinished ON pods (stage) WHERE stage < 2;
CREATE INDEX pods_by_name ON pods (name_key);
CREATE INDEX pods_by_url ON pods (url_key);
CREATE INDEX pods_by_job ON pods (job_key, start);

-- Many pods share the labels of their nodes, so each set is stored once.
CREATE TABLE node_kinds (
    id     BIGINT PRIMARY KEY,
    labels TEXT NOT NULL
);

-- Likewise for admission's notes. Each is kept for as long as the last pod that has it.
CREATE TABLE notes (
    id         BIGINT PRIMARY KEY,
    note       TEXT NOT NULL,
    last_start BIGINT NOT NULL
);

-- Each span of time in which some collector was recording.
CREATE TABLE shifts (
    id        BIGINT PRIMARY KEY,
    began     BIGINT NOT NULL,
    last_seen BIGINT NOT NULL
);

-- What is known of the record as a whole. It has one row.
CREATE TABLE record (
    id             INTEGER PRIMARY KEY,
    began          BIGINT NOT NULL,
    complete_since BIGINT NOT NULL,
    -- 1 once the ledger's runs from before it began have been added.
    is_filled      INTEGER NOT NULL
);
