package batch

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
)

const eraseLine = "\r\x1b[K"

// progress shows a batch's progress on standard error, which all tasks share. A log gets a line when a task starts and
// when it ends. A terminal gets only the ends, above a status line with the counts.
type progress struct {
	// Streams are the command's streams, with standard error redirected through Write.
	*stdio.Streams
	described sync.Once
	// deduplicated is for the warnings that every task would repeat.
	deduplicated dedupWriter

	mu sync.Mutex
	to io.Writer
	// columns returns the terminal's width. It is nil if there is no status line.
	columns func() int
	status  string
}

func newProgress(streams *stdio.Streams) *progress {
	redirected := *streams
	p := &progress{Streams: &redirected, to: streams.Stderr}
	redirected.Stderr = p
	p.deduplicated.to = p
	terminal := stdio.Terminal(streams.Stderr)
	if terminal != nil && !streams.Quiet && os.Getenv("TERM") != "dumb" {
		p.columns = func() int { return terminalWidth(terminal) }
	}
	return p
}

func terminalWidth(terminal *os.File) int {
	columns, _, err := term.GetSize(int(terminal.Fd()))
	if err != nil || columns <= 0 {
		return 80
	}
	return columns
}

// Write prints whole lines above the status line.
func (p *progress) Write(lines []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status == "" {
		return p.to.Write(lines)
	}
	_, err := io.WriteString(p.to, eraseLine+string(lines)+p.status)
	return len(lines), err
}

func (p *progress) setStatus(status string) {
	if p.columns == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// A line that wrapped could not be erased.
	p.status = status[:min(len(status), p.columns()-1)]
	_, _ = io.WriteString(p.to, eraseLine+p.status) // there is nowhere left to report a failure to
}

func (p *progress) end() { p.setStatus("") }

func (p *progress) report(r Record, counts Counts) {
	ended := counts.Succeeded + counts.Failed + counts.Interrupted
	tally := fmt.Sprintf("[%d/%d]", ended, ended+counts.Running+counts.NotRun)
	subject := fmt.Sprintf("%s task %d (%s)", tally, r.Task, r.origin())
	switch {
	case r.Status == statusFailed:
		p.Warn("%s failed: %s", subject, r.Error)
	case r.Status != statusRunning:
		p.Note("%s %s after %s", subject, r.Status, readable.Millis(r.DurationMS))
	case p.columns == nil:
		p.Note("%s started in %s", subject, r.SandboxID)
	}
	p.setStatus(fmt.Sprintf("%s %d running, %d to start, %d succeeded, %d failed",
		tally, counts.Running, counts.NotRun, counts.Succeeded, counts.Failed))
}

// dedupWriter drops any line that it has written before.
type dedupWriter struct {
	to   io.Writer
	seen sync.Map
}

func (w *dedupWriter) Write(line []byte) (int, error) {
	if _, again := w.seen.LoadOrStore(string(line), true); again {
		return len(line), nil
	}
	return w.to.Write(line)
}
