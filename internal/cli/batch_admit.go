package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"cubby/client"
)

// maxFailedCreates in a row are taken to mean that no sandbox can be made.
const maxFailedCreates = 3

// roomWatch is what a batch knows of the server's room for it.
type roomWatch struct {
	sandboxes int
	// lastHad is when the batch began, or last had a sandbox.
	lastHad       time.Time
	toldOfWait    bool
	failedCreates int
}

// admit gets a task its sandbox, waiting while the server has no room. If it
// cannot, either the task has failed or the batch is stopping.
func (b *batch) admit(ctx context.Context, t *batchTask, record taskRecord) (client.Sandbox, bool) {
	for {
		sandbox, err := t.create(ctx, &app{stderr: &b.progress.once, quiet: true}, b.client)
		refusal, _ := errors.AsType[*client.Error](err)
		switch {
		case err == nil:
			b.occupied(sandbox)
			return sandbox, true
		case ctx.Err() != nil:
		case refusal != nil && asksToWait(refusal):
			if b.waitForRoom(ctx, refusal) {
				continue
			}
		case refusal == nil || dooms(refusal):
			b.stop(err)
		default:
			record.conclude(nil, err)
			b.record(record)
			b.countFailedCreate(err)
		}
		return client.Sandbox{}, false
	}
}

func asksToWait(refusal *client.Error) bool {
	return refusal.Status == http.StatusTooManyRequests || refusal.Code == client.CodeProfileBusy || refusal.Code == client.CodeNotReady
}

// dooms reports whether every task would be refused so: they all ask for the same sandbox.
func dooms(refusal *client.Error) bool {
	switch refusal.Code {
	case client.CodeGuestFailed, client.CodeInternal, client.CodeSiteUnavailable, client.CodeOutcomeUnknown, client.CodeSandboxEnded:
		return false
	}
	return true
}

// waitForRoom reports whether to ask again. While a task of the batch runs there is always hope.
func (b *batch) waitForRoom(ctx context.Context, refusal *client.Error) bool {
	b.mu.Lock()
	room := b.room
	b.room.toldOfWait = true
	b.mu.Unlock()
	if room.sandboxes == 0 && time.Since(room.lastHad) >= b.maxWait {
		b.stop(fmt.Errorf("gave up waiting for room (--max-wait %s): %w", b.maxWait, refusal))
		return false
	}
	if !room.toldOfWait {
		b.app.note("tasks will wait their turn: %v", refusal)
	}
	select {
	case <-ctx.Done():
		return false
	// The random part keeps tasks that were refused together from returning together.
	case <-time.After(refusal.RetryAfter + 100*time.Millisecond + rand.N(200*time.Millisecond)):
		return true
	}
}

func (b *batch) occupied(sandbox client.Sandbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room.sandboxes++
	b.room.failedCreates = 0
	b.profile = profileNamed(sandbox.Profile)
	b.progress.describeOnce(sandbox)
}

func (b *batch) vacated() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room.sandboxes--
	b.room.lastHad = time.Now()
}

func (b *batch) countFailedCreate(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.room.failedCreates++; b.room.failedCreates >= maxFailedCreates {
		b.stop(fmt.Errorf("%d sandboxes in a row could not be made: %w", maxFailedCreates, err))
	}
}
