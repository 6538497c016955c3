package recording

import (
	"time"

	"cubby/client"
)

// momentType says what a moment records. The values are stored and shown to clients, so they never change.
type momentType string

const (
	typeFrame        momentType = "frame"
	typeNavigation   momentType = "navigation"
	typeCommand      momentType = "command"
	typeExit         momentType = "exit"
	typeConsoleError momentType = "console_error"
	typeDownload     momentType = "download"
	typeBlocked      momentType = "blocked"
	typeWrite        momentType = "write"
	typeRefusedWrite momentType = "refused_write"
	typeEvent        momentType = "event"
)

// moment is one entry of a timeline, as it is stored. Its JSON is part of the format on disk, which format_test.go
// pins. It is a separate type from client.Moment, so that a change to the API cannot change that format.
type moment struct {
	Time time.Time  `json:"time"`
	Type momentType `json:"type"`
	Text string     `json:"text,omitempty"`
	URL  string     `json:"url,omitempty"`
	// Frame is the offset of the moment's image in the frames file.
	Frame    int64 `json:"frame,omitempty"`
	ExitCode *int  `json:"exit_code,omitempty"`
	// Event is the type of the sandbox's event.
	Event string `json:"event,omitempty"`
}

// toAPI returns the moment as clients see it.
func (m moment) toAPI() client.Moment {
	return client.Moment{
		Time:     m.Time,
		Type:     string(m.Type),
		Text:     m.Text,
		URL:      m.URL,
		Frame:    m.Frame,
		ExitCode: m.ExitCode,
		Event:    m.Event,
	}
}

// now returns the current time in UTC, the zone of all stored times.
func now() time.Time { return time.Now().UTC() }
