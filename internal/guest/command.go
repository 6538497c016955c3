package guest

import (
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/guest/proto/wire"
)

const (
	exitTimedOut = 124
	// outputGrace is how long a finished command's children may go on adding to its output.
	outputGrace  = 250 * time.Millisecond
	maxListedCmd = 1024
)

// command is a running or finished command.
// It belongs to the agent, not to a connection, so it outlives a server's crash.
type command struct {
	id      string
	spec    wire.Start
	group   group
	output  *outputLog
	started time.Time
	// began and ended are on the lifetime clock.
	began time.Duration

	truncated atomic.Bool
	// loggedOut reports whether a page has been sent to the login page since the command began.
	loggedOut func() bool

	mu    sync.Mutex
	exit  *wire.Exit
	ended time.Duration
}

// source is one of a command's output streams.
type source struct {
	kind wire.Kind
	file *os.File
}

func (c *command) state() wire.Command {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := c.spec.Cmd[:min(len(c.spec.Cmd), maxListedCmd)]
	state := wire.Command{ID: c.id, Cmd: listed, StartedAt: c.started, Exit: c.exit}
	if c.exit != nil {
		state.Idle = lifetime.now() - c.ended
	}
	return state
}

// supervise collects the command's output and records its end.
func (c *command) supervise(exited <-chan int, sources ...source) {
	var collected sync.WaitGroup
	collected.Add(len(sources))
	for _, s := range sources {
		go func() {
			defer s.file.Close()
			c.collect(s)
			collected.Done()
			// A daemon that the command left behind must not block or die of SIGPIPE.
			_, _ = io.Copy(io.Discard, s.file)
		}()
	}
	exit := c.await(exited)
	for _, s := range sources {
		// This fails only for a stream that has already ended.
		_ = s.file.SetReadDeadline(time.Now().Add(outputGrace))
	}
	collected.Wait()
	exit.Truncated = c.truncated.Load()
	exit.LoggedOut = c.loggedOut != nil && c.loggedOut()
	c.mu.Lock()
	c.exit, c.ended = &exit, lifetime.now()
	c.mu.Unlock()
	c.output.close()
	c.group.remove()
}

// await waits for the command's process to exit, and kills the command's group at the timeout.
func (c *command) await(exited <-chan int) wire.Exit {
	deadline := time.Duration(math.MaxInt64)
	if c.spec.Timeout > 0 {
		deadline = c.began + min(c.spec.Timeout, deadline-c.began)
	}
	if code, ended := lifetime.await(deadline, exited); ended {
		return wire.Exit{Code: code, Duration: lifetime.now() - c.began}
	}
	// The timeout is reported even if something survived: a caller can do nothing more.
	_ = c.group.kill()
	return wire.Exit{Code: exitTimedOut, Duration: lifetime.now() - c.began, TimedOut: true}
}

// collect logs a stream until the stream ends, or until its read deadline shows that the command has ended.
func (c *command) collect(s source) {
	sink := &streamWriter{command: c, kind: s.kind}
	buffer := make([]byte, 64<<10)
	_, err := io.CopyBuffer(sink, struct{ io.Reader }{s.file}, buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	// A child still holds the stream open. The bytes that are buffered now may be the command's own, so read those.
	var pending int
	err = ioctl.WithFD(s.file, func(fd int) (err error) {
		pending, err = unix.IoctlGetInt(fd, unix.TIOCINQ)
		return err
	})
	if errors.Join(err, s.file.SetReadDeadline(time.Time{})) != nil {
		c.truncated.Store(true)
		return
	}
	if _, err := io.CopyBuffer(sink, io.LimitReader(s.file, int64(pending)), buffer); err != nil {
		c.truncated.Store(true)
	}
}

// streamWriter appends one of a command's streams to its log, and drops whatever exceeds Start.KeepFirst.
type streamWriter struct {
	command *command
	kind    wire.Kind
	written int64
}

func (w *streamWriter) Write(data []byte) (int, error) {
	kept := data
	if limit := w.command.spec.KeepFirst; limit > 0 && w.written+int64(len(data)) > limit {
		kept = data[:limit-w.written]
		w.command.truncated.Store(true)
	}
	w.written += int64(len(kept))
	w.command.output.append(w.kind, kept)
	return len(data), nil
}
