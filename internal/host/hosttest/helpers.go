package hosttest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/fake"
)

// Check ends the test if err is not nil.
func (r *Rig) Check(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatalf("unexpected error: %v", err)
	}
}

// Sleep moves the fake clock on, and returns when the server has done all that was due by then.
func (r *Rig) Sleep(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// Create makes a sandbox of Tenant's, and returns its id.
func (r *Rig) Create(spec host.Spec) string {
	r.T.Helper()
	spec.Tenant = Tenant
	record, err := r.Host.Create(r.T.Context(), spec)
	r.Check(err)
	return record.ID
}

// Record returns a sandbox's stored record, even after the sandbox has been deleted.
func (r *Rig) Record(id string) core.Sandbox {
	r.T.Helper()
	record, err := r.Store.Sandboxes.Get(r.T.Context(), Tenant, id)
	r.Check(err)
	return record
}

// Machine returns a sandbox's machine, which must exist.
func (r *Rig) Machine(id string) *fake.Machine {
	r.T.Helper()
	m := r.Driver.Machine(id)
	if m == nil {
		r.T.Fatalf("sandbox %s has no machine", id)
	}
	return m
}

// Use opens a session, which the caller must close.
func (r *Rig) Use(id string) *supervisor.Session {
	r.T.Helper()
	session, err := r.Host.Sandboxes.Use(r.T.Context(), Tenant, id)
	r.Check(err)
	return session
}

// WriteFile writes a file in a sandbox. Like any call, it wakes the sandbox and counts as use.
func (r *Rig) WriteFile(id, path, text string) {
	r.T.Helper()
	session := r.Use(id)
	defer session.Close()
	_, err := session.Agent.WriteFile(session.Context, path, strings.NewReader(text), int64(len(text)), 0)
	r.Check(err)
}

// ReadFile returns the text of a file in a sandbox, or "" if there is no such file.
func (r *Rig) ReadFile(id, path string) string {
	r.T.Helper()
	session := r.Use(id)
	defer session.Close()
	var text strings.Builder
	err := session.Agent.ReadFile(session.Context, path, &text)
	if core.CodeOf(err) != core.CodeFileNotFound {
		r.Check(err)
	}
	return text.String()
}

// Events returns a sandbox's events, oldest first.
func (r *Rig) Events(id string) []core.Event {
	r.T.Helper()
	events, err := r.Store.Events.List(r.T.Context(), id, 0)
	r.Check(err)
	return events
}

// Folders returns the names in one of the data folder's folders, such as "snapshots".
func (r *Rig) Folders(parent string) (names []string) {
	r.T.Helper()
	entries, err := os.ReadDir(filepath.Join(r.DataDir, parent))
	if !errors.Is(err, fs.ErrNotExist) {
		r.Check(err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// ExpectCode ends the test unless err has the code.
func (r *Rig) ExpectCode(err error, want core.Code) {
	r.T.Helper()
	if err == nil || core.CodeOf(err) != want {
		r.T.Fatalf("got the error %v, want one with the code %s", err, want)
	}
}

// ExpectStatus ends the test unless a sandbox has the stored status, and has a machine just if that status says so.
func (r *Rig) ExpectStatus(id string, want core.Status) {
	r.T.Helper()
	if got := r.Record(id).Status; got != want {
		r.T.Fatalf("the sandbox is %s, want %s", got, want)
	}
	m := r.Driver.Machine(id)
	if isAwake := want == core.Running || want == core.Paused; isAwake != (m != nil) {
		r.T.Fatalf("the sandbox is %s, and has a machine: %v", want, m != nil)
	}
	if m == nil {
		return
	}
	paused, frozen := m.Paused(), m.Guest().Frozen
	if paused != (want == core.Paused) || frozen != paused {
		r.T.Fatalf("the sandbox is %s; its machine is paused: %v, and frozen: %v", want, paused, frozen)
	}
}

// ExpectEvents ends the test unless these are all of a sandbox's events.
func (r *Rig) ExpectEvents(id string, want ...core.EventType) {
	r.T.Helper()
	var got []core.EventType
	for _, event := range r.Events(id) {
		got = append(got, event.Type)
	}
	if !slices.Equal(got, want) {
		r.T.Fatalf("the events are %v, want %v", got, want)
	}
}

// ExpectFile ends the test unless ReadFile gives the text.
func (r *Rig) ExpectFile(id, path, want string) {
	r.T.Helper()
	if got := r.ReadFile(id, path); got != want {
		r.T.Fatalf("%s has %q, want %q", path, got, want)
	}
}
