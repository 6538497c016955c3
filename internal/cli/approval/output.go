package approval

import (
	"bytes"
	"io"
	"sync"
)

// maxDeferredBytes is how much output is kept in memory during a question. Beyond that, the writer waits.
const maxDeferredBytes = 1 << 20

// pausableOutput defers a task's output while a question is on the screen, so that the task cannot draw over it.
type pausableOutput struct {
	mu sync.Mutex
	// resumed is nil unless the output is paused. It is closed when the pause ends.
	resumed       chan struct{}
	deferred      []deferredWrite
	deferredBytes int
}

type deferredWrite struct {
	to   io.Writer
	data []byte
}

// pause returns when no write is under way. Calling resume writes what was deferred, in order.
func (o *pausableOutput) pause() (resume func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.resumed = make(chan struct{})
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, write := range o.deferred {
			_, _ = write.to.Write(write.data) // a stream that is broken fails the task's next write too
		}
		close(o.resumed)
		o.resumed, o.deferred, o.deferredBytes = nil, nil, 0
	}
}

func (o *pausableOutput) write(to io.Writer, data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.resumed != nil && o.deferredBytes >= maxDeferredBytes {
		resumed := o.resumed
		o.mu.Unlock()
		<-resumed
		o.mu.Lock()
	}
	if o.resumed == nil {
		return to.Write(data)
	}
	o.deferred = append(o.deferred, deferredWrite{to, bytes.Clone(data)})
	o.deferredBytes += len(data)
	return len(data), nil
}

// pausableStream is one of the streams of a pausableOutput.
type pausableStream struct {
	output *pausableOutput
	to     io.Writer
}

func (s pausableStream) Write(data []byte) (int, error) { return s.output.write(s.to, data) }
