package supervisor

import (
	"context"
	"sync"
	"sync/atomic"

	"cubby/internal/core"
)

// Registry holds the supervisors of one host, and passes requests to them. It is safe for concurrent use.
type Registry struct {
	config *Config
	logins Logins
	// ctx ends when the server stops.
	ctx  context.Context
	stop context.CancelCauseFunc
	// goroutines has the supervisors, and what they and the registry run in the background.
	goroutines sync.WaitGroup
	startSlots *startSlots
	history    startHistory
	displaced  displacedSandboxes
	// stopped is set once every supervisor has exited.
	stopped atomic.Bool

	mu          sync.Mutex
	supervisors map[key]*supervisor
}

type key struct{ tenant, id string }

// NewRegistry returns an empty registry. Start must follow. When ctx ends, the supervisors save their sandboxes.
func NewRegistry(ctx context.Context, config Config) *Registry {
	r := &Registry{config: &config, startSlots: newStartSlots(), supervisors: map[key]*supervisor{}}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	return r
}

// Start takes over the sandboxes that an earlier server left, and begins to expire hibernated sandboxes.
// It returns when each machine has been adopted or removed. Sandboxes that lost their machines recover after that.
func (r *Registry) Start(ctx context.Context, logins Logins) error {
	r.logins = logins
	if err := r.takeOverAll(ctx); err != nil {
		return err
	}
	r.goroutines.Go(r.expiryLoop)
	return nil
}

// Close saves the sandboxes that are awake, and leaves their machines paused for the next server to adopt.
func (r *Registry) Close() {
	// Under the lock, so that no supervisor starts after the wait below has begun.
	r.mu.Lock()
	r.stop(core.ErrStopping)
	r.mu.Unlock()
	r.goroutines.Wait()
	r.stopped.Store(true)
}

// acquire returns a sandbox's supervisor, which does not exit for being idle until release.
// If the sandbox has no supervisor, acquire starts one whose first step is begin.
func (r *Registry) acquire(tenant, id string, begin func(*supervisor)) (*supervisor, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, core.ErrStopping
	}
	s := r.supervisors[key{tenant, id}]
	if s == nil {
		s = newSupervisor(r, key{tenant, id})
		r.supervisors[s.key] = s
		r.goroutines.Go(func() {
			begin(s)
			s.run()
		})
	}
	s.references++
	return s, nil
}

func (r *Registry) release(s *supervisor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.references--
	s.wakeup.Notify()
}

// find returns a sandbox's supervisor, or nil. It does not start one.
func (r *Registry) find(tenant, id string) *supervisor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.supervisors[key{tenant, id}]
}

// removeIfUnreferenced takes an idle supervisor off the list, unless a caller has acquired it or has ended its sandbox.
func (r *Registry) removeIfUnreferenced(s *supervisor) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.references > 0 || s.ctx.Err() != nil {
		return false
	}
	s.cancel(core.Errorf(core.CodeConflict, "sandbox %s is hibernated", s.id))
	delete(r.supervisors, s.key)
	return true
}

// remove takes a supervisor that has finished off the list.
func (r *Registry) remove(s *supervisor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.supervisors, s.key)
}

// do runs work on the goroutine of a sandbox's supervisor.
func (r *Registry) do(ctx context.Context, tenant, id string, work func(*supervisor) error) error {
	s, err := r.acquire(tenant, id, (*supervisor).load)
	if err != nil {
		return err
	}
	defer r.release(s)
	return s.do(ctx, func() error { return work(s) })
}
