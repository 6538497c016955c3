-- +goose Up
ALTER TABLE secrets ADD COLUMN login BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE sandboxes ADD COLUMN profile_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN profile TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN login TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN errand BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sandboxes ADD COLUMN jar_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN browser TEXT NOT NULL DEFAULT '{}';
CREATE INDEX sandboxes_by_profile ON sandboxes (profile_id, status);

ALTER TABLE snapshots ADD COLUMN profile_id TEXT NOT NULL DEFAULT '';
ALTER TABLE snapshots ADD COLUMN profile TEXT NOT NULL DEFAULT '';
ALTER TABLE snapshots ADD COLUMN browser TEXT NOT NULL DEFAULT '{}';
CREATE INDEX snapshots_by_profile ON snapshots (profile_id);

-- The durations in settings are in nanoseconds.
CREATE TABLE profiles (
    id                TEXT PRIMARY KEY,
    tenant            TEXT NOT NULL REFERENCES tenants (name),
    name              TEXT NOT NULL,
    settings          TEXT NOT NULL,
    proxy             TEXT NOT NULL,
    sealed_recipe     BLOB,
    login_id          TEXT NOT NULL,
    generations       BIGINT NOT NULL,
    revoked           BOOLEAN NOT NULL,
    failure           TEXT NOT NULL,
    has_screenshot    BOOLEAN NOT NULL,
    failed_logins     BIGINT NOT NULL,
    credentials       TEXT NOT NULL,
    retry_at          BIGINT NOT NULL,
    refresh_at        BIGINT NOT NULL,
    created_at        BIGINT NOT NULL,
    last_used_at      BIGINT NOT NULL,
    UNIQUE (tenant, name)
);
CREATE INDEX profiles_by_refresh ON profiles (refresh_at) WHERE refresh_at > 0;

CREATE TABLE screenshots (
    profile_id TEXT PRIMARY KEY REFERENCES profiles (id) ON DELETE CASCADE,
    sealed     BLOB NOT NULL
);

-- A generation of a profile. It keeps its snapshot, which is stored as released.
CREATE TABLE logins (
    id           TEXT PRIMARY KEY,
    profile_id   TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    number       BIGINT NOT NULL,
    source       TEXT NOT NULL,
    snapshot_id  TEXT NOT NULL,
    jar_id       TEXT NOT NULL,
    revision     BIGINT NOT NULL,
    inputs       TEXT NOT NULL,
    user_name    TEXT NOT NULL,
    landed_url   TEXT NOT NULL,
    sign_in_url  TEXT NOT NULL,
    probed       TEXT NOT NULL,
    blind        BOOLEAN NOT NULL,
    spare        TEXT NOT NULL,
    dead         BOOLEAN NOT NULL,
    checked_at   BIGINT NOT NULL,
    refreshed_at BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    UNIQUE (profile_id, number)
);
CREATE INDEX logins_by_snapshot ON logins (snapshot_id);

-- Apart, since one may have megabytes, and most reads of a login do not need it.
CREATE TABLE login_states (
    login_id TEXT PRIMARY KEY REFERENCES logins (id) ON DELETE CASCADE,
    sealed   BLOB NOT NULL
);

CREATE TABLE jars (
    id         TEXT PRIMARY KEY,
    profile_id TEXT NOT NULL REFERENCES profiles (id) ON DELETE CASCADE,
    sealed     BLOB NOT NULL
);
CREATE INDEX jars_by_profile ON jars (profile_id);
