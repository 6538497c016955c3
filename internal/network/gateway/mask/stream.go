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
	idle := time.AfterFunc(pause, func() { c.pass(s, nil, s.actualPrefix) })
	defer idle.Stop()
	buffer := make([]byte, bufferSize)
	for {
		idle.Reset(pause)
		size, err := from.Read(buffer)
		idle.Stop()
		holdBack := s.possiblePrefix
		if errors.Is(err, io.EOF) {
			holdBack = func([]byte) int { return 0 }
		}
		c.pass(s, buffer[:size], holdBack)
		err = c.firstError(err)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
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

// pass masks the held bytes with more added, and writes all but the last holdBack of them.
func (c *copier) pass(s Set, more []byte, holdBack func([]byte) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = append(c.held, more...)
	s.maskInPlace(c.held)
	ready := len(c.held) - holdBack(c.held)
	if c.err == nil && ready > 0 {
		_, c.err = c.to.Write(c.held[:ready])
	}
	c.held = append(c.held[:0], c.held[ready:]...)
}

// firstError returns the first error of either side. Nothing is written after an error.
func (c *copier) firstError(readErr error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = readErr
	}
	return c.err
}
