package sandbox

import (
	"cmp"
	"fmt"
	"time"
)

const (
	defaultTTL         = 5 * time.Minute
	defaultMaxLifetime = time.Hour
)

// Lifecycle says when a sandbox ends. Zero durations stand for the defaults,
// which depend on the other fields and so follow when those change.
type Lifecycle struct {
	TTL, MaxLifetime time.Duration
	Persistent       bool
	Reason           string
}

// EffectiveTTL is how long a sandbox that is not persistent may go unused.
func (l Lifecycle) EffectiveTTL() time.Duration { return cmp.Or(l.TTL, defaultTTL) }

// EffectiveMaxLifetime is how long a sandbox may live; zero means for ever.
func (l Lifecycle) EffectiveMaxLifetime() time.Duration {
	if l.MaxLifetime > 0 || l.Persistent {
		return l.MaxLifetime
	}
	return max(defaultMaxLifetime, l.EffectiveTTL())
}

// Expiry returns why a sandbox of this age, unused for idle, must end, or "".
func (l Lifecycle) Expiry(age, idle time.Duration) string {
	if limit := l.EffectiveMaxLifetime(); limit > 0 && age >= limit {
		return fmt.Sprintf("it reached its max_lifetime_seconds of %.0f", limit.Seconds())
	}
	if ttl := l.EffectiveTTL(); !l.Persistent && idle >= ttl {
		return fmt.Sprintf("it was unused for its ttl_seconds of %.0f", ttl.Seconds())
	}
	return ""
}
