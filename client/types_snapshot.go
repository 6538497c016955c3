package client

import "time"

// SnapshotRequest describes a snapshot to take.
type SnapshotRequest struct {
	Name       string `json:"name,omitempty" maxLength:"64" doc:"Usable wherever its id is."`
	Reason     string `json:"reason,omitempty" maxLength:"1024" doc:"Why it is kept."`
	TTLSeconds int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Delete it after this long. Default: never."`
}

// SnapshotChange alters the fields that are set. Any change makes a save point, or a fork's snapshot, a manual one, which is kept.
type SnapshotChange struct {
	Name       *string `json:"name,omitempty" maxLength:"64"`
	Reason     *string `json:"reason,omitempty" maxLength:"1024"`
	TTLSeconds *int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Counted from now. 0 means never."`
}

// SnapshotFilter narrows a listing.
type SnapshotFilter struct {
	// SandboxID keeps those that were taken of this sandbox.
	SandboxID string
	// BeforeHost keeps those whose lineage contacted neither this host nor one under it.
	BeforeHost string
}

// Snapshot is a sandbox's memory, devices and disk at one instant.
type Snapshot struct {
	ID         string        `json:"id"`
	Name       string        `json:"name,omitempty"`
	Kind       string        `json:"kind" enum:"manual,fork,save_point" doc:"A manual one is kept until it is deleted; a fork's, while a fork of it lives; a save point, for a while by its sandbox."`
	Reason     string        `json:"reason,omitempty"`
	SandboxID  string        `json:"sandbox_id"`
	ParentID   string        `json:"parent_id,omitempty" doc:"The snapshot before it in its lineage, which may be gone."`
	Template   string        `json:"template"`
	SizeBytes  int64         `json:"size_bytes" doc:"Its own layer, as stored."`
	TotalBytes int64         `json:"total_bytes" doc:"All the layers that it needs, some of which others share."`
	Layers     int           `json:"layers"`
	Checksum   string        `json:"checksum" doc:"SHA-256 of its layer's index, which authenticates every page."`
	Durable    bool          `json:"durable" doc:"The bucket has all that it needs."`
	Hosts      []string      `json:"hosts" doc:"All that its lineage connected to, in order of first contact. A * stands for others that were not recorded."`
	Volumes    []VolumeMount `json:"volumes"`
	Driver     string        `json:"driver"`
	VMMVersion string        `json:"vmm_version"`
	CPUModel   string        `json:"cpu_model"`
	PauseMS    int64         `json:"pause_ms" doc:"How long the sandbox stood still for it."`
	CreatedAt  time.Time     `json:"created_at"`
	LastUsedAt time.Time     `json:"last_used_at"`
	ExpiresAt  time.Time     `json:"expires_at,omitzero"`
}

// ForkRequest describes a fork. It has its parent's network policy, variables, labels and TTL,
// and is disposable, unless these fields say otherwise.
type ForkRequest struct {
	TTLSeconds            int               `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000"`
	MaxLifetimeSeconds    int               `json:"max_lifetime_seconds,omitempty" minimum:"0" maximum:"31536000"`
	Persistent            bool              `json:"persistent,omitempty"`
	Reason                string            `json:"reason,omitempty" maxLength:"1024"`
	HibernateAfterSeconds int               `json:"hibernate_after_seconds,omitempty" minimum:"0" maximum:"31536000"`
	AutosaveSeconds       int               `json:"autosave_seconds,omitempty" minimum:"0" maximum:"31536000"`
	Network               *Network          `json:"network,omitempty" doc:"Changes what it names of the parent's. Deny entries are added, and the rate can only be lowered."`
	Proxy                 *Proxy            `json:"proxy,omitempty"`
	Secrets               []string          `json:"secrets,omitzero" required:"false" doc:"Replaces the parent's."`
	Env                   map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Added to the parent's, for new commands."`
	Metadata              map[string]string `json:"metadata,omitempty" maxProperties:"64" doc:"Added to the parent's."`
	Host                  string            `json:"host,omitempty" maxLength:"64" doc:"The one of a fleet to run on. Default: its parent's, while that has room."`
	Record                bool              `json:"record,omitempty" doc:"Record its screen and what it does."`
}

// Fork is the outcome of forking once.
type Fork struct {
	ParentID   string    `json:"parent_id"`
	SnapshotID string    `json:"snapshot_id"`
	Children   []string  `json:"children" doc:"The fork's id, alone."`
	Sandbox    Sandbox   `json:"sandbox"`
	At         time.Time `json:"at"`
}

// ForkTreeRequest describes several forks of one instant.
type ForkTreeRequest struct {
	Count int `json:"count" minimum:"1" maximum:"64"`
	ForkRequest
}

// ForkTree is the outcome of forking several times. It has at least one child.
type ForkTree struct {
	TreeID     string      `json:"tree_id"`
	ParentID   string      `json:"parent_id"`
	SnapshotID string      `json:"snapshot_id"`
	Children   []Sandbox   `json:"children"`
	Errors     []ForkError `json:"errors,omitempty" doc:"The forks that did not start."`
	At         time.Time   `json:"at"`
}

// ForkError says why one fork of a tree did not start.
type ForkError struct {
	Index   int    `json:"index"`
	Message string `json:"err"`
	Code    string `json:"code"`
}

// PromoteRequest says what becomes of a promoted fork's siblings.
type PromoteRequest struct {
	CleanupSiblings *bool  `json:"cleanup_siblings,omitempty" doc:"Default: true."`
	TreeID          string `json:"tree_id,omitempty" maxLength:"64" doc:"If given, it must be the sandbox's."`
}

// Promotion is the outcome of keeping one fork of a tree.
type Promotion struct {
	Winner   string            `json:"winner"`
	TreeID   string            `json:"tree_id"`
	Deleted  []string          `json:"deleted"`
	Failures map[string]string `json:"failures,omitempty" doc:"Why a sibling could not be deleted, by id."`
}

// Persisted is something that outlives a task.
type Persisted struct {
	Kind       string    `json:"kind" enum:"sandbox,snapshot,volume,template,secret,profile,recording"`
	Name       string    `json:"name"`
	Reason     string    `json:"reason"`
	CreatedAt  time.Time `json:"created_at"`
	LastUsedAt time.Time `json:"last_used_at"`
	SizeBytes  int64     `json:"size_bytes" doc:"For a sandbox, its save points."`
	Reset      string    `json:"reset" doc:"The command that clears it."`
}
