package mask

import (
	"errors"
	"io"
	"sync"
	"time"
)

const bufferSize = 32 << 10

// Copy masks a stream, however it is cut into reads. The end of an unfinished line
// waits for what follows, or until from has been silent for pause.
func (s Set) Copy(to io.Writer, from io.Reader, pause time.Duration) error {
	c := &copier{to: to}
	idle := time.AfterFunc(pause, func() { c.pass(s, nil, s.begun) })
	defer idle.Stop()
	buffer := make([]byte, bufferSize)
	for {
		idle.Reset(pause)
		size, err := from.Read(buffer)
		idle.Stop()
		keep := s.unsettled
		if errors.Is(err, io.EOF) {
			keep = func([]byte) int { return 0 }
		}
		c.pass(s, buffer[:size], keep)
		if err = c.settle(err); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// copier is shared by the reader of a stream and its timer.
type copier struct {
	mu   sync.Mutex
	to   io.Writer
	held []byte
	err  error
}

func (c *copier) pass(s Set, more []byte, keep func([]byte) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = append(c.held, more...)
	s.blot(c.held)
	ready := len(c.held) - keep(c.held)
	if c.err == nil && ready > 0 {
		_, c.err = c.to.Write(c.held[:ready])
	}
	c.held = append(c.held[:0], c.held[ready:]...)
}

// settle returns the first error of either side. Nothing is written after one.
func (c *copier) settle(readErr error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = readErr
	}
	return c.err
}
