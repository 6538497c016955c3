package core

import "time"

// Recording is the record of what a sandbox showed and did, for a stretch of its life.
type Recording struct {
	ID        string `json:"ID"`
	Tenant    string `json:"Tenant"`
	SandboxID string `json:"SandboxID"`
	Template  string `json:"Template"`
	Profile   string `json:"Profile"`
	// EndedAt is zero while the recording is in progress.
	StartedAt time.Time `json:"StartedAt"`
	EndedAt   time.Time `json:"EndedAt"`
	SizeBytes int64     `json:"SizeBytes"`
	// Truncated is set once a limit has kept something out of the recording.
	Truncated bool `json:"Truncated"`
}
