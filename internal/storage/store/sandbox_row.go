package store

import "cubby/internal/core"

// sandboxStateRow has the columns that a sandbox's supervisor owns. Apply rewrites all of them.
type sandboxStateRow struct {
	sizeRow
	Status             column `db:"status"`
	Failure            column `db:"failure"`
	Template           column `db:"template"`
	GenerationID       column `db:"generation_id"`
	Driver             column `db:"driver"`
	Isolation          column `db:"isolation"`
	Platform           column `db:"platform"`
	AgentToken         column `db:"agent_token"`
	TTL                column `db:"ttl"`
	MaxLifetime        column `db:"max_lifetime"`
	Persistent         column `db:"persistent"`
	Reason             column `db:"reason"`
	HibernateAfter     column `db:"hibernate_after"`
	Autosave           column `db:"autosave"`
	OriginTemplate     column `db:"origin_template"`
	OriginGenerationID column `db:"origin_generation_id"`
	OriginSnapshotID   column `db:"origin_snapshot_id"`
	BaselineID         column `db:"baseline_id"`
	HeadID             column `db:"head_id"`
	CleanSinceSnapshot column `db:"saved"`
	SavedAt            column `db:"saved_at"`
	Cold               column `db:"cold"`
	Pooled             column `db:"pooled"`
	BootTime           column `db:"boot_time"`
	StartedAt          column `db:"started_at"`
	StoppedAt          column `db:"stopped_at"`
	AwakeBefore        column `db:"awake_before"`
	RecoverTo          column `db:"come_back_as"`
	ExpiresAt          column `db:"expires_at"`
	Login              column `db:"login"`
}

func bindSandboxState(key columnKey, s *core.Sandbox) sandboxStateRow {
	return sandboxStateRow{
		sizeRow:            bindSize(key, &s.Size),
		Status:             plain(&s.Status),
		Failure:            key.text(sandboxFailure, &s.Failure),
		Template:           plain(&s.Template),
		GenerationID:       plain(&s.GenerationID),
		Driver:             plain(&s.Driver),
		Isolation:          plain(&s.Isolation),
		Platform:           asJSON(&s.Platform),
		AgentToken:         plain(&s.AgentToken),
		TTL:                asDuration(&s.Lifecycle.TTL),
		MaxLifetime:        asDuration(&s.Lifecycle.MaxLifetime),
		Persistent:         plain(&s.Lifecycle.Persistent),
		Reason:             plain(&s.Lifecycle.Reason),
		HibernateAfter:     asDuration(&s.Lifecycle.HibernateAfter),
		Autosave:           asDuration(&s.Lifecycle.Autosave),
		OriginTemplate:     plain(&s.Origin.Template),
		OriginGenerationID: plain(&s.Origin.GenerationID),
		OriginSnapshotID:   plain(&s.Origin.SnapshotID),
		BaselineID:         plain(&s.BaselineID),
		HeadID:             plain(&s.HeadID),
		CleanSinceSnapshot: plain(&s.CleanSinceSnapshot),
		SavedAt:            asTime(&s.SavedAt),
		Cold:               plain(&s.Cold),
		Pooled:             plain(&s.Pooled),
		BootTime:           asDuration(&s.BootTime),
		StartedAt:          asTime(&s.StartedAt),
		StoppedAt:          asTime(&s.StoppedAt),
		AwakeBefore:        asDuration(&s.AwakeBefore),
		RecoverTo:          plain(&s.RecoverTo),
		ExpiresAt:          asTime(&s.ExpiresAt),
		Login:              plain(&s.Login),
	}
}

// sandboxRow adds the columns that Apply never writes: they are fixed, or change without the supervisor.
type sandboxRow struct {
	sandboxStateRow
	ID         column `db:"id"`
	Tenant     column `db:"tenant"`
	CreatedAt  column `db:"created_at"`
	Secrets    column `db:"secrets"`
	Metadata   column `db:"metadata"`
	SealedEnv  column `db:"sealed_env"`
	Volumes    column `db:"volumes"`
	Browser    column `db:"browser"`
	ProfileID  column `db:"profile_id"`
	Profile    column `db:"profile"`
	ForLogin   column `db:"errand"`
	JarID      column `db:"jar_id"`
	Host       column `db:"host"`
	Network    column `db:"network"`
	Writes     column `db:"writes"`
	KeyID      column `db:"key_id"`
	Proxy      column `db:"proxy"`
	TokenEpoch column `db:"token_epoch"`
	TreeID     column `db:"tree_id"`
	DurableAt  column `db:"durable_at,computed"`
}

func bindSandbox(key columnKey, s *core.Sandbox) sandboxRow {
	return sandboxRow{
		sandboxStateRow: bindSandboxState(key, s),
		ID:              plain(&s.ID),
		Tenant:          plain(&s.Tenant),
		CreatedAt:       asTime(&s.CreatedAt),
		Secrets:         asJSON(&s.Secrets),
		Metadata:        asJSON(&s.Metadata),
		SealedEnv:       plain(&s.SealedEnv),
		Volumes:         asJSON(&s.Volumes),
		Browser:         asJSON(&s.Browser),
		ProfileID:       plain(&s.ProfileID),
		Profile:         plain(&s.Profile),
		ForLogin:        plain(&s.ForLogin),
		JarID:           plain(&s.JarID),
		Host:            plain(&s.Host),
		Network:         asJSON(&s.Network),
		Writes:          key.sandboxWrites(&s.Writes),
		KeyID:           plain(&s.KeyID),
		Proxy:           asJSON(&s.Proxy),
		TokenEpoch:      plain(&s.TokenEpoch),
		TreeID:          plain(&s.TreeID),
		DurableAt:       asTime(&s.DurableAt),
	}
}

var sandboxTable = newTable("sandboxes", bindSandbox,
	"(SELECT MAX(created_at) FROM snapshots WHERE sandbox_id = sandboxes.id AND save_point AND durable) AS durable_at")
