-- +goose Up
ALTER TABLE sandboxes ADD COLUMN token_epoch BIGINT NOT NULL DEFAULT 0;

-- A call that came with an idempotency key. Its outcome is NULL until it has ended.
CREATE TABLE calls (
    id             TEXT PRIMARY KEY,
    fingerprint    TEXT NOT NULL,
    sealed_outcome BLOB,
    changed_at     BIGINT NOT NULL
);
CREATE INDEX calls_by_age ON calls (changed_at);
