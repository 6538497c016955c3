package core

import "time"

// Now is the current time at the precision of the store, so that a record equals itself after it has been read back.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// ExpiryAfter returns the time at which a TTL that starts now runs out. A zero TTL gives the zero time: no expiry.
func ExpiryAfter(ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return Now().Add(ttl)
}
