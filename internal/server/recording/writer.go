package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"cubby/internal/sys/seal"
)

const (
	// minFrameInterval is the least time between two frames of one page. See writer.frameInterval.
	minFrameInterval = 500 * time.Millisecond
	// maxFrames keeps a timeline quick to load.
	maxFrames = 50_000
	// maxPerType limits the moments of each other type, so that one noisy type cannot crowd out the rest.
	maxPerType = 5000
)

// writer appends moments to a recording's files, within the recording's limits. It is safe for concurrent use.
type writer struct {
	maxBytes int64
	// checkDisk is called before each write, and fails if the host's disk has no room for it.
	checkDisk func(size int64) error

	mu               sync.Mutex
	timeline, frames *entryFile
	counts           map[momentType]int
	// latest has the time of the newest moment of each type.
	latest map[momentType]time.Time
	// truncated is set once a moment has been dropped.
	truncated bool
	closed    bool
}

// openWriter creates the recording in dir, or continues the recording that is there.
func openWriter(dir string, key seal.Key, maxBytes int64, checkDisk func(int64) error) (*writer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	timeline, err := openFile(dir, timelineFile, key, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	w := &writer{
		maxBytes:  maxBytes,
		checkDisk: checkDisk,
		timeline:  timeline,
		counts:    map[momentType]int{},
		latest:    map[momentType]time.Time{},
	}
	if err := w.recoverTimeline(); err != nil {
		return nil, errors.Join(err, timeline.Close())
	}
	w.frames, err = openFile(dir, framesFile, key, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, errors.Join(err, timeline.Close())
	}
	return w, nil
}

// recoverTimeline counts the timeline's existing moments, and cuts off an incomplete entry that follows them.
func (w *writer) recoverTimeline() error {
	moments, end, err := w.timeline.readMoments()
	if err != nil {
		return fmt.Errorf("read the timeline: %w", err)
	}
	for _, m := range moments {
		w.count(m)
	}
	w.timeline.size = end
	return w.timeline.Truncate(end)
}

func (w *writer) count(m moment) {
	w.counts[m.Type]++
	if m.Time.After(w.latest[m.Type]) {
		w.latest[m.Type] = m.Time
	}
}

// add writes a moment that has no image.
func (w *writer) add(m moment) { w.addWithImage(m, nil) }

// addFrame writes a frame.
func (w *writer) addFrame(at time.Time, jpeg []byte) {
	w.addWithImage(moment{Time: at, Type: typeFrame}, jpeg)
}

// addWithImage marks the recording as truncated if the moment does not fit, or cannot be written.
func (w *writer) addWithImage(m moment, image []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	if !w.fits(m, image) || w.write(m, image) != nil {
		w.truncated = true
	}
}

func (w *writer) fits(m moment, image []byte) bool {
	// JSON may escape one byte of text as six. The overhead covers the other fields, and the encryption.
	const escapedBytes, overhead = 6, 512
	size := int64(len(image) + escapedBytes*(len(m.Text)+len(m.URL)) + overhead)
	maxCount, maxBytes := maxPerType, w.maxBytes
	if image != nil {
		maxCount, maxBytes = maxFrames, w.frameBudget()
	}
	return w.counts[m.Type] < maxCount && w.size()+size <= maxBytes && w.checkDisk(size) == nil
}

// write writes the image before the moment that refers to it.
func (w *writer) write(m moment, image []byte) error {
	if image != nil {
		offset, err := w.frames.appendEntry(image)
		if err != nil {
			return err
		}
		m.Frame = offset
	}
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if _, err := w.timeline.appendEntry(encoded); err != nil {
		return err
	}
	w.count(m)
	return nil
}

func (w *writer) size() int64 { return w.timeline.size + w.frames.size }

// frameBudget is the size at which frames stop. The last tenth of a recording is reserved for the other moments.
func (w *writer) frameBudget() int64 { return w.maxBytes * 9 / 10 }

// frameInterval returns the time to leave between frames. It doubles each time that the room for frames has halved,
// so that a long recording still has frames of its end.
func (w *writer) frameInterval() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	bytesLeft := 1 - float64(w.size())/float64(w.frameBudget())
	framesLeft := 1 - float64(w.counts[typeFrame])/maxFrames
	interval := minFrameInterval
	for left := min(bytesLeft, framesLeft); left <= 0.5 && interval < time.Hour; left *= 2 {
		interval *= 2
	}
	return interval
}

// latestOf returns the time of the newest moment of a type, or zero if there is none.
func (w *writer) latestOf(t momentType) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest[t]
}

func (w *writer) stats() (size int64, truncated bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.size(), w.truncated
}

// close flushes and closes the files. Moments that are added later are ignored.
func (w *writer) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return errors.Join(w.frames.Sync(), w.timeline.Sync(), w.frames.Close(), w.timeline.Close())
}
