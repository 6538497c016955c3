-- +goose Up
ALTER TABLE tenants ADD COLUMN network TEXT NOT NULL DEFAULT '{}';

ALTER TABLE sandboxes ADD COLUMN proxy TEXT NOT NULL DEFAULT '{}';
ALTER TABLE sandboxes ADD COLUMN secrets TEXT NOT NULL DEFAULT 'null';
ALTER TABLE snapshots ADD COLUMN proxy TEXT NOT NULL DEFAULT '{}';
ALTER TABLE snapshots ADD COLUMN secrets TEXT NOT NULL DEFAULT 'null';

CREATE TABLE secrets (
    tenant       TEXT NOT NULL REFERENCES tenants (name),
    name         TEXT NOT NULL,
    hosts        TEXT NOT NULL,
    headers      TEXT NOT NULL,
    sealed_value BLOB NOT NULL,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE egress (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    number     BIGINT NOT NULL,
    time       BIGINT NOT NULL,
    host       TEXT NOT NULL,
    port       BIGINT NOT NULL,
    allowed    BOOLEAN NOT NULL,
    reason     TEXT NOT NULL,
    bytes_in   BIGINT NOT NULL,
    bytes_out  BIGINT NOT NULL,
    PRIMARY KEY (sandbox_id, number)
);
