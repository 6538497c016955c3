// Package idempotency runs a request at most once, however often its caller sends it.
//
// A call is all the requests with one idempotency key. It is recorded before it begins, so a server that dies in the
// middle knows afterwards that it must not run the call again. The call's reply is recorded when it ends.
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

// gracePeriod is how long a call keeps running once no request waits for it.
const gracePeriod = 20 * time.Second

var (
	errReused = core.Errorf(core.CodeInvalid,
		"this Idempotency-Key came with another request before; use a new one for each call")
	errLost = core.Errorf(core.CodeOutcomeUnknown,
		"a call with this Idempotency-Key was begun, and its reply is lost, as when the server stops; "+
			"look at what it did before you send it with a new key")
	errAbandoned = core.Errorf(core.CodeOutcomeUnknown,
		"the call with this Idempotency-Key was given up, and may have been done in part")
	errNoWaiter = core.Errorf(core.CodeOutcomeUnknown,
		"the call was stopped, since nobody had waited for it for %v; it may have been done in part", gracePeriod)
)

// Outcome is how a call ended. Its JSON is stored.
type Outcome struct {
	// Status is the reply's HTTP status, or zero if the reply cannot be replayed.
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Body        []byte `json:"body"`
	// Sandboxes has the ids of the sandboxes that the call created.
	Sandboxes []string `json:"sandboxes"`
	Abandoned bool     `json:"abandoned"`
	// Refused is set if the call did nothing, and may succeed later. Its key can then be used again.
	Refused bool `json:"-"`
}

// Journal runs calls, and remembers their outcomes. It is safe for concurrent use.
type Journal struct {
	records     *records
	gracePeriod time.Duration
	stopping    error

	mu sync.Mutex
	// locks has the locks that are held, by the digest of the call's id.
	locks map[string]*callLock
}

// New returns a journal. If a request's context ends with the cause stopping, its call is cancelled at once. Any other
// cause means that the caller has hung up, and may retry.
func New(db *store.Store, key seal.Key, stopping error) *Journal {
	return &Journal{
		records:     &records{db: db, key: key},
		gracePeriod: gracePeriod,
		stopping:    stopping,
		locks:       map[string]*callLock{},
	}
}

// Do runs work and returns nil, unless a call with this id has begun before. In that case it waits for the earlier
// call, and returns its outcome.
//
// The context of work outlives ctx by a grace period, so that a caller whose connection broke can retry and get the
// reply.
func (j *Journal) Do(
	ctx context.Context, id string, request []byte, work func(context.Context) Outcome,
) (earlier *Outcome, err error) {
	id = j.records.digest([]byte(id))
	fingerprint := j.records.digest(request)
	ctx, unlock, err := j.lock(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	defer unlock()

	known, err := j.records.get(ctx, id)
	if !errors.Is(err, store.ErrNotFound) {
		if err != nil {
			return nil, err
		}
		return known.replay(fingerprint)
	}
	if err := j.records.begin(ctx, id, fingerprint); err != nil {
		return nil, err
	}
	outcome := work(ctx)
	j.records.end(ctx, id, record{Outcome: outcome, fingerprint: fingerprint})
	return nil, nil
}

// Abandon stops a call, or prevents it from beginning. It returns the sandboxes that the call created.
func (j *Journal) Abandon(ctx context.Context, id string) (sandboxes []string, err error) {
	id = j.records.digest([]byte(id))
	ctx, unlock, err := j.lock(ctx, id, errAbandoned)
	if err != nil {
		return nil, err
	}
	defer unlock()

	ctx = context.WithoutCancel(ctx)
	known, err := j.records.get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	j.records.end(ctx, id, record{Outcome: Outcome{Abandoned: true, Sandboxes: known.Sandboxes}})
	return known.Sandboxes, nil
}

// Host returns the name of the fleet's host on which a call began, or "".
func (j *Journal) Host(ctx context.Context, id string) (string, error) {
	host, err := j.records.db.Calls.Host(ctx, j.records.digest([]byte(id)))
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	}
	return host, err
}
