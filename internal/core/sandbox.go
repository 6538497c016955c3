// Package core holds Cubby's nouns, their rules and their errors. It imports
// no other package of Cubby's.
package core

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

// Status is where a sandbox is in its life.
type Status string

// The statuses. A deleted sandbox is kept for a while, for its events alone.
const (
	Creating   Status = "creating"
	Running    Status = "running"
	Paused     Status = "paused"
	Hibernated Status = "hibernated"
	Stopping   Status = "stopping"
	Failed     Status = "failed"
	Deleted    Status = "deleted"
)

// transitions is checked by the store, where a status is written.
var transitions = map[Status][]Status{
	Creating:   {Running, Stopping},
	Running:    {Paused, Hibernated, Stopping},
	Paused:     {Running, Hibernated, Stopping},
	Hibernated: {Running, Stopping},
	Stopping:   {Deleted, Failed},
	Failed:     {Deleted},
}

// CanBecome reports whether the change is legal.
func (s Status) CanBecome(next Status) bool { return slices.Contains(transitions[s], next) }

// Isolation is the boundary between a guest and the host.
type Isolation string

// The boundaries, from the weakest.
const (
	Emulated Isolation = "emulated"
	GVisor   Isolation = "gvisor"
	KVM      Isolation = "kvm"
)

// AtLeast reports whether i is as strong as required. Anything meets an empty requirement.
func (i Isolation) AtLeast(required Isolation) bool {
	order := []Isolation{"", Emulated, GVisor, KVM}
	rank := slices.Index(order, required)
	return rank >= 0 && slices.Index(order, i) >= rank
}

// Sandbox is one machine with its own kernel, disk and network.
type Sandbox struct {
	ID, Tenant string
	// Host is the one of a fleet that has it, if any. DurableAt is the time of its newest save point that is in the bucket. Only the store has them as they are.
	Host      string
	DurableAt time.Time
	Status    Status
	// Failure says why it failed.
	Failure string

	Template     string
	GenerationID string
	Size         Size
	Driver       string
	Isolation    Isolation
	Platform     Platform
	// AgentToken is the credential of its guest agent.
	AgentToken string
	// TokenEpoch counts how often the tokens in its URLs were revoked. Only the store has it as it is.
	TokenEpoch int64

	Lifecycle Lifecycle
	// Network and Proxy change without the sandbox's keeper, so only the store has them as they are.
	Network Network
	Proxy   Proxy
	// Secrets are the names of those that it may use.
	Secrets  []string
	Metadata map[string]string
	// SealedEnv has its variables, encrypted, for when it starts without its memory.
	SealedEnv []byte
	Volumes   []Attachment
	// TreeID is shared with the forks that were made together with it.
	TreeID string

	Browser BrowserSettings
	Binding
	Login LoginStatus
	// Errand marks one that the server uses for its profile's own needs. That has the cookies of JarID, and not the profile's.
	Errand bool
	JarID  string

	Origin Origin
	// BaselineID is the snapshot that it was last created from or reset to, and
	// starts from if it has no save point. If empty, that is its generation.
	BaselineID string
	// HeadID is the snapshot that it was last restored from or captured in.
	HeadID string
	// Saved is set while it has not run since its newest save point, or with none, its baseline.
	Saved   bool
	SavedAt time.Time

	CreatedAt time.Time
	// Cold, Pooled and BootTime tell of its latest start.
	Cold, Pooled bool
	BootTime     time.Duration
	// StartedAt and StoppedAt bound its latest machine's life. AwakeBefore sums up those that have ended.
	StartedAt, StoppedAt time.Time
	AwakeBefore          time.Duration
	// ComeBackAs is set on a hibernated sandbox that has lost its machine.
	// With Running it gets another by itself, and with Paused only when it is resumed.
	ComeBackAs Status
	// ExpiresAt ends a sandbox that the host, and not its owner, put to sleep.
	ExpiresAt time.Time
}

// Origin is what a sandbox was created from.
type Origin struct {
	Template, GenerationID string
	// SnapshotID is empty for the generation itself.
	SnapshotID string
}

// Awake is how long the sandbox has had a machine, in all.
func (s Sandbox) Awake(now time.Time) time.Duration {
	if s.Status != Running && s.Status != Paused {
		return s.AwakeBefore
	}
	return s.AwakeBefore + now.Sub(s.StartedAt)
}

const idLength = 20

// NewID returns a random name that is safe in paths, URLs and host names.
func NewID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:idLength]) }
