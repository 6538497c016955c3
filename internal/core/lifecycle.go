package core

import (
	"fmt"
	"time"
)

const (
	defaultTTL         = 5 * time.Minute
	defaultMaxLifetime = time.Hour
)

// Lifecycle says when a sandbox is saved, hibernates and ends. A zero TTL or MaxLifetime means the default,
// which depends on the other fields, and so changes when they do.
type Lifecycle struct {
	TTL         time.Duration `json:"TTL"`
	MaxLifetime time.Duration `json:"MaxLifetime"`
	Persistent  bool          `json:"Persistent"`
	Reason      string        `json:"Reason"`
	// HibernateAfter and Autosave are off when zero.
	HibernateAfter time.Duration `json:"HibernateAfter"`
	Autosave       time.Duration `json:"Autosave"`
}

// Lasting reports whether the sandbox is meant to outlive a task. Only a lasting sandbox is recovered from a save point
// after a crash: a task that was silently rewound might do something twice.
func (l Lifecycle) Lasting() bool { return l.Persistent || l.HibernateAfter > 0 || l.Autosave > 0 }

// EffectiveTTL is how long a sandbox that is not persistent may go unused while it runs.
func (l Lifecycle) EffectiveTTL() time.Duration {
	switch {
	case l.TTL > 0:
		return l.TTL
	case l.HibernateAfter >= defaultTTL:
		// The default must not destroy a sandbox that was asked to hibernate.
		return l.HibernateAfter + defaultTTL
	default:
		return defaultTTL
	}
}

// EffectiveMaxLifetime is how long a sandbox may be awake; zero means for ever.
func (l Lifecycle) EffectiveMaxLifetime() time.Duration {
	if l.MaxLifetime > 0 || l.Persistent {
		return l.MaxLifetime
	}
	return max(defaultMaxLifetime, l.EffectiveTTL())
}

// TTLApplies reports whether idleness can end the sandbox. It cannot if the sandbox is persistent,
// or is due to hibernate before its TTL runs out, even if hibernating fails.
func (l Lifecycle) TTLApplies() bool {
	return !l.Persistent && (l.HibernateAfter == 0 || l.HibernateAfter > l.EffectiveTTL())
}

// Expiry returns why a sandbox that has been awake this long, and unused for idle, must end, or "".
func (l Lifecycle) Expiry(awake, idle time.Duration) string {
	if limit := l.EffectiveMaxLifetime(); limit > 0 && awake >= limit {
		return fmt.Sprintf("it reached its max_lifetime_seconds of %.0f", limit.Seconds())
	}
	if ttl := l.EffectiveTTL(); l.TTLApplies() && idle >= ttl {
		return fmt.Sprintf("it was unused for its ttl_seconds of %.0f", ttl.Seconds())
	}
	return ""
}
