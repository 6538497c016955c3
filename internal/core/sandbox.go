// Package core holds Cubby's records, their rules and their errors. It imports no other package of Cubby's.
//
// Records are stored as JSON and sent between hosts of different versions. Their JSON tags are that format:
// a field may be renamed, but its tag may not. testdata/forms.json pins the tags.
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

// transitions lists the legal changes of status. The store checks it whenever it writes a status.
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
//
// Host, DurableAt, TokenEpoch, Network, Writes, Proxy and TreeID change without the sandbox's supervisor.
// The supervisor's copy of those fields may be stale, so read them from the store.
type Sandbox struct {
	ID     string `json:"ID"`
	Tenant string `json:"Tenant"`
	// KeyID names the API key that created the sandbox. It is empty for one that the server made for itself.
	KeyID string `json:"KeyID"`
	// Host is the host of a fleet that owns the sandbox, if any.
	Host string `json:"Host"`
	// DurableAt is the time of the newest save point that is in the bucket.
	DurableAt time.Time `json:"DurableAt"`
	Status    Status    `json:"Status"`
	// Failure says why the sandbox failed.
	Failure string `json:"Failure"`

	Template     string    `json:"Template"`
	GenerationID string    `json:"GenerationID"`
	Size         Size      `json:"Size"`
	Driver       string    `json:"Driver"`
	Isolation    Isolation `json:"Isolation"`
	Platform     Platform  `json:"Platform"`
	// AgentToken is the credential of the guest agent.
	AgentToken string `json:"AgentToken"`
	// TokenEpoch counts how often the tokens in the sandbox's URLs were revoked.
	TokenEpoch int64 `json:"TokenEpoch"`

	Lifecycle Lifecycle     `json:"Lifecycle"`
	Network   Network       `json:"Network"`
	Writes    SandboxWrites `json:"Writes"`
	Proxy     Proxy         `json:"Proxy"`
	// Secrets are the names of the secrets that the sandbox may use.
	Secrets  []string          `json:"Secrets"`
	Metadata map[string]string `json:"Metadata"`
	// SealedEnv has the environment variables, encrypted, for a start without saved memory.
	SealedEnv []byte       `json:"SealedEnv"`
	Volumes   []Attachment `json:"Volumes"`
	// TreeID is shared by forks that were made together.
	TreeID string `json:"TreeID"`

	Browser BrowserSettings `json:"Browser"`
	Binding
	Login LoginStatus `json:"Login"`
	// ForLogin marks a login sandbox, which the server runs for a profile's own needs.
	ForLogin bool `json:"Errand"`
	// JarID names the cookie jar that a login sandbox uses in place of its profile's.
	JarID string `json:"JarID"`

	Origin Origin `json:"Origin"`
	// BaselineID is the snapshot that the sandbox was last created from or reset to. A sandbox with no save point
	// starts from that snapshot. If it is empty, the baseline is the template's generation.
	BaselineID string `json:"BaselineID"`
	// HeadID is the snapshot that the sandbox was last restored from or captured in.
	HeadID string `json:"HeadID"`
	// CleanSinceSnapshot is set while the sandbox has not run since its newest save point, or with none, its baseline.
	CleanSinceSnapshot bool `json:"Saved"`
	// SavedAt is the time of the newest save point.
	SavedAt time.Time `json:"SavedAt"`

	CreatedAt time.Time `json:"CreatedAt"`
	// Cold, Pooled and BootTime describe the latest start.
	Cold     bool          `json:"Cold"`
	Pooled   bool          `json:"Pooled"`
	BootTime time.Duration `json:"BootTime"`
	// StartedAt and StoppedAt bound the life of the latest machine.
	StartedAt time.Time `json:"StartedAt"`
	StoppedAt time.Time `json:"StoppedAt"`
	// AwakeBefore is the total life of the machines that have ended.
	AwakeBefore time.Duration `json:"AwakeBefore"`
	// RecoverTo is set on a hibernated sandbox that has lost its machine.
	// With Running it gets a new machine by itself, and with Paused only when it is resumed.
	RecoverTo Status `json:"ComeBackAs"`
	// ExpiresAt is when a sandbox ends that the host, and not its owner, has hibernated.
	ExpiresAt time.Time `json:"ExpiresAt"`
}

// Origin is what a sandbox was created from.
type Origin struct {
	Template     string `json:"Template"`
	GenerationID string `json:"GenerationID"`
	// SnapshotID is empty for the generation itself.
	SnapshotID string `json:"SnapshotID"`
}

// Awake returns the total time for which the sandbox has had a machine.
func (s Sandbox) Awake(now time.Time) time.Duration {
	if s.Status != Running && s.Status != Paused {
		return s.AwakeBefore
	}
	return s.AwakeBefore + now.Sub(s.StartedAt)
}

const idLength = 20

// NewID returns a random name that is safe in paths, URLs and host names.
func NewID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:idLength]) }
