package profile_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/host"
	"cubby/internal/host/hosttest"
	"cubby/internal/machine/fake"
	"cubby/internal/profile"
	"cubby/internal/sys/syncx"
)

const (
	tenant      = hosttest.Tenant
	profileName = "shop"
)

// rig is a manager on a real host with fake machines and a fake clock. It has one profile, which logs in to site.
type rig struct {
	*hosttest.Rig
	site *fakeSite
	// Each start of the server replaces manager.
	manager *profile.Manager
	// needsPerson is what the latest alert has said.
	needsPerson atomic.Bool
}

// run calls test with a profile that has not logged in yet. Edit, unless nil, changes the profile's settings.
// The schedule asks the store every second, so it runs only for a profile that has a refresh interval.
func run(t *testing.T, edit func(*profile.Request), test func(r *rig)) {
	t.Helper()
	t.Parallel()
	request := profile.Request{
		ProfileSettings: core.ProfileSettings{
			Reason: "a test", StartURL: ordersURL, Check: core.LoginCheck{MaxAge: profile.DefaultMaxAge},
		},
		Recipe: profile.Recipe{
			Form:   &profile.Form{URL: formURL, User: "ann", Password: profile.Credential{Value: rightPassword}},
			Logout: &profile.Logout{URL: logoutURL},
		},
	}
	if edit != nil {
		edit(&request)
	}
	r := &rig{site: newFakeSite()}
	start := func(base *hosttest.Rig) (host.Logins, func()) { return r.startManager(base, request.Refresh > 0) }
	hosttest.Run(t, hosttest.Options{Logins: start}, func(t *testing.T, base *hosttest.Rig) {
		r.Rig = base
		_, err := r.manager.Put(t.Context(), tenant, profileName, request)
		r.Check(err)
		test(r)
	})
}

func (r *rig) startManager(base *hosttest.Rig, withSchedule bool) (logins host.Logins, stop func()) {
	manager := profile.New(profile.Config{
		Store: base.Store, Key: base.Key, Egress: base.Egress, Logger: base.Logger, Fleet: standalone.Fleet{},
		Sandboxes: base.Host, Templates: base.Host, Network: base.Host.Network, Connect: r.site.connect,
		Alert: func(_ context.Context, _ core.Profile, loginRequired bool) error {
			r.needsPerson.Store(loginRequired)
			return nil
		},
	})
	r.manager = manager
	ctx, stopSchedule := context.WithCancel(context.Background())
	var schedule sync.WaitGroup
	if withSchedule {
		schedule.Go(func() {
			// The fake clock moves only once the host has started.
			if syncx.Sleep(ctx, time.Millisecond) == nil {
				manager.RunSchedule(ctx)
			}
		})
	}
	return manager, func() {
		stopSchedule()
		schedule.Wait()
		manager.Close()
	}
}

// tryFork asks for a sandbox with a new check, as a task does.
func (r *rig) tryFork() (core.Sandbox, error) {
	return r.manager.Create(r.T.Context(), profileName, host.Spec{Tenant: tenant}, true)
}

// fork returns a sandbox that the site knows.
func (r *rig) fork() core.Sandbox {
	r.T.Helper()
	record, err := r.tryFork()
	r.Check(err)
	r.expectLoggedIn(record.ID)
	return record
}

func (r *rig) forkError() error {
	_, err := r.tryFork()
	return err
}

func (r *rig) logIn() error {
	_, err := r.manager.LogIn(r.T.Context(), tenant, profileName, false)
	return err
}

func (r *rig) forceLogIn() error {
	_, err := r.manager.LogIn(r.T.Context(), tenant, profileName, true)
	return err
}

func (r *rig) view() profile.View {
	r.T.Helper()
	view, err := r.manager.Get(r.T.Context(), tenant, profileName)
	r.Check(err)
	return view
}

func (r *rig) remove(id string) {
	r.T.Helper()
	r.Check(r.Host.Sandboxes.Delete(r.T.Context(), tenant, id, "the task has ended"))
}

func (r *rig) tokenOf(id string) string { return tokenIn(r.Machine(id).Guest().Login) }

// setToken changes a guest's cookie, as a task's browser may.
func (r *rig) setToken(id, token string) {
	cookies := webstate.State{Cookies: []webstate.Cookie{sessionCookie(token)}}
	r.Machine(id).Edit(func(guest *fake.Guest) { guest.Login = guest.Login.With(cookies) })
}

// reportLogout has a guest's agent say that it has seen the login page, and waits for what follows.
func (r *rig) reportLogout(id string) {
	r.Machine(id).Edit(func(guest *fake.Guest) { guest.LoggedOut = true })
	r.Sleep(2 * loginTime)
}

// inBackground returns when call has ended or is waiting.
func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func (r *rig) expectLoggedIn(id string) {
	r.T.Helper()
	if token := r.tokenOf(id); !r.site.knows(token) {
		r.T.Fatalf("the sandbox has the token %q, which the site does not know", token)
	}
}

func (r *rig) expectPasswordsSent(want int) {
	r.T.Helper()
	var got int
	r.site.with(func(s *siteState) { got = s.passwordsSent })
	expectEqual(r, "the number of passwords that the site has had", got, want)
}

// expectRequired ends the test unless err is a RequiredError whose message has the text.
func (r *rig) expectRequired(err error, text string) {
	r.T.Helper()
	r.ExpectCode(err, core.CodeLoginRequired)
	if _, is := errors.AsType[*profile.RequiredError](err); !is || !strings.Contains(err.Error(), text) {
		r.T.Fatalf("got the error %q of type %T, want a RequiredError with %q", err, err, text)
	}
}

func expectEqual[T comparable](r *rig, what string, got, want T) {
	r.T.Helper()
	if got != want {
		r.T.Fatalf("%s is %v, want %v", what, got, want)
	}
}
