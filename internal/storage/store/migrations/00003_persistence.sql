-- A time of 0 is none.

-- +goose Up
ALTER TABLE tenants ADD COLUMN max_storage_mb BIGINT NOT NULL DEFAULT 0;

ALTER TABLE generations ADD COLUMN platform TEXT NOT NULL DEFAULT '{}';
ALTER TABLE generations ADD COLUMN config TEXT NOT NULL DEFAULT '{}';

ALTER TABLE events ADD COLUMN snapshot_id TEXT NOT NULL DEFAULT '';
ALTER TABLE events ADD COLUMN lost BIGINT NOT NULL DEFAULT 0;

ALTER TABLE sandboxes ADD COLUMN hibernate_after BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN autosave BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN origin_template TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN origin_generation_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN origin_snapshot_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN baseline_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN head_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN tree_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN platform TEXT NOT NULL DEFAULT '{}';
ALTER TABLE sandboxes ADD COLUMN sealed_env BLOB;
ALTER TABLE sandboxes ADD COLUMN volumes TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sandboxes ADD COLUMN cold BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sandboxes ADD COLUMN saved BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sandboxes ADD COLUMN saved_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN started_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN stopped_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN awake_before BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN come_back_as TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;
UPDATE sandboxes SET origin_template = template, origin_generation_id = generation_id, started_at = created_at;
CREATE INDEX sandboxes_by_status ON sandboxes (status, expires_at);
CREATE INDEX sandboxes_by_generation ON sandboxes (generation_id, ended_at);
CREATE INDEX sandboxes_by_origin_generation ON sandboxes (origin_generation_id, ended_at);
CREATE INDEX sandboxes_by_origin_snapshot ON sandboxes (origin_snapshot_id, ended_at);
CREATE INDEX sandboxes_by_baseline ON sandboxes (baseline_id, ended_at);
CREATE INDEX sandboxes_by_tree ON sandboxes (tree_id);

-- A released snapshot has been deleted or superseded. It stays, unseen, while a sandbox could go back to it.
CREATE TABLE snapshots (
    number        INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    tenant        TEXT NOT NULL REFERENCES tenants (name),
    name          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    reason        TEXT NOT NULL,
    sandbox_id    TEXT NOT NULL,
    parent_id     TEXT NOT NULL,
    template      TEXT NOT NULL,
    generation_id TEXT NOT NULL,
    platform      TEXT NOT NULL,
    agent_token   TEXT NOT NULL,
    network       TEXT NOT NULL,
    sealed_env    BLOB,
    volumes       TEXT NOT NULL,
    hosts         TEXT NOT NULL,
    layers        TEXT NOT NULL,
    checksum      TEXT NOT NULL,
    memory_bytes  BIGINT NOT NULL,
    disk_bytes    BIGINT NOT NULL,
    pause         BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    last_used_at  BIGINT NOT NULL,
    expires_at    BIGINT NOT NULL,
    -- Set while its sandbox may wake or recover from it, whatever its kind has become.
    save_point    BOOLEAN NOT NULL,
    released      BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE UNIQUE INDEX snapshots_by_name ON snapshots (tenant, name) WHERE name <> '' AND NOT released;
CREATE INDEX snapshots_by_tenant ON snapshots (tenant, sandbox_id);
CREATE INDEX snapshots_by_sandbox ON snapshots (sandbox_id);
CREATE INDEX snapshots_by_generation ON snapshots (generation_id);
CREATE INDEX snapshots_by_expiry ON snapshots (expires_at) WHERE expires_at > 0;
CREATE INDEX snapshots_unkept ON snapshots (id) WHERE released OR kind = 'fork';

CREATE TABLE volumes (
    id           TEXT PRIMARY KEY,
    tenant       TEXT NOT NULL REFERENCES tenants (name),
    name         TEXT NOT NULL,
    size_mb      BIGINT NOT NULL,
    reason       TEXT NOT NULL,
    owner_id     TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    last_used_at BIGINT NOT NULL,
    UNIQUE (tenant, name)
);
CREATE INDEX volumes_by_owner ON volumes (owner_id) WHERE owner_id <> '';

-- A sandbox holds its volumes until it ends, asleep too.
CREATE TABLE attachments (
    volume_id  TEXT NOT NULL REFERENCES volumes (id),
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    read_only  BOOLEAN NOT NULL,
    PRIMARY KEY (volume_id, sandbox_id)
);
CREATE INDEX attachments_by_sandbox ON attachments (sandbox_id);
