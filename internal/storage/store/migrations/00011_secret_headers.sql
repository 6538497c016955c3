-- +goose Up
-- A secret that names no headers goes only into those that carry credentials, unless any_header is set.
ALTER TABLE secrets ADD COLUMN any_header BOOLEAN NOT NULL DEFAULT FALSE;

-- The values that a secret had before its latest rotations, which replies are still masked for.
ALTER TABLE secrets ADD COLUMN sealed_earlier BLOB;
