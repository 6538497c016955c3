// Package login keeps a sandbox's login in all of its browsers: the resident one, and any that a script launches.
//
// The agent has a DevTools session of its own with each. That holds a new page
// until its context has the login, reads changes back, and notices the login page.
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

// Both leave room for an emulated guest.
const (
	workLimit = 3 * time.Minute
	// pageLimit is for a page of the task's, which may be busy or show a dialog.
	pageLimit = 20 * time.Second
)

// ErrNoBrowser is returned where the resident browser is needed, and is not up.
var ErrNoBrowser = errors.New("this sandbox has no resident browser, or that has not started")

// Keeper holds the login. Its zero value is ready, and costs nothing until it is used.
type Keeper struct {
	Logouts Logouts

	// replacing is held to change the login in all browsers, and shared to seed or read one of them.
	replacing sync.RWMutex
	// starting is held to begin attending the resident browser.
	starting sync.Mutex

	mu sync.Mutex
	// given is what the tag came with, and state has all that the browsers have changed since.
	given, state webstate.State
	tag          string
	rules        wire.LoginRules
	settings     wire.BrowserSettings
	// needed is set once there is anything to give a browser.
	needed bool
	// shares is set once it has been given a login. Until then no context gets what another has.
	shares bool
	// behind is set while the resident browser lacks what another has learned.
	behind      bool
	catchUps    coalescer
	resident    *devtools.Conn
	browsers    map[*devtools.Conn]*browser
	visited     originSet
	taskChanges map[*browserContext]taskChange
}

// SetResident names the resident browser, each time that it starts.
func (k *Keeper) SetResident(conn *devtools.Conn) error {
	k.mu.Lock()
	k.resident = conn
	needed := k.needed
	k.mu.Unlock()
	if !needed {
		return nil
	}
	_, err := k.attendResident()
	return err
}

// Visited notes a page of the resident browser's, whose origin may have storage.
func (k *Keeper) Visited(address string) {
	if u, err := url.Parse(address); err == nil {
		k.visited.add(u.Scheme + "://" + u.Host)
	}
}

func (k *Keeper) attendResident() (*browser, error) {
	k.starting.Lock()
	defer k.starting.Unlock()
	k.mu.Lock()
	conn, known := k.resident, k.browsers[k.resident]
	k.mu.Unlock()
	switch {
	case conn == nil:
		return nil, ErrNoBrowser
	case known != nil:
		return known, nil
	}
	return k.attend(conn, true)
}

// begin has every browser attended from now on.
func (k *Keeper) begin() (err error) {
	k.mu.Lock()
	if !k.needed {
		k.taskChanges = map[*browserContext]taskChange{}
		err = k.listenForLaunches()
		k.needed = err == nil
	}
	k.mu.Unlock()
	if err == nil {
		_, err = k.attendResident()
	}
	return err
}

func (k *Keeper) attended() []*browser {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.browsers))
}

// Set gives every browser a login, or more cookies.
func (k *Keeper) Set(how wire.Login, state webstate.State) error {
	if err := k.begin(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	if how.ReleasePages {
		defer k.ReleasePages()
	}
	if how.AdoptTaskChanges {
		if err := k.adoptTaskChanges(ctx); err != nil {
			return err
		}
	}
	k.replacing.Lock()
	defer k.replacing.Unlock()
	if how.Tag != "" {
		k.noteOldTokens(k.current(), state)
	}
	var dropped webstate.State
	k.mu.Lock()
	k.shares = true
	if how.Tag != "" {
		clear(k.taskChanges)
		// With no tag until the browsers have it all, so that a failure is not taken for success.
		dropped, k.given, k.tag = k.given.Except(state), state, ""
	}
	if how.Rules != nil {
		k.rules = *how.Rules
	}
	k.state = k.state.Except(dropped).With(state)
	err := k.writeFile()
	k.mu.Unlock()
	for _, b := range k.attended() {
		// A script may close its own browser at any moment.
		if failure := b.change(ctx, dropped, state); b.resident {
			err = errors.Join(err, failure)
		}
	}
	if err == nil && how.Vet {
		err = k.forgetRefused(ctx, state.Cookies)
	}
	if err == nil && how.Tag != "" {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.tag = how.Tag
	}
	return err
}

// Tag returns the name of the profile's login that the browsers have, if any.
func (k *Keeper) Tag() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.tag
}

func (k *Keeper) current() webstate.State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state
}

func (k *Keeper) isSharing() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.shares
}

func (k *Keeper) currentRules() (wire.LoginRules, wire.BrowserSettings) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.rules, k.settings
}

// learn takes in what has changed in one context.
func (k *Keeper) learn(from *browserContext, before, after webstate.State) error {
	if before.Equal(after) {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.state = k.state.Merge(before, after)
	if k.rules.Follow && k.tag != "" && (!from.browser.resident || from.id != "") {
		k.behind = true
		k.catchUps.run(func(ctx context.Context) { _ = k.catchUp(ctx) }) // a check finds out
	}
	return k.writeFile()
}

// catchUp gives the resident browser what others have changed. Its own token may have been rotated away.
func (k *Keeper) catchUp(ctx context.Context) error {
	resident := k.residentContext()
	k.replacing.Lock()
	defer k.replacing.Unlock()
	k.mu.Lock()
	state, behind := k.state, k.behind
	k.behind = false
	k.mu.Unlock()
	if resident == nil || !behind {
		return nil
	}
	has := webstate.State{Cookies: resident.cookies, Origins: resident.origins}
	return resident.write(ctx, has.Except(state), webstate.State{}.Merge(has, state))
}

func (k *Keeper) residentContext() *browserContext {
	k.mu.Lock()
	defer k.mu.Unlock()
	if b := k.browsers[k.resident]; b != nil {
		return b.main
	}
	return nil
}

// writeFile is called with k.mu held.
func (k *Keeper) writeFile() error {
	text, err := json.Marshal(k.state)
	if err != nil {
		return err
	}
	const draft = wire.LoginFile + ".new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(draft), 0o711), os.WriteFile(draft, text, 0o600)); err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	return os.Rename(draft, wire.LoginFile)
}

// SetSettings applies them to the open pages, and to all later ones.
func (k *Keeper) SetSettings(settings wire.BrowserSettings) error {
	k.mu.Lock()
	changed := k.settings != settings
	k.settings = settings
	k.mu.Unlock()
	if !changed {
		return nil
	}
	if err := k.begin(); err != nil && !errors.Is(err, ErrNoBrowser) {
		return err
	}
	for _, b := range k.attended() {
		for _, p := range b.openPages() {
			p.applySettings()
		}
	}
	return nil
}
