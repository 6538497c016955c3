-- Times and durations are in milliseconds. Maps and lists are JSON.

-- +goose Up
CREATE TABLE tenants (
    name          TEXT PRIMARY KEY,
    max_sandboxes BIGINT NOT NULL DEFAULT 0,
    max_memory_mb BIGINT NOT NULL DEFAULT 0,
    max_disk_mb   BIGINT NOT NULL DEFAULT 0,
    max_templates BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE api_keys (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    label      TEXT NOT NULL,
    admin      BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE generations (
    id          TEXT PRIMARY KEY,
    image_id    TEXT NOT NULL,
    inputs      TEXT NOT NULL,
    cpu         BIGINT NOT NULL,
    memory_mb   BIGINT NOT NULL,
    disk_mb     BIGINT NOT NULL,
    driver      TEXT NOT NULL,
    isolation   TEXT NOT NULL,
    agent_token TEXT NOT NULL
);

-- A built-in template has an empty tenant.
CREATE TABLE templates (
    tenant        TEXT NOT NULL,
    name          TEXT NOT NULL,
    base          TEXT NOT NULL,
    image_id      TEXT NOT NULL,
    browser       TEXT NOT NULL,
    cpu           BIGINT NOT NULL,
    memory_mb     BIGINT NOT NULL,
    disk_mb       BIGINT NOT NULL,
    env           TEXT NOT NULL,
    generation_id TEXT NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE sandboxes (
    id            TEXT PRIMARY KEY,
    tenant        TEXT NOT NULL REFERENCES tenants (name),
    status        TEXT NOT NULL,
    failure       TEXT NOT NULL,
    template      TEXT NOT NULL,
    generation_id TEXT NOT NULL,
    cpu           BIGINT NOT NULL,
    memory_mb     BIGINT NOT NULL,
    disk_mb       BIGINT NOT NULL,
    driver        TEXT NOT NULL,
    isolation     TEXT NOT NULL,
    agent_token   TEXT NOT NULL,
    ttl           BIGINT NOT NULL,
    max_lifetime  BIGINT NOT NULL,
    persistent    BOOLEAN NOT NULL,
    reason        TEXT NOT NULL,
    network       TEXT NOT NULL,
    metadata      TEXT NOT NULL,
    created_at    BIGINT NOT NULL,
    boot_time     BIGINT NOT NULL,
    ended_at      BIGINT
);
CREATE INDEX sandboxes_by_tenant ON sandboxes (tenant, status, created_at);
CREATE INDEX sandboxes_by_end ON sandboxes (ended_at, generation_id);

CREATE TABLE events (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    number     BIGINT NOT NULL,
    time       BIGINT NOT NULL,
    type       TEXT NOT NULL,
    reason     TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, number)
);
