package httpapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
)

const (
	// maxLogLine is where a longer line is broken.
	maxLogLine      = 16 << 10
	logPollInterval = 500 * time.Millisecond
)

// LogLine is the data of a "log" event on a sandbox's log stream.
type LogLine struct {
	Line   string `json:"line"`
	Stream string `json:"stream" enum:"stdout,stderr"`
}

type logInput struct {
	InSandbox
	Stream string `query:"stream" enum:"stdout,stderr,both" default:"both"`
	Follow bool   `query:"follow" doc:"Go on with new output, as events, until the sandbox ends."`
}

// logHandlers serves the output of all of a sandbox's commands as one log, for PandaStack's clients.
type logHandlers struct {
	sandboxes *supervisor.Registry
	errors    errorPresenter
}

func (h logHandlers) addRoutes(api *routeTable) {
	const path = "/v1/sandboxes/{id}/logs"
	// There is no last event: those clients would give its data as a line.
	produces := eventsOf(api, "With follow: `log` for each line.", eventData{"log": schemaOf[LogLine](api)})
	produces["text/plain"] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/logs", id: "readLogs", resource: aSandbox(fleet.Wakes), produces: produces,
		summary: "Read the output that is kept of a sandbox's commands, oldest command first",
	}, h.readLogs)
	api.huma.OpenAPI().Paths[path].Get.Tags = []string{pandaStackTag}
}

func (h logHandlers) readLogs(w http.ResponseWriter, r *http.Request, key core.Key, in *logInput) error {
	session, err := h.sandboxes.Inspect(r.Context(), key.Tenant, in.ID)
	if err != nil {
		return err
	}
	defer session.Close()
	log := &logReader{stream: in.Stream}
	if in.Follow {
		session.Close()
		return h.errors.stream(w, r, func(events *eventStream) error {
			log.emit = func(line LogLine) error { return events.send("log", line) }
			return h.followLogs(r.Context(), key, in.ID, log)
		})
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	log.emit = func(line LogLine) error {
		_, err := io.WriteString(w, line.Line+"\n")
		return err
	}
	if err := log.readNew(session, true); err != nil {
		return session.Explain(err)
	}
	_, err = w.Write(nil) // an empty log is a reply too
	return err
}

// followLogs polls, and so neither wakes the sandbox nor keeps it alive. It waits out a pause or a sleep.
func (h logHandlers) followLogs(ctx context.Context, key core.Key, id string, log *logReader) error {
	for {
		err := h.sandboxes.IfAwake(ctx, key.Tenant, id, func(session *supervisor.Session) error {
			return log.readNew(session, false)
		})
		if code := core.CodeOf(err); code == core.CodeNotFound || code == core.CodeSandboxEnded {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(logPollInterval):
		}
	}
}

// logReader makes lines of the output of all commands, and remembers how far it has come in each.
type logReader struct {
	stream    string
	emit      func(LogLine) error
	positions map[string]*logPosition
}

type logPosition struct {
	offset         int64
	ended          bool
	stdout, stderr lineSplitter
}

// readNew emits what it has not emitted yet. A line that has no end waits for one, unless this read is the last.
func (l *logReader) readNew(session *supervisor.Session, last bool) error {
	commands, err := session.Agent.Commands(session.Context)
	if err != nil {
		return err
	}
	known := l.positions
	l.positions = map[string]*logPosition{}
	for _, command := range commands {
		l.positions[command.ID] = known[command.ID]
		if known[command.ID] == nil {
			l.positions[command.ID] = &logPosition{
				stdout: lineSplitter{use: l.lineOf("stdout")}, stderr: lineSplitter{use: l.lineOf("stderr")},
			}
		}
	}
	for _, command := range commands {
		// The guest may have forgotten one since it listed them.
		err := l.positions[command.ID].readOn(session, command.ID, last)
		if err != nil && core.CodeOf(err) != core.CodeCommandNotFound {
			return err
		}
	}
	return nil
}

func (l *logReader) lineOf(stream string) func([]byte) error {
	return func(line []byte) error {
		if l.stream != stream && l.stream != "both" {
			return nil
		}
		return l.emit(LogLine{Line: strings.ToValidUTF8(string(line), "\uFFFD"), Stream: stream})
	}
}

func (p *logPosition) readOn(session *supervisor.Session, id string, last bool) error {
	if p.ended {
		return nil
	}
	output, err := session.Agent.Follow(session.Context, id, p.offset, false)
	if err != nil {
		return err
	}
	defer output.Close()
	exit, err := output.Each(func(chunk agentclient.Chunk) error {
		p.offset = chunk.End
		if chunk.Stderr {
			return p.stderr.add(chunk.Data)
		}
		return p.stdout.add(chunk.Data)
	})
	p.ended = exit != nil
	if err != nil || (!p.ended && !last) {
		return err
	}
	if err := p.stdout.finish(); err != nil {
		return err
	}
	return p.stderr.finish()
}

// lineSplitter hands on lines without their ends. It breaks a long one between characters.
type lineSplitter struct {
	use  func([]byte) error
	held []byte
}

func (s *lineSplitter) add(data []byte) error {
	data = append(s.held, data...)
	for {
		line, rest, ended := bytes.Cut(data, []byte("\n"))
		switch {
		case len(line) > maxLogLine:
			line = new(textJoiner).whole(line[:maxLogLine])
			rest = data[len(line):]
		case ended:
			line = bytes.TrimSuffix(line, []byte("\r"))
		default:
			s.held = bytes.Clone(data)
			return nil
		}
		if err := s.use(line); err != nil {
			return err
		}
		data = rest
	}
}

func (s *lineSplitter) finish() error {
	line := s.held
	s.held = nil
	if len(line) == 0 {
		return nil
	}
	return s.use(line)
}
