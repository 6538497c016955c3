package recording

import (
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/sys/seal"
)

const (
	// frameGap is the least time between two frames of one page. It doubles each time that the room left has halved.
	frameGap = 500 * time.Millisecond
	// maxFrames keeps a timeline quick to load.
	maxFrames = 50_000
	// maxOfAKind keeps one noisy kind from pushing out the others.
	maxOfAKind = 5000
)

// tape is a recording's files, while they are written. It is safe for concurrent use.
type tape struct {
	maxBytes int64
	// room is asked before each write.
	room func(size int64) error

	mu               sync.Mutex
	timeline, frames *file
	counts           map[string]int
	// latest has the time of the newest moment of each kind.
	latest    map[string]time.Time
	truncated bool
	closed    bool
}

// openTape goes on from what is in the folder.
func openTape(dir string, key seal.Key, maxBytes int64, room func(int64) error) (t *tape, err error) {
	t = &tape{maxBytes: maxBytes, room: room, counts: map[string]int{}, latest: map[string]time.Time{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if t.timeline, err = openFile(dir, timelineFile, key, os.O_RDWR|os.O_CREATE); err != nil {
		return nil, err
	}
	moments, end, err := t.timeline.moments()
	for _, moment := range moments {
		t.count(moment)
	}
	if err == nil {
		t.timeline.size, err = end, t.timeline.Truncate(end)
	}
	if err == nil {
		t.frames, err = openFile(dir, framesFile, key, os.O_RDWR|os.O_CREATE)
	}
	if err != nil {
		return nil, errors.Join(err, t.timeline.Close())
	}
	return t, nil
}

func (t *tape) count(moment client.Moment) {
	if t.counts[moment.Type]++; moment.Time.After(t.latest[moment.Type]) {
		t.latest[moment.Type] = moment.Time
	}
}

// add writes a moment, with its picture if it is a frame. What does not fit marks the tape as truncated.
func (t *tape) add(moment client.Moment, picture []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed && !t.write(moment, picture) {
		t.truncated = true
	}
}

func (t *tape) write(moment client.Moment, picture []byte) bool {
	most, left := maxOfAKind, t.maxBytes-t.timeline.size-t.frames.size
	if picture != nil {
		most, left = maxFrames, t.roomForFrames()
	}
	const overhead = 512
	size := int64(len(picture)+6*len(moment.Text)+6*len(moment.URL)) + overhead
	if t.counts[moment.Type] >= most || size > left || t.room(size) != nil {
		return false
	}
	var err error
	if picture != nil {
		moment.Frame, err = t.frames.add(picture)
	}
	text, textErr := json.Marshal(moment)
	if errors.Join(err, textErr) != nil {
		return false
	}
	if _, err := t.timeline.add(text); err != nil {
		return false
	}
	t.count(moment)
	return true
}

// roomForFrames keeps the last tenth for words.
func (t *tape) roomForFrames() int64 { return t.maxBytes*9/10 - t.timeline.size - t.frames.size }

// gap thins the frames out as the tape fills, so that a long recording has its end too.
func (t *tape) gap() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	share := min(float64(t.roomForFrames())/float64(t.maxBytes*9/10), 1-float64(t.counts[Frame])/maxFrames)
	gap := frameGap
	for ; share <= 0.5 && gap < time.Hour; share *= 2 {
		gap *= 2
	}
	return gap
}

func (t *tape) newest(kind string) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest[kind]
}

func (t *tape) state() (size int64, truncated bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.timeline.size + t.frames.size, t.truncated
}

func (t *tape) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return errors.Join(t.frames.Sync(), t.timeline.Sync(), t.frames.Close(), t.timeline.Close())
}
