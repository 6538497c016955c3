-- A host that is by itself has the empty name. In a fleet, that stands for none.

-- +goose Up
ALTER TABLE sandboxes ADD COLUMN host TEXT NOT NULL DEFAULT '';
CREATE INDEX sandboxes_by_host ON sandboxes (host, status);
CREATE INDEX sandboxes_to_revive ON sandboxes (host) WHERE come_back_as <> '';
CREATE INDEX sandboxes_in_order ON sandboxes (tenant, created_at, id) WHERE status <> 'deleted';
CREATE INDEX sandboxes_awake ON sandboxes (tenant, host) WHERE ended_at IS NULL AND (status <> 'hibernated' OR NOT saved);

-- The host is the one that captured it.
ALTER TABLE snapshots ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE snapshots ADD COLUMN durable BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX snapshots_to_upload ON snapshots (host, number) WHERE NOT durable;
DROP INDEX snapshots_unkept;
CREATE INDEX snapshots_unkept ON snapshots (host) WHERE released OR kind = 'fork';

-- The host has its file. The parcel is its copy, made at that stamp, after `uploaded` of its changes.
ALTER TABLE volumes ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE volumes ADD COLUMN changes BIGINT NOT NULL DEFAULT 1;
ALTER TABLE volumes ADD COLUMN uploaded BIGINT NOT NULL DEFAULT 0;
ALTER TABLE volumes ADD COLUMN parcel_id TEXT NOT NULL DEFAULT '';
ALTER TABLE volumes ADD COLUMN stamp BIGINT NOT NULL DEFAULT 0;
CREATE INDEX volumes_by_host ON volumes (host);
CREATE INDEX volumes_by_parcel ON volumes (parcel_id);

-- Only a profile whose sandboxes must share a host has one.
ALTER TABLE profiles ADD COLUMN host TEXT NOT NULL DEFAULT '';
CREATE INDEX profiles_by_host ON profiles (host) WHERE host <> '';
ALTER TABLE recordings ADD COLUMN host TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN host TEXT NOT NULL DEFAULT '';

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The epoch is new at each start, and the folder tells one data folder from another. The lease is by the database's clock.
CREATE TABLE hosts (
    name        TEXT PRIMARY KEY,
    folder      TEXT NOT NULL,
    epoch       TEXT NOT NULL,
    address     TEXT NOT NULL,
    lease_until BIGINT NOT NULL,
    lost        BOOLEAN NOT NULL,
    draining    BOOLEAN NOT NULL,
    report      TEXT NOT NULL
);

-- What one host has for a while: a lock, or something that lives in its memory.
CREATE TABLE claims (
    name  TEXT PRIMARY KEY,
    host  TEXT NOT NULL,
    token TEXT NOT NULL
);

-- What a host must act on before it renews its lease.
CREATE TABLE notices (
    id      TEXT PRIMARY KEY,
    host    TEXT NOT NULL,
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE INDEX notices_by_host ON notices (host);

-- The generation of a template that fits one host.
CREATE TABLE bakes (
    host          TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    name          TEXT NOT NULL,
    base          TEXT NOT NULL,
    image_id      TEXT NOT NULL,
    generation_id TEXT NOT NULL,
    PRIMARY KEY (tenant, name, host)
);

-- A folder in the bucket. It has no manifest until all its chunks are there.
CREATE TABLE parcels (
    id              TEXT PRIMARY KEY,
    sealed_manifest BLOB,
    created_at      BIGINT NOT NULL
);

-- A chunk that is collected and then needed again gets another object, which no late delete can reach.
CREATE TABLE chunks (
    hash   TEXT PRIMARY KEY,
    object TEXT NOT NULL,
    stored BOOLEAN NOT NULL
);

CREATE TABLE parcel_chunks (
    parcel_id TEXT NOT NULL REFERENCES parcels (id) ON DELETE CASCADE,
    hash      TEXT NOT NULL REFERENCES chunks (hash),
    PRIMARY KEY (parcel_id, hash)
);
CREATE INDEX parcel_chunks_by_hash ON parcel_chunks (hash);

CREATE TABLE garbage (
    object     TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL
);
