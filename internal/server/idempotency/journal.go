// Package idempotency runs a request at most once, however often its caller sends it.
//
// A call is recorded before it begins, so a server that dies in the middle knows
// afterwards that it must not run it again. Its reply is recorded when it ends.
package idempotency

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Patience is how long a call goes on once nobody waits for it.
const Patience = 20 * time.Second

var (
	errReused = core.Errorf(core.CodeInvalid, "this Idempotency-Key came with another request before; use a new one for each call")
	errLost   = core.Errorf(core.CodeOutcomeUnknown,
		"a call with this Idempotency-Key was begun, and its reply is lost, as when the server stops; look at what it did before you send it with a new key")
	errAbandoned = core.Errorf(core.CodeOutcomeUnknown, "the call with this Idempotency-Key was given up, and may have been done in part")
	errUnwatched = core.Errorf(core.CodeOutcomeUnknown, "the call was stopped, since nobody had waited for it for %v; it may have been done in part", Patience)
)

// Outcome is how a call has ended.
type Outcome struct {
	// Status is zero if the reply cannot be given again.
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Body        []byte `json:"body"`
	// Sandboxes are those that it has made.
	Sandboxes []string `json:"sandboxes"`
	Abandoned bool     `json:"abandoned"`
	// Refused is set if it has done nothing, and may succeed later. Its key is then free again.
	Refused bool `json:"-"`
}

// Journal is safe for concurrent use.
type Journal struct {
	records  *records
	patience time.Duration
	// stopping is the cause of a context that ends a call at once.
	stopping error

	mu    sync.Mutex
	turns map[string]*turn
}

// New returns a journal. A caller's context that ends with the cause stopping is no mere hang-up.
func New(db *store.Store, key seal.Key, stopping error) *Journal {
	return &Journal{records: &records{db: db, key: key}, patience: Patience, stopping: stopping, turns: map[string]*turn{}}
}

// turn is one caller's hold on an id. The journal's lock guards its count and its timer.
type turn struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	done    chan struct{}
	callers int
	unloved *time.Timer
}

// watch counts a caller as waiting for a turn, until ctx ends. It is called with the lock held.
func (j *Journal) watch(ctx context.Context, t *turn) (stop func() bool) {
	if t.callers++; t.unloved != nil {
		t.unloved.Stop()
	}
	return context.AfterFunc(ctx, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if t.callers--; errors.Is(context.Cause(ctx), j.stopping) {
			t.cancel(j.stopping)
		} else if t.callers == 0 {
			t.unloved = time.AfterFunc(j.patience, func() { t.cancel(errUnwatched) })
		}
	})
}

// take waits for an id's turn. If evict is set, the turns before it end with that cause.
func (j *Journal) take(ctx context.Context, id string, evict error) (work context.Context, release func(), err error) {
	for {
		j.mu.Lock()
		t, taken := j.turns[id]
		if !taken {
			t = &turn{done: make(chan struct{})}
			t.ctx, t.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
			j.turns[id] = t
		}
		unwatch := j.watch(ctx, t)
		j.mu.Unlock()
		if !taken {
			return t.ctx, func() {
				unwatch()
				t.cancel(nil)
				j.mu.Lock()
				defer j.mu.Unlock()
				delete(j.turns, id)
				close(t.done)
			}, nil
		}
		if evict != nil {
			t.cancel(evict)
		}
		select {
		case <-t.done:
			unwatch()
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

// Do runs work, unless a call with this id has begun before: it then waits for that one's outcome, which it returns.
// Work's context outlives ctx by Patience, so that a caller whose connection broke can come back for the reply.
func (j *Journal) Do(ctx context.Context, id string, request []byte, work func(context.Context) Outcome) (earlier *Outcome, err error) {
	id, fingerprint := j.records.digest([]byte(id)), j.records.digest(request)
	turn, release, err := j.take(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	defer release()
	known, err := j.records.get(turn, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
	case err != nil:
		return nil, err
	case known.Abandoned:
		return nil, errAbandoned
	case known.fingerprint != fingerprint:
		return nil, errReused
	case known.Status == 0:
		return nil, errLost
	default:
		return &known.Outcome, nil
	}
	if err := j.records.begin(turn, id, fingerprint); err != nil {
		return nil, err
	}
	j.records.end(turn, id, record{work(turn), fingerprint})
	return nil, nil
}

// Abandon stops a call, or keeps it from beginning. It returns the sandboxes that the call has made.
func (j *Journal) Abandon(ctx context.Context, id string) (sandboxes []string, err error) {
	id = j.records.digest([]byte(id))
	turn, release, err := j.take(ctx, id, errAbandoned)
	if err != nil {
		return nil, err
	}
	defer release()
	turn = context.WithoutCancel(turn)
	known, err := j.records.get(turn, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	j.records.end(turn, id, record{Outcome: Outcome{Abandoned: true, Sandboxes: known.Sandboxes}})
	return known.Sandboxes, nil
}

// Host returns the one of a fleet on which a call was begun, if any.
func (j *Journal) Host(ctx context.Context, id string) (string, error) {
	host, err := j.records.db.CallHost(ctx, j.records.digest([]byte(id)))
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	}
	return host, err
}
