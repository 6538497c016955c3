-- +goose Up
ALTER TABLE api_keys ADD COLUMN role TEXT NOT NULL DEFAULT '';
ALTER TABLE api_keys ADD COLUMN profiles TEXT NOT NULL DEFAULT 'null';

ALTER TABLE sandboxes ADD COLUMN key_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN writes TEXT NOT NULL DEFAULT '{}';
ALTER TABLE snapshots ADD COLUMN writes TEXT NOT NULL DEFAULT 'null';

-- The record of writes outlasts its sandbox's row, so it has the tenant, and no reference.
CREATE TABLE writes (
    sandbox_id   TEXT NOT NULL,
    number       BIGINT NOT NULL,
    tenant       TEXT NOT NULL,
    time         BIGINT NOT NULL,
    method       TEXT NOT NULL,
    url          TEXT NOT NULL,
    allowed      BOOLEAN NOT NULL,
    reason       TEXT NOT NULL,
    status       BIGINT NOT NULL,
    rule         TEXT NOT NULL,
    remedy       TEXT NOT NULL,
    during_check BOOLEAN NOT NULL,
    omitted      BIGINT NOT NULL,
    -- It is set when the sandbox's row is removed.
    ended_at     BIGINT,
    PRIMARY KEY (sandbox_id, number)
);
CREATE INDEX writes_by_end ON writes (ended_at);

-- How many requests each rule that has a max has let through. The rule is named by a digest.
CREATE TABLE write_counts (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    rule       TEXT NOT NULL,
    used       BIGINT NOT NULL,
    PRIMARY KEY (sandbox_id, rule)
);
