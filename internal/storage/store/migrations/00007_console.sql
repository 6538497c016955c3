-- +goose Up
-- A sign-in to the console. One with no origin is a ticket, which can be exchanged for one, once.
CREATE TABLE sessions (
    hash       TEXT PRIMARY KEY,
    key_id     TEXT NOT NULL REFERENCES api_keys (id) ON DELETE CASCADE,
    origin     TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_key ON sessions (key_id, expires_at);

-- It outlives its sandbox's record. Its end is 0 while it is being made.
CREATE TABLE recordings (
    id         TEXT PRIMARY KEY,
    tenant     TEXT NOT NULL REFERENCES tenants (name),
    sandbox_id TEXT NOT NULL,
    template   TEXT NOT NULL,
    profile    TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT NOT NULL,
    size_bytes BIGINT NOT NULL,
    truncated  BOOLEAN NOT NULL
);
CREATE INDEX recordings_by_tenant ON recordings (tenant, started_at);
CREATE INDEX recordings_by_end ON recordings (ended_at);

CREATE TABLE webhooks (
    tenant       TEXT PRIMARY KEY REFERENCES tenants (name),
    sealed       BLOB NOT NULL,
    updated_at   BIGINT NOT NULL,
    attempted_at BIGINT NOT NULL,
    failure      TEXT NOT NULL
);

CREATE TABLE deliveries (
    id          TEXT PRIMARY KEY,
    tenant      TEXT NOT NULL REFERENCES webhooks (tenant) ON DELETE CASCADE,
    sealed_body BLOB NOT NULL,
    attempts    BIGINT NOT NULL,
    due_at      BIGINT NOT NULL
);
CREATE INDEX deliveries_by_tenant ON deliveries (tenant, due_at);

-- The profiles whose tenant has been told that they need a login.
CREATE TABLE login_alerts (
    profile_id TEXT PRIMARY KEY REFERENCES profiles (id) ON DELETE CASCADE
);
