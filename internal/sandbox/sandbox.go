// Package sandbox holds Cubby's nouns, their rules and their errors. It imports
// no other package of Cubby's.
package sandbox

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
	Creating Status = "creating"
	Running  Status = "running"
	Stopping Status = "stopping"
	Failed   Status = "failed"
	Deleted  Status = "deleted"
)

// transitions is checked by the store, where a status is written.
var transitions = map[Status][]Status{
	Creating: {Running, Stopping},
	Running:  {Stopping},
	Stopping: {Deleted, Failed},
	Failed:   {Deleted},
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

// Network is a sandbox's egress policy as its owner wrote it.
type Network struct {
	// Allow is the public internet when nil, and nothing when empty.
	Allow []string `json:"allow"`
	Deny  []string `json:"deny,omitempty"`
}

// Sandbox is one machine with its own kernel, disk and network.
type Sandbox struct {
	ID, Tenant string
	Status     Status
	// Failure says why it failed.
	Failure string

	Template     string
	GenerationID string
	Size         Size
	Driver       string
	Isolation    Isolation
	// AgentToken is the credential of its guest agent.
	AgentToken string

	Lifecycle Lifecycle
	Network   Network
	Metadata  map[string]string

	CreatedAt time.Time
	BootTime  time.Duration
}

// EventType names a step in a sandbox's life.
type EventType string

// The types of event. The last four end a sandbox.
const (
	EventCreated EventType = "created"
	EventAdopted EventType = "adopted"
	EventDeleted EventType = "deleted"
	EventExpired EventType = "expired"
	EventEvicted EventType = "evicted"
	EventFailed  EventType = "failed"
)

// Event is a step in a sandbox's life, with its reason.
type Event struct {
	Time   time.Time
	Type   EventType
	Reason string
}

// NewID returns a random name that is safe in paths, URLs and host names.
func NewID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:20]) }
