package client

import "time"

// SnapshotRequest describes a snapshot to take.
type SnapshotRequest struct {
	Name       string `json:"name,omitempty" maxLength:"64" doc:"A name that can be used wherever the snapshot's id can."`
	Reason     string `json:"reason,omitempty" maxLength:"1024" doc:"Why the snapshot is kept."`
	TTLSeconds int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Delete the snapshot after this long. Default: never."`
}

// SnapshotChange alters the fields that are set.
// Any change turns a save point or a fork's snapshot into a manual snapshot, which is kept.
type SnapshotChange struct {
	Name       *string `json:"name,omitempty" maxLength:"64"`
	Reason     *string `json:"reason,omitempty" maxLength:"1024"`
	TTLSeconds *int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Counted from now. 0 means never."`
}

// SnapshotFilter narrows a listing.
type SnapshotFilter struct {
	// SandboxID selects the snapshots that were taken of this sandbox.
	SandboxID string
	// BeforeHost selects the snapshots whose lineage contacted neither this host nor a subdomain of it.
	BeforeHost string
}

// Snapshot is a sandbox's memory, devices and disk at one instant.
type Snapshot struct {
	ID         string        `json:"id"`
	Name       string        `json:"name,omitempty"`
	Kind       string        `json:"kind" enum:"manual,fork,save_point" doc:"A manual snapshot is kept until it is deleted. A fork's snapshot is kept while a fork of it exists. A save point is kept for a limited time by its sandbox."`
	Reason     string        `json:"reason,omitempty"`
	SandboxID  string        `json:"sandbox_id"`
	ParentID   string        `json:"parent_id,omitempty" doc:"The previous snapshot in the lineage, which may have been deleted."`
	Template   string        `json:"template"`
	SizeBytes  int64         `json:"size_bytes" doc:"The stored size of the snapshot's own layer."`
	TotalBytes int64         `json:"total_bytes" doc:"The size of all the layers that the snapshot needs. Other snapshots may share some of them."`
	Layers     int           `json:"layers"`
	Checksum   string        `json:"checksum" doc:"The SHA-256 of the layer's index, which authenticates every page."`
	Durable    bool          `json:"durable" doc:"The bucket has everything that the snapshot needs."`
	Hosts      []string      `json:"hosts" doc:"Every host that the snapshot's lineage connected to, in order of first contact. A * stands for hosts that were not recorded."`
	Volumes    []VolumeMount `json:"volumes"`
	Driver     string        `json:"driver"`
	VMMVersion string        `json:"vmm_version"`
	CPUModel   string        `json:"cpu_model"`
	PauseMS    int64         `json:"pause_ms" doc:"How long the sandbox was paused for the snapshot."`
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
	Network               *Network          `json:"network,omitempty" doc:"Changes to the parent's policy. Deny entries are added, and the rate can only be lowered."`
	Writes                *Writes           `json:"writes,omitempty" doc:"Rules on the fork's writes. The parent's rules apply too."`
	Proxy                 *Proxy            `json:"proxy,omitempty"`
	Secrets               []string          `json:"secrets,omitzero" required:"false" doc:"Replaces the parent's secrets."`
	Env                   map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Environment variables for new commands, which are added to the parent's."`
	Metadata              map[string]string `json:"metadata,omitempty" maxProperties:"64" doc:"Labels that are added to the parent's."`
	Host                  string            `json:"host,omitempty" maxLength:"64" doc:"The host of a fleet to run on. Default: the parent's host, if that has capacity."`
	Record                bool              `json:"record,omitempty" doc:"Record the fork's screen and actions."`
}

// Fork is the outcome of forking once.
type Fork struct {
	ParentID   string    `json:"parent_id"`
	SnapshotID string    `json:"snapshot_id"`
	Children   []string  `json:"children" doc:"A list that holds only the fork's id."`
	Sandbox    Sandbox   `json:"sandbox"`
	At         time.Time `json:"at"`
}

// ForkTreeRequest describes several forks of the same snapshot.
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

// PromoteRequest says what happens to a promoted fork's siblings.
type PromoteRequest struct {
	CleanupSiblings *bool  `json:"cleanup_siblings,omitempty" doc:"Delete the siblings. Default: true."`
	TreeID          string `json:"tree_id,omitempty" maxLength:"64" doc:"If given, it must match the sandbox's tree_id."`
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
	SizeBytes  int64     `json:"size_bytes" doc:"For a sandbox, the size of its save points."`
	Reset      string    `json:"reset" doc:"The command that clears this item."`
}
