-- +goose Up
-- A profile that states no reach is fenced to the hosts that it has used. Those that were stored without an
-- allow list had the public internet, and keep it. A quote inside a JSON string is escaped, so only the key matches.
UPDATE profiles SET settings = REPLACE(settings, '"network":{"allow":null', '"network":{"open":true,"allow":null');

ALTER TABLE profiles ADD COLUMN used_hosts TEXT NOT NULL DEFAULT '{}';
ALTER TABLE profiles ADD COLUMN resets BIGINT NOT NULL DEFAULT 0;
ALTER TABLE logins ADD COLUMN resets BIGINT NOT NULL DEFAULT 0;
