package idempotency

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	// retention is how long a call is remembered after its end.
	retention = time.Hour
	// maxStoredBody is the largest reply that goes into the database. A larger reply is only cached.
	maxStoredBody = 32 << 10
	// outcomePurpose is the purpose with which outcomes are encrypted.
	outcomePurpose = "call outcome 1"
)

// record is what is known of a call.
type record struct {
	Outcome
	// fingerprint is the digest of the call's first request.
	fingerprint string
}

// replay returns the outcome for a repeated request with a fingerprint, or the reason why it cannot be replayed.
func (r record) replay(fingerprint string) (*Outcome, error) {
	switch {
	case r.Abandoned:
		return nil, errAbandoned
	case r.fingerprint != fingerprint:
		return nil, errReused
	case r.Status == 0:
		return nil, errLost
	}
	return &r.Outcome, nil
}

// records stores calls in the database. Its cache has the outcomes that are too large for the database, or that could
// not be written there, as on a full disk.
type records struct {
	db    *store.Store
	key   seal.Key
	cache cache
}

// digest returns a keyed hash. A request may hold a password, which could be guessed from an unkeyed hash.
func (r *records) digest(data []byte) string {
	mac := hmac.New(sha256.New, r.key.Derive("call digest"))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil))
}

// get returns a call's record, or store.ErrNotFound. A call that has begun but not ended has an empty outcome.
func (r *records) get(ctx context.Context, id string) (record, error) {
	if cached, ok := r.cache.get(id); ok {
		return cached, nil
	}
	stored, err := r.db.Calls.Get(ctx, id, time.Now().Add(-retention))
	if err != nil {
		return record{}, err
	}
	found := record{fingerprint: stored.Fingerprint}
	if len(stored.SealedOutcome) == 0 {
		return found, nil
	}
	encoded, err := r.key.Open(outcomePurpose, stored.SealedOutcome)
	if err != nil {
		return record{}, fmt.Errorf("decrypt a call's outcome: %w", err)
	}
	if err := json.Unmarshal(encoded, &found.Outcome); err != nil {
		return record{}, fmt.Errorf("decode a call's outcome: %w", err)
	}
	return found, nil
}

// put stores a call, and removes the calls that have expired.
func (r *records) put(ctx context.Context, id, fingerprint string, encryptedOutcome []byte) error {
	now := time.Now()
	call := store.Call{ID: id, Fingerprint: fingerprint, SealedOutcome: encryptedOutcome, ChangedAt: now}
	return r.db.Calls.Put(ctx, call, now.Add(-retention))
}

// begin records that a call has begun. A full disk is not an error, because this call may be about to free some space.
func (r *records) begin(ctx context.Context, id, fingerprint string) error {
	err := r.put(ctx, id, fingerprint, nil)
	if core.CodeOf(err) == core.CodeHostDiskFull {
		return nil
	}
	return err
}

// end records a call's outcome. It reports no error: at worst the call stays begun, and a repeat of it is refused.
func (r *records) end(ctx context.Context, id string, ended record) {
	if ended.Refused {
		_ = r.db.Calls.Delete(ctx, id) // see above
		return
	}
	r.cache.remove(id)
	stored := ended.Outcome
	if len(stored.Body) > maxStoredBody {
		stored.Status, stored.Body = 0, nil
	}
	err := r.putOutcome(ctx, id, ended.fingerprint, stored)
	if err != nil || stored.Status != ended.Status {
		r.cache.add(id, ended)
	}
}

func (r *records) putOutcome(ctx context.Context, id, fingerprint string, outcome Outcome) error {
	encoded, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	return r.put(ctx, id, fingerprint, r.key.Seal(outcomePurpose, encoded))
}
