package firecracker

import "sync"

// share is a fork's part in a layer, which outlasts the server that made it.
type share struct {
	// Of is the same for the forks that map one file.
	Of    string `json:"of"`
	Bytes int64  `json:"bytes"`
}

// sharers counts the living forks of each layer, adopted or not.
var sharers = struct {
	sync.Mutex
	of map[string]int64
}{of: map[string]int64{}}

func (s share) count(change int64) int64 {
	sharers.Lock()
	defer sharers.Unlock()
	count := sharers.of[s.Of] + change
	if sharers.of[s.Of] = count; count == 0 {
		delete(sharers.of, s.Of)
	}
	return count
}

// holdUntil counts one more fork.
func (s share) holdUntil(ended <-chan struct{}) {
	s.count(1)
	go func() {
		<-ended
		s.count(-1)
	}()
}

// size divides the layer among its forks.
func (s share) size() int64 { return s.Bytes / max(s.count(0), 1) }
