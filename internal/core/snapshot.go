package core

import (
	"slices"
	"strings"
	"time"
)

// Platform is what a machine ran on. Its memory is of use only on the like.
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
	// ProfileSnapshot is kept while a profile's generation or a fork has it. Its owner sees it only as that generation.
	ProfileSnapshot SnapshotKind = "profile"
)

// SnapshotPrefix starts every snapshot's id.
const SnapshotPrefix = "snap"

// UnknownHosts stands, in a list of contacted hosts, for others that were not recorded.
const UnknownHosts = "*"

// Snapshot is the record of a sandbox's memory, devices and disk at one instant.
type Snapshot struct {
	ID, Tenant, Name    string
	Kind                SnapshotKind
	Reason              string
	SandboxID, ParentID string

	Template, GenerationID string
	Platform               Platform
	AgentToken             string
	Network                Network
	Proxy                  Proxy
	Secrets                []string
	SealedEnv              []byte
	Volumes                []SavedVolume
	Browser                BrowserSettings
	Binding
	// Hosts are all that its lineage connected to.
	Hosts []string

	// Layers ends with its own.
	Layers   []Layer
	Checksum string
	// Host is the one of a fleet that captured it. Durable is set once the bucket has all that it needs.
	Host    string
	Durable bool
	// MemoryBytes and DiskBytes are what a copy takes of the host from its start.
	MemoryBytes, DiskBytes int64
	Pause                  time.Duration

	CreatedAt, LastUsedAt, ExpiresAt time.Time
}

// Layer is one of a snapshot's files. Others may share it.
type Layer struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// SavedVolume is an attachment as a snapshot found it.
type SavedVolume struct {
	Attachment
	// Stamp changes with any write to the volume. The snapshot's memory fits only this one.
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
				counted[layer.Name], total = true, total+layer.Bytes
			}
		}
	}
	return total
}

// MayHaveContacted reports whether the lineage may have connected to a host, or to one under it.
func (s Snapshot) MayHaveContacted(host string) bool {
	return slices.ContainsFunc(s.Hosts, func(contacted string) bool {
		return contacted == UnknownHosts || contacted == host || strings.HasSuffix(contacted, "."+host)
	})
}

// How many save points a sandbox keeps: the newest, and of the older ones, those just before a new host.
const (
	NewestSavePoints    = 3
	MilestoneSavePoints = 8
)

// SupersededSavePoints takes a sandbox's save points, oldest first, and returns the ids of those that it no longer keeps.
// The newest that is durable stays, however far the bucket lags.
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
