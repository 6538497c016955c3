-- +goose Up
-- A generation with no derived check is given one before it is next handed out.
ALTER TABLE logins ADD COLUMN derived_check TEXT NOT NULL DEFAULT '{}';
ALTER TABLE logins DROP COLUMN probed;
ALTER TABLE logins DROP COLUMN blind;

-- An HTTP Basic login is kept in a jar, which the gateway reads and no guest can.
ALTER TABLE logins ADD COLUMN http_basic TEXT NOT NULL DEFAULT '{}';
ALTER TABLE jars ADD COLUMN sealed_basic BLOB;

ALTER TABLE profiles ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE profiles ADD COLUMN lost_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE profiles ADD COLUMN password_origin TEXT NOT NULL DEFAULT '{}';
ALTER TABLE profiles ADD COLUMN passkeys TEXT NOT NULL DEFAULT '{}';
ALTER TABLE profiles ADD COLUMN code_request TEXT NOT NULL DEFAULT '{}';
