package guest

import (
	"bytes"
	"sort"
	"sync"

	"cubby/internal/guest/proto/wire"
)

const (
	// outputWindow is how much of a command's newest output can be read again.
	outputWindow = 4 << 20
	// chunkCost is charged for each chunk, so that tiny writes are bounded too.
	chunkCost = 64
)

// chunk is one write to one of a command's streams.
type chunk struct {
	kind   wire.Kind
	offset int64
	data   []byte
}

func (c chunk) end() int64 { return c.offset + int64(len(c.data)) }

// outputLog holds a command's two streams in the order of their arrival, under
// one offset. With nobody following, old output is dropped and the command never
// blocks. A follower loses nothing: the command waits for it, as for a pipe.
type outputLog struct {
	window int

	mu        sync.Mutex
	changed   sync.Cond
	chunks    []chunk
	cost      int
	end       int64
	closed    bool
	followers map[*follower]struct{}
}

func newOutputLog(window int) *outputLog {
	l := &outputLog{window: window, followers: map[*follower]struct{}{}}
	l.changed.L = &l.mu
	return l
}

func (l *outputLog) append(kind wire.Kind, data []byte) {
	if len(data) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.chunks) > 0 && l.cost+len(data)+chunkCost > l.window {
		if l.awaited(l.chunks[0]) {
			l.changed.Wait()
			continue
		}
		l.cost -= len(l.chunks[0].data) + chunkCost
		l.chunks[0] = chunk{}
		l.chunks = l.chunks[1:]
	}
	l.chunks = append(l.chunks, chunk{kind, l.end, bytes.Clone(data)})
	l.cost += len(data) + chunkCost
	l.end += int64(len(data))
	l.changed.Broadcast()
}

// awaited reports whether a follower has yet to read a chunk. The caller holds l.mu.
func (l *outputLog) awaited(c chunk) bool {
	for f := range l.followers {
		if f.offset < c.end() {
			return true
		}
	}
	return false
}

func (l *outputLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.changed.Broadcast()
}

// size returns the offset of the log's end, and the memory that the retained chunks are charged.
func (l *outputLog) size() (end int64, cost int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end, l.cost
}

// follower is a position in an outputLog.
type follower struct {
	log    *outputLog
	offset int64
}

func (l *outputLog) follow(offset int64) *follower {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := &follower{l, offset}
	l.followers[f] = struct{}{}
	return f
}

// next waits for the next output, which starts later than asked if some was
// dropped. It reports false at the log's end, and after leave.
func (f *follower) next() (chunk, bool) {
	l := f.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if _, following := l.followers[f]; !following || (l.closed && f.offset >= l.end) {
			return chunk{}, false
		}
		if f.offset < l.end {
			break
		}
		l.changed.Wait()
	}
	c := l.chunks[sort.Search(len(l.chunks), func(i int) bool { return l.chunks[i].end() > f.offset })]
	if f.offset > c.offset {
		c.data, c.offset = c.data[f.offset-c.offset:], f.offset
	}
	f.offset = c.end()
	l.changed.Broadcast()
	return c, true
}

func (f *follower) leave() {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	delete(f.log.followers, f)
	f.log.changed.Broadcast()
}
