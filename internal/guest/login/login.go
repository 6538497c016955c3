// Package login keeps a sandbox's login in all of its browsers: the resident browser, and any that a script launches.
//
// The agent has a DevTools session of its own with each browser. Through that session it pauses a new page until the
// page's context has the login, reads changes back, and notices when a page is sent to the login page.
package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
)

// Both limits leave room for an emulated guest.
const (
	workLimit = 3 * time.Minute
	// pageLimit is for a call to a task's page, which may be busy or show a dialog.
	pageLimit = 20 * time.Second
)

// ErrNoBrowser is returned where the resident browser is needed, and is not up.
var ErrNoBrowser = errors.New("this sandbox has no resident browser, or that has not started")

// Manager holds the login. Its zero value is ready, and costs nothing until it is used.
type Manager struct {
	Logouts Logouts

	// loginLock is held for writing to change the login in all browsers, and for reading to seed or read one context.
	loginLock sync.RWMutex
	// attachLock is held while attaching to the resident browser.
	attachLock sync.Mutex

	mu sync.Mutex
	// given is the login as it came with the tag. state also has every change that the browsers have made since.
	given, state webstate.State
	tag          string
	rules        wire.LoginRules
	settings     wire.BrowserSettings
	// started is set once there is a login or a setting to give a browser.
	started bool
	// sharing is set once the Manager has been given a login. Until then, no context gets another context's state.
	sharing bool
	// residentIsStale is set while the resident browser lacks a change that another context has made.
	residentIsStale bool
	residentUpdates coalescer
	resident        *devtools.Conn
	browsers        map[*devtools.Conn]*browser
	// visited has the origins of the resident browser's default context, and outlives that browser's restarts.
	visited     originSet
	taskChanges map[*browserContext]taskChange
}

// SetResident gives the Manager its connection to the resident browser, each time that the browser starts.
func (m *Manager) SetResident(conn *devtools.Conn) error {
	m.mu.Lock()
	m.resident = conn
	started := m.started
	m.mu.Unlock()
	if !started {
		return nil
	}
	_, err := m.attachResident()
	return err
}

// Visited records a page that the resident browser has opened, since the page's origin may have storage.
func (m *Manager) Visited(address string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	m.visited.add(u.Scheme + "://" + u.Host)
}

func (m *Manager) attachResident() (*browser, error) {
	m.attachLock.Lock()
	defer m.attachLock.Unlock()
	m.mu.Lock()
	conn, known := m.resident, m.browsers[m.resident]
	m.mu.Unlock()
	switch {
	case conn == nil:
		return nil, ErrNoBrowser
	case known != nil:
		return known, nil
	}
	return m.attach(conn, true)
}

// start attaches to the resident browser, and from now on to every browser that a script launches.
func (m *Manager) start() error {
	if err := m.listenOnce(); err != nil {
		return err
	}
	_, err := m.attachResident()
	return err
}

func (m *Manager) listenOnce() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.started {
		return nil
	}
	m.taskChanges = map[*browserContext]taskChange{}
	if err := m.listenForLaunches(); err != nil {
		return err
	}
	m.started = true
	return nil
}

func (m *Manager) attachedBrowsers() []*browser {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.browsers))
}

// Set gives every browser a login, or more cookies.
func (m *Manager) Set(how wire.Login, state webstate.State) error {
	if err := m.start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	if how.ReleasePages {
		defer m.ReleasePages()
	}
	if how.AdoptTaskChanges {
		if err := m.adoptTaskChanges(ctx); err != nil {
			return err
		}
	}
	m.loginLock.Lock()
	defer m.loginLock.Unlock()
	if how.Tag != "" {
		m.noteOldTokens(m.current(), state)
	}
	dropped, err := m.store(how, state)
	for _, b := range m.attachedBrowsers() {
		browserErr := b.applyChange(ctx, dropped, state)
		// Only the resident browser's failure counts: a script may close its own browser at any moment.
		if b.resident {
			err = errors.Join(err, browserErr)
		}
	}
	if err != nil {
		return err
	}
	if how.Vet {
		if err := m.dropRejected(ctx, state.Cookies); err != nil {
			return err
		}
	}
	if how.Tag != "" {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.tag = how.Tag
	}
	return nil
}

// store records a new login, or more cookies, and saves the result.
// It returns the previous login's entries that the browsers must drop, even if saving fails.
func (m *Manager) store(how wire.Login, state webstate.State) (dropped webstate.State, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sharing = true
	if how.Tag != "" {
		clear(m.taskChanges)
		dropped = m.given.Except(state)
		m.given = state
		// The tag stays empty until the browsers have the whole login, so that a failure is not taken for success.
		m.tag = ""
	}
	if how.Rules != nil {
		m.rules = *how.Rules
	}
	m.state = m.state.Except(dropped).With(state)
	return dropped, m.writeFile()
}

// Tag returns the name of the profile's login that the browsers have, if any.
func (m *Manager) Tag() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tag
}

func (m *Manager) current() webstate.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *Manager) isSharing() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sharing
}

func (m *Manager) currentRules() (wire.LoginRules, wire.BrowserSettings) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rules, m.settings
}

// mergeChange merges one context's change into the login.
func (m *Manager) mergeChange(from *browserContext, before, after webstate.State) error {
	if before.Equal(after) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = m.state.Merge(before, after)
	if m.rules.Follow && m.tag != "" && (!from.browser.resident || from.id != "") {
		m.residentIsStale = true
		// The login's next check reveals a failure.
		m.residentUpdates.run(func(ctx context.Context) { _ = m.updateResident(ctx) })
	}
	return m.writeFile()
}

// updateResident gives the resident browser the other contexts' changes, which may have replaced its token.
func (m *Manager) updateResident(ctx context.Context) error {
	resident := m.residentContext()
	m.loginLock.Lock()
	defer m.loginLock.Unlock()
	m.mu.Lock()
	state, isStale := m.state, m.residentIsStale
	m.residentIsStale = false
	m.mu.Unlock()
	if resident == nil || !isStale {
		return nil
	}
	has := webstate.State{Cookies: resident.cookies, Origins: resident.origins}
	return resident.write(ctx, has.Except(state), webstate.State{}.Merge(has, state))
}

// residentContext returns the resident browser's default context, or nil if the Manager is not attached to it.
func (m *Manager) residentContext() *browserContext {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.browsers[m.resident]; b != nil {
		return b.defaultContext
	}
	return nil
}

// writeFile saves the login where scripts can read it. The caller holds m.mu.
func (m *Manager) writeFile() error {
	text, err := json.Marshal(m.state)
	if err != nil {
		return err
	}
	const draft = wire.LoginFile + ".new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(draft), 0o711), os.WriteFile(draft, text, 0o600)); err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	return os.Rename(draft, wire.LoginFile)
}

// SetSettings applies settings to the open pages, and to all later pages.
func (m *Manager) SetSettings(settings wire.BrowserSettings) error {
	m.mu.Lock()
	changed := m.settings != settings
	m.settings = settings
	m.mu.Unlock()
	if !changed {
		return nil
	}
	if err := m.start(); err != nil && !errors.Is(err, ErrNoBrowser) {
		return err
	}
	for _, b := range m.attachedBrowsers() {
		for _, p := range b.openPages() {
			p.applySettings()
		}
	}
	return nil
}
