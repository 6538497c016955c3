package core

import "time"

// Recording is the record of what a sandbox showed and did, for a stretch of its life.
type Recording struct {
	ID, Tenant, SandboxID string
	Template, Profile     string
	// EndedAt is zero while it is being made.
	StartedAt, EndedAt time.Time
	SizeBytes          int64
	// Truncated is set once a limit has kept something out of it.
	Truncated bool
}
