package core

import (
	"fmt"
	"time"
)

const (
	defaultTTL         = 5 * time.Minute
	defaultMaxLifetime = time.Hour
)

// Lifecycle says when a sandbox is saved, sleeps and ends. A zero TTL or
// lifetime stands for the default, which depends on the other fields and so follows when those change.
type Lifecycle struct {
	TTL, MaxLifetime time.Duration
	Persistent       bool
	Reason           string
	// These are off when zero.
	HibernateAfter, Autosave time.Duration
}

// Lasting reports whether the sandbox is meant to outlive a task. Only such a
// one is brought back from a save point after a crash: a task that was quietly
// rewound might do something twice.
func (l Lifecycle) Lasting() bool { return l.Persistent || l.HibernateAfter > 0 || l.Autosave > 0 }

// EffectiveTTL is how long a sandbox that is not persistent may go unused while it runs.
func (l Lifecycle) EffectiveTTL() time.Duration {
	switch {
	case l.TTL > 0:
		return l.TTL
	case l.HibernateAfter >= defaultTTL:
		// The default must not destroy what was asked to sleep.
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

// TTLApplies is false for a sandbox that is persistent, or is to sleep before its TTL runs out, even if that fails.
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
