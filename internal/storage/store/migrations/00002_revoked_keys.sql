-- A deleted key may still be in the server's environment, and must not return from there.

-- +goose Up
CREATE TABLE revoked_keys (
    hash TEXT PRIMARY KEY
);
