package gateway

import (
	"container/list"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
)

const (
	maxLogEntries = 2048
	// repeatInterval is how often a repeated verdict on a stream of packets or requests is logged.
	repeatInterval = time.Second
)

// verdictKey is equal for two verdicts if one repeats the other.
type verdictKey struct {
	target  target
	allowed bool
	reason  string
}

// A record is an entry whose counters may still be moving.
type record struct {
	verdictKey
	number            int64
	time              time.Time
	bytesIn, bytesOut atomic.Int64
	// stored is the total of its bytes when it was last saved, or -1 if it never was. The log's lock guards it.
	stored int64
}

func (r *record) entry() core.Egress {
	return core.Egress{
		Number: r.number, Time: r.time, Host: r.target.host(), Port: int(r.target.port),
		Allowed: r.allowed, Reason: r.reason, BytesIn: r.bytesIn.Load(), BytesOut: r.bytesOut.Load(),
	}
}

// Log keeps a guest's newest verdicts. When it is full, verdicts that have since
// been repeated are dropped first, so that a busy page pushes no host out of the log.
type Log struct {
	limit int
	// saving keeps two saves from overtaking each other.
	saving sync.Mutex

	mu      sync.Mutex
	records list.List // of *record, oldest first
	newest  map[verdictKey]*list.Element
	// repeated are the records that a newer record repeats, in the order in which that happened.
	repeated []*list.Element
	next     int64
	// dropped are the numbers of records that have been saved, and dropped since.
	dropped []int64
}

// NewLog returns a log that continues from saved entries, oldest first.
func NewLog(saved []core.Egress) *Log {
	l := &Log{limit: maxLogEntries, newest: map[verdictKey]*list.Element{}}
	for _, entry := range saved {
		key := verdictKey{targetOf(entry.Host, uint16(entry.Port)), entry.Allowed, entry.Reason}
		r := &record{verdictKey: key, number: entry.Number, time: entry.Time}
		r.bytesIn.Store(entry.BytesIn)
		r.bytesOut.Store(entry.BytesOut)
		r.stored = entry.BytesIn + entry.BytesOut
		l.insert(r)
	}
	return l
}

func targetOf(host string, port uint16) target {
	if addr, err := netip.ParseAddr(host); err == nil {
		return target{addr: addr, port: port}
	}
	return target{name: host, port: port}
}

func (l *Log) add(to target, v verdict) *record {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := verdictKey{to, v.allowed, v.reason}
	return l.insert(&record{verdictKey: key, number: l.next, time: time.Now().UTC(), stored: -1})
}

func (l *Log) addUnlessRecent(to target, v verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := verdictKey{to, v.allowed, v.reason}
	if earlier := l.newest[key]; earlier == nil || time.Since(earlier.Value.(*record).time) >= repeatInterval {
		l.insert(&record{verdictKey: key, number: l.next, time: time.Now().UTC(), stored: -1})
	}
}

func (l *Log) insert(added *record) *record {
	if earlier := l.newest[added.verdictKey]; earlier != nil {
		l.repeated = append(l.repeated, earlier)
	}
	l.newest[added.verdictKey] = l.records.PushBack(added)
	l.next = added.number + 1
	if l.records.Len() <= l.limit {
		return added
	}
	victim := l.records.Front()
	if len(l.repeated) > 0 {
		victim, l.repeated = l.repeated[0], l.repeated[1:]
	} else {
		delete(l.newest, victim.Value.(*record).verdictKey)
	}
	if gone := l.records.Remove(victim).(*record); gone.stored >= 0 {
		l.dropped = append(l.dropped, gone.number)
	}
	return added
}

// Entries returns the verdicts, oldest first.
func (l *Log) Entries() []core.Egress {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := make([]core.Egress, 0, l.records.Len())
	for element := l.records.Front(); element != nil; element = element.Next() {
		entries = append(entries, element.Value.(*record).entry())
	}
	return entries
}

// Save passes store what has changed since the last save, if anything has. If store fails, the next save repeats it.
func (l *Log) Save(store func(changed []core.Egress, dropped []int64) error) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	changed, before, dropped := l.takeChanges()
	if len(changed)+len(dropped) == 0 {
		return nil
	}
	err := store(changed, dropped)
	if err != nil {
		l.putBack(before, dropped)
	}
	return err
}

// takeChanges returns the unsaved changes, and each changed record's previous stored value by its number.
// It marks the records as saved already, so that a record which is dropped during the save is deleted next time.
func (l *Log) takeChanges() (changed []core.Egress, before map[int64]int64, dropped []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before = map[int64]int64{}
	for element := l.records.Front(); element != nil; element = element.Next() {
		r := element.Value.(*record)
		if r.stored != r.bytesIn.Load()+r.bytesOut.Load() {
			entry := r.entry()
			changed = append(changed, entry)
			before[r.number] = r.stored
			r.stored = entry.BytesIn + entry.BytesOut
		}
	}
	dropped, l.dropped = l.dropped, nil
	return changed, before, dropped
}

// putBack undoes takeChanges after a failed save.
func (l *Log) putBack(before map[int64]int64, dropped []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for element := l.records.Front(); element != nil; element = element.Next() {
		r := element.Value.(*record)
		if stored, taken := before[r.number]; taken {
			r.stored = stored
		}
	}
	for _, number := range l.dropped {
		if before[number] >= 0 {
			dropped = append(dropped, number)
		}
	}
	l.dropped = dropped
}
