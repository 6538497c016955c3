package gateway

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Entry is one verdict on the guest's traffic.
type Entry struct {
	Time time.Time
	// Host is a name, or an address if the guest used none.
	Host string
	// Port is 0 for a lookup or a ping.
	Port int
	// Allowed is the verdict. What was allowed may still have failed: Reason says so.
	Allowed bool
	Reason  string
	// BytesIn went to the guest and BytesOut came from it. They grow while the connection is open.
	BytesIn, BytesOut int64
}

// A record is an Entry whose counters may still be moving.
type record struct {
	time              time.Time
	target            target
	verdict           verdict
	bytesIn, bytesOut atomic.Int64
}

// egressLog keeps the newest records in a ring that grows on demand.
type egressLog struct {
	limit  int
	mu     sync.Mutex
	ring   []*record
	oldest int
}

func (l *egressLog) add(to target, v verdict) *record {
	l.mu.Lock()
	defer l.mu.Unlock()
	added := &record{time: time.Now(), target: to, verdict: v}
	if len(l.ring) < l.limit {
		l.ring = append(l.ring, added)
	} else {
		l.ring[l.oldest] = added
		l.oldest = (l.oldest + 1) % l.limit
	}
	return added
}

// addUnlessRecent keeps a stream of refused packets from pushing all else out of the log.
func (l *egressLog) addUnlessRecent(to target, v verdict) {
	const lookBack = 16
	l.mu.Lock()
	repeated := false
	for age := 1; age <= min(lookBack, len(l.ring)) && !repeated; age++ {
		earlier := l.ring[(l.oldest+len(l.ring)-age)%len(l.ring)]
		repeated = earlier.target == to && earlier.verdict == v
	}
	l.mu.Unlock()
	if !repeated {
		l.add(to, v)
	}
}

func (l *egressLog) entries() []Entry {
	l.mu.Lock()
	records := slices.Concat(l.ring[l.oldest:], l.ring[:l.oldest])
	l.mu.Unlock()
	entries := make([]Entry, len(records))
	for i, r := range records {
		entries[i] = Entry{
			Time:     r.time,
			Host:     r.target.host(),
			Port:     int(r.target.port),
			Allowed:  r.verdict.allowed,
			Reason:   r.verdict.reason,
			BytesIn:  r.bytesIn.Load(),
			BytesOut: r.bytesOut.Load(),
		}
	}
	return entries
}
