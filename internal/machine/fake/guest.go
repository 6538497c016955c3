package fake

import (
	"time"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
)

// Guest is all of a machine's state that a capture saves.
type Guest struct {
	Disk
	Memory
}

// Disk is the state that also survives a boot.
type Disk struct {
	// Files has each file's content by its absolute path, except for the files on volumes.
	Files map[string][]byte
	// SavedLogin is the login as it was at the last checkpoint.
	SavedLogin webstate.State
}

// Memory is the state that only a restore brings back.
type Memory struct {
	Token, MachineID string
	Env              map[string]string
	Settings         wire.BrowserSettings
	// Occasions has what the user's hooks were told each time that they ran, oldest first.
	Occasions []string
	// Frozen is set from a freeze until the next refresh.
	Frozen   bool
	Commands []Command
	// Contacts are the hosts that the gateway reports. Only a test adds to them.
	Contacts []string

	// Login is what the browser has now, and GivenLogin what the server last gave it under a tag.
	Login, GivenLogin webstate.State
	LoginTag          string
	LoginRules        wire.LoginRules
	// LoggedOut is set while the server has a logout to take. Only a test sets it.
	LoggedOut bool
	// PagesHeld is set while the browser's tabs may send nothing.
	PagesHeld bool
}

// Command is a command that has been started. Its outcome is fixed, and shows when its time is up.
type Command struct {
	ID, Cmd   string
	StartedAt time.Time
	Outcome
	TimedOut bool
}

// newDisk returns a disk with the files that a bake looks for.
func newDisk() Disk {
	return Disk{Files: map[string][]byte{
		"/bin/sh":                                nil,
		"/etc/ssl/certs/ca-certificates.crt":     nil,
		"/opt/cubby/bin/chromium":                nil,
		"/opt/cubby/bin/chromium-headless-shell": nil,
	}}
}
