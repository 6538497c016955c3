package profile

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

// Manager serves the API's calls on profiles, and the host's calls about their sandboxes.
// It is safe for concurrent use.
type Manager struct {
	*services
	// ctx ends when the server stops.
	ctx  context.Context
	stop context.CancelCauseFunc
	// goroutines counts the jobs and the interactive logins.
	goroutines sync.WaitGroup
	slots      *loginSlots
	// pinLock lets one goroutine at a time pin a profile to this host.
	pinLock sync.Mutex
	// startedAt is when this server started. No earlier check is trusted, because the last server may have died before
	// it had saved a rotated token.
	startedAt time.Time

	mu sync.Mutex
	// states and interactive are keyed by id.
	states      map[string]*profileState
	interactive map[string]*Interactive
	runningJobs int
}

var _ host.Logins = (*Manager)(nil)

// profileState is what only this server's memory knows of a profile.
type profileState struct {
	// Each lock has one slot. The package comment gives their order.
	exclusiveLock, jobLock syncx.Semaphore
	// cancelJob is set while a job runs. Manager.mu guards it.
	cancelJob context.CancelCauseFunc

	// jobLock guards the remaining fields.

	// loginErr is the error of the latest failed login, which ended at loginFailedAt.
	// The callers that were waiting for that login share its error.
	loginErr      error
	loginFailedAt time.Time
	// lastCode is the latest TOTP code that the site was given.
	lastCode string
	// renewals are the times of the latest logins that tasks have caused.
	renewals []time.Time
}

// New returns a manager. It starts nothing: the server passes it to host.Host.Start, and runs RunSchedule.
func New(config Config) *Manager {
	m := &Manager{
		services:    newServices(config),
		slots:       newLoginSlots(),
		startedAt:   now(),
		states:      map[string]*profileState{},
		interactive: map[string]*Interactive{},
	}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	return m
}

// Close cancels the jobs in progress, and waits for them. It must be called before the host is closed.
func (m *Manager) Close() {
	// Under the lock, so that no goroutine starts once the wait has begun.
	m.mu.Lock()
	m.stop(core.ErrStopping)
	m.mu.Unlock()
	m.goroutines.Wait()
}

// Busy reports whether a job is in progress.
func (m *Manager) Busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runningJobs > 0
}

func (m *Manager) stateOf(profileID string) *profileState {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.states[profileID]
	if state == nil {
		state = &profileState{exclusiveLock: syncx.NewSemaphore(1), jobLock: syncx.NewSemaphore(1)}
		m.states[profileID] = state
	}
	return state
}

// forgetState frees the memory of a profile that has been deleted. No later profile gets the same id.
func (m *Manager) forgetState(profileID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.states, profileID)
}

func (m *Manager) hasRunningJob(profileID string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := m.states[profileID]
	return state != nil && state.cancelJob != nil
}

// logIfInternal logs an internal error of background work, which no caller sees and no profile's record shows.
func (s *services) logIfInternal(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil || errors.Is(err, store.ErrNotFound) {
		return
	}
	if core.CodeOf(err) == core.CodeInternal {
		s.logger.Error("a profile's job failed", "error", err)
	}
}

// now returns the time with the precision that the store keeps.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
