package idempotency

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	// keptFor is how long a call is remembered after its end.
	keptFor = time.Hour
	// A reply over maxStoredBody is held in memory alone, for heldFor and within maxHeldBytes for all.
	maxStoredBody = 32 << 10
	heldFor       = 2 * time.Minute
	maxHeldBytes  = 64 << 20
	heldOverhead  = 1 << 10

	purpose = "call outcome 1"
)

type record struct {
	Outcome
	fingerprint string
}

type heldRecord struct {
	record
	id string
}

func (h *heldRecord) size() int { return len(h.Body) + heldOverhead }

// records has calls in the database. Memory has what is too large for that, or what a full disk has refused.
type records struct {
	db  *store.Store
	key seal.Key

	mu        sync.Mutex
	held      []*heldRecord
	heldBytes int
}

// digest has a key, since a request may hold a password that could be guessed from a plain one.
func (r *records) digest(data []byte) string {
	mac := hmac.New(sha256.New, r.key.Derive("call digest"))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil))
}

func (r *records) get(ctx context.Context, id string) (record, error) {
	r.mu.Lock()
	for _, held := range slices.Backward(r.held) {
		if held.id == id {
			defer r.mu.Unlock()
			return held.record, nil
		}
	}
	r.mu.Unlock()
	stored, err := r.db.Call(ctx, id, time.Now().Add(-keptFor))
	found := record{fingerprint: stored.Fingerprint}
	if err != nil || len(stored.SealedOutcome) == 0 {
		return found, err
	}
	text, err := r.key.Open(purpose, stored.SealedOutcome)
	if err == nil {
		err = json.Unmarshal(text, &found.Outcome)
	}
	return found, err
}

func (r *records) put(ctx context.Context, id, fingerprint string, sealed []byte) error {
	now := time.Now()
	return r.db.PutCall(ctx, store.Call{ID: id, Fingerprint: fingerprint, SealedOutcome: sealed, ChangedAt: now}, now.Add(-keptFor))
}

// begin lets a call run on a full disk, since it may be the one that frees some space.
func (r *records) begin(ctx context.Context, id, fingerprint string) error {
	if err := r.put(ctx, id, fingerprint, nil); core.CodeOf(err) != core.CodeHostDiskFull {
		return err
	}
	return nil
}

// end cannot fail: at worst the call stays begun, and a repeat of it is refused.
func (r *records) end(ctx context.Context, id string, ended record) {
	if ended.Refused {
		_ = r.db.DeleteCall(ctx, id) // as above
		return
	}
	r.drop(func(held *heldRecord) bool { return held.id == id })
	stored := ended.Outcome
	if len(stored.Body) > maxStoredBody {
		stored.Status, stored.Body = 0, nil
	}
	text, err := json.Marshal(stored)
	if err == nil {
		err = r.put(ctx, id, ended.fingerprint, r.key.Seal(purpose, text))
	}
	if err != nil || stored.Status != ended.Status {
		r.hold(&heldRecord{ended, id})
	}
}

func (r *records) hold(latest *heldRecord) {
	r.mu.Lock()
	r.held, r.heldBytes = append(r.held, latest), r.heldBytes+latest.size()
	r.mu.Unlock()
	r.drop(func(*heldRecord) bool { return r.heldBytes > maxHeldBytes })
	id := latest.id // the timer must not keep the body
	time.AfterFunc(heldFor, func() { r.drop(func(held *heldRecord) bool { return held.id == id }) })
}

// drop goes from the oldest on.
func (r *records) drop(unwanted func(*heldRecord) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = slices.DeleteFunc(r.held, func(held *heldRecord) bool {
		if !unwanted(held) {
			return false
		}
		r.heldBytes -= held.size()
		return true
	})
}
