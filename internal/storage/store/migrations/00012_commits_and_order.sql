-- +goose Up
-- Each write to PostgreSQL stores a random token here, so that a commit with no answer can be looked up.
-- Tries counts the transactions that have committed with the token. Only the first of them made the change.
CREATE TABLE commits (
    token      TEXT PRIMARY KEY,
    tries      BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

-- A tenant's messages about one subject are sent in the order of their numbers.
-- An empty subject is unknown, so every later message of the tenant waits for that message.
ALTER TABLE deliveries ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE deliveries ADD COLUMN number BIGINT NOT NULL DEFAULT 0;
-- Of the messages that are waiting, those that were tried most often are the oldest.
UPDATE deliveries SET number = -attempts;
CREATE INDEX deliveries_in_order ON deliveries (tenant, number);
