package firecracker

import "sync"

// share identifies the layer that a fork maps, so that the layer's memory can be divided among its forks. It is saved
// in the machine's record, because a layer outlasts the server that made it.
type share struct {
	// Of is the same for the forks that map one file.
	Of    string `json:"of"`
	Bytes int64  `json:"bytes"`
}

// forkCounts counts the running forks of each layer, adopted or not.
var forkCounts = struct {
	sync.Mutex
	byLayer map[string]int64
}{byLayer: map[string]int64{}}

// addForks changes the count of the layer's forks, and returns the new count.
func (s share) addForks(change int64) int64 {
	forkCounts.Lock()
	defer forkCounts.Unlock()
	count := forkCounts.byLayer[s.Of] + change
	if count == 0 {
		delete(forkCounts.byLayer, s.Of)
	} else {
		forkCounts.byLayer[s.Of] = count
	}
	return count
}

// countUntil counts one more fork of the layer, until ended is closed.
func (s share) countUntil(ended <-chan struct{}) {
	s.addForks(1)
	go func() {
		<-ended
		s.addForks(-1)
	}()
}

// size returns one fork's part of the layer's bytes.
func (s share) size() int64 { return s.Bytes / max(s.addForks(0), 1) }
