package core

import (
	"slices"
	"strings"
	"time"
)

// Platform is what a machine ran on. A machine's memory can be restored only on a compatible platform.
type Platform struct {
	Driver string `json:"driver"`
	VMM    string `json:"vmm"`
	CPU    string `json:"cpu"`
}

// SnapshotKind says why a snapshot was taken, and so how long it is kept.
type SnapshotKind string

// The kinds of snapshot.
const (
	// ManualSnapshot is kept until it is deleted or expires.
	ManualSnapshot SnapshotKind = "manual"
	// ForkSnapshot is kept while a fork of it lives.
	ForkSnapshot SnapshotKind = "fork"
	// SavePoint is what its sandbox wakes or recovers from; see SupersededSavePoints.
	SavePoint SnapshotKind = "save_point"
	// ProfileSnapshot is kept while a profile's generation or a fork needs it. Users see only the generation.
	ProfileSnapshot SnapshotKind = "profile"
)

// SnapshotPrefix starts every snapshot's id.
const SnapshotPrefix = "snap"

// UnknownHosts stands, in a list of contacted hosts, for others that were not recorded.
const UnknownHosts = "*"

// Snapshot is the record of a sandbox's memory, devices and disk at one instant.
type Snapshot struct {
	ID        string       `json:"ID"`
	Tenant    string       `json:"Tenant"`
	Name      string       `json:"Name"`
	Kind      SnapshotKind `json:"Kind"`
	Reason    string       `json:"Reason"`
	SandboxID string       `json:"SandboxID"`
	ParentID  string       `json:"ParentID"`

	Template     string          `json:"Template"`
	GenerationID string          `json:"GenerationID"`
	Platform     Platform        `json:"Platform"`
	AgentToken   string          `json:"AgentToken"`
	Network      Network         `json:"Network"`
	Writes       []Writes        `json:"Writes"`
	Proxy        Proxy           `json:"Proxy"`
	Secrets      []string        `json:"Secrets"`
	SealedEnv    []byte          `json:"SealedEnv"`
	Volumes      []SavedVolume   `json:"Volumes"`
	Browser      BrowserSettings `json:"Browser"`
	Binding
	// Hosts are the internet hosts that the sandbox and its ancestors connected to.
	Hosts []string `json:"Hosts"`

	// Layers go from the oldest to the snapshot's own.
	Layers   []Layer `json:"Layers"`
	Checksum string  `json:"Checksum"`
	// Host is the host of a fleet that captured the snapshot.
	Host string `json:"Host"`
	// Durable is set once the bucket has all that a restore needs.
	Durable bool `json:"Durable"`
	// MemoryBytes and DiskBytes are what a restored copy takes of the host as soon as it starts.
	MemoryBytes int64         `json:"MemoryBytes"`
	DiskBytes   int64         `json:"DiskBytes"`
	Pause       time.Duration `json:"Pause"`

	CreatedAt  time.Time `json:"CreatedAt"`
	LastUsedAt time.Time `json:"LastUsedAt"`
	ExpiresAt  time.Time `json:"ExpiresAt"`
}

// Layer is one of a snapshot's files. Other snapshots may share it.
type Layer struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// SavedVolume is an attachment as a snapshot found it.
type SavedVolume struct {
	Attachment
	// Stamp changes with any write to the volume. The snapshot's memory fits the volume only at this stamp.
	Stamp  int64 `json:"stamp"`
	SizeMB int   `json:"size_mb"`
	// Included is set if the snapshot has the volume's content too.
	Included bool `json:"included,omitempty"`
	// Trusted is set if no guest had written its blocks, so that the host may mount it.
	Trusted bool `json:"trusted,omitempty"`
}

// StoredBytes is what snapshots take together, with each shared layer counted once.
func StoredBytes(snapshots ...Snapshot) (total int64) {
	counted := map[string]bool{}
	for _, s := range snapshots {
		for _, layer := range s.Layers {
			if !counted[layer.Name] {
				counted[layer.Name] = true
				total += layer.Bytes
			}
		}
	}
	return total
}

// MayHaveContacted reports whether the sandbox or an ancestor may have connected to a host or its subdomains.
func (s Snapshot) MayHaveContacted(host string) bool {
	return slices.ContainsFunc(s.Hosts, func(contacted string) bool {
		return contacted == UnknownHosts || contacted == host || strings.HasSuffix(contacted, "."+host)
	})
}

// A sandbox keeps its newest save points, and its latest milestones.
// A milestone is the last save point before the sandbox contacted a new host.
const (
	NewestSavePoints    = 3
	MilestoneSavePoints = 8
)

// SupersededSavePoints takes a sandbox's save points, oldest first, and returns the ids of those to discard.
// The newest durable save point stays, however far the bucket lags.
func SupersededSavePoints(points []Snapshot) (ids []string) {
	milestones, durable := 0, -1
	for i, point := range points {
		if point.Durable {
			durable = i
		}
	}
	for i := len(points) - NewestSavePoints - 1; i >= 0; i-- {
		if len(points[i+1].Hosts) > len(points[i].Hosts) && milestones < MilestoneSavePoints {
			milestones++
		} else if i != durable {
			ids = append(ids, points[i].ID)
		}
	}
	return ids
}

// ValidateSnapshotName checks a name, which may be empty.
func ValidateSnapshotName(name string) error {
	if rest, found := strings.CutPrefix(name, SnapshotPrefix+"-"); found && len(rest) == idLength {
		return Errorf(CodeInvalid, "snapshot name %q looks like an id; choose another", name)
	}
	if name == "" {
		return nil
	}
	return ValidateName("snapshot", name)
}
