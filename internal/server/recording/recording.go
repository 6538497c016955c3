// Package recording keeps what a sandbox showed and did on one timeline, encrypted, for a while after the sandbox has gone.
//
// It watches from outside the guest, and only sandboxes for which that was asked.
package recording

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	sweepInterval = time.Minute
	// attachLimit is how long a start waits for the browser. The recording goes on either way.
	attachLimit = 15 * time.Second
	// maxPerTenant keeps a listing short.
	maxPerTenant = 10_000
)

// Limits are the operator's bounds.
type Limits struct {
	MaxBytes, TenantBytes int64
	Retention             time.Duration
}

// Config is what a recorder works with.
type Config struct {
	Dir    string
	Key    seal.Key
	Store  *store.Store
	Host   *host.Host
	Ledger *capacity.Ledger
	Logger *slog.Logger
	// TakenOver reports whether a person has a sandbox's browser.
	TakenOver func(sandboxID string) bool
	Limits
}

// Recorder is safe for concurrent use.
type Recorder struct {
	Config
	ctx     context.Context
	stop    context.CancelCauseFunc
	working sync.WaitGroup
	// starting is held from the look for a sandbox's take until a new one is listed.
	starting sync.Mutex

	mu sync.Mutex
	// takes are by their sandbox's id.
	takes map[string]*take
}

// Open goes on with the recordings that an earlier server was making, and removes what a crash left.
func Open(ctx context.Context, config Config) (*Recorder, error) {
	r := &Recorder{Config: config, takes: map[string]*take{}}
	r.ctx, r.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	open, err := r.Store.OpenRecordings(ctx)
	if err != nil {
		return nil, err
	}
	for _, record := range open {
		if _, err := r.begin(record); err != nil {
			record.EndedAt, record.Truncated = now(), true
			r.report(errors.Join(err, r.Store.UpdateRecording(ctx, record)))
		}
	}
	r.removeExpired()
	r.working.Go(r.sweep)
	return r, nil
}

// Close writes out the recordings in progress, and must come before the host's.
func (r *Recorder) Close() {
	r.starting.Lock()
	r.stop(core.ErrStopping)
	r.starting.Unlock()
	r.working.Wait()
}

func (r *Recorder) folder(id string) string { return filepath.Join(r.Dir, id) }

func (r *Recorder) report(err error) {
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, context.Canceled) {
		r.Logger.Error("could not keep or remove a recording", "error", err)
	}
}

func (r *Recorder) takeOf(sandboxID string) *take {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.takes[sandboxID]
}

// Start records a sandbox from now on, unless that is being done already. It does not wake it.
func (r *Recorder) Start(ctx context.Context, box core.Sandbox) (core.Recording, error) {
	t, err := r.start(ctx, box)
	if err != nil {
		return core.Recording{}, err
	}
	select {
	case <-t.watching:
	case <-time.After(attachLimit):
	case <-ctx.Done():
	}
	return r.current(t.Recording), nil
}

func (r *Recorder) start(ctx context.Context, box core.Sandbox) (*take, error) {
	r.starting.Lock()
	defer r.starting.Unlock()
	if t := r.takeOf(box.ID); t != nil || r.ctx.Err() != nil {
		return t, context.Cause(r.ctx)
	}
	if err := errors.Join(r.Ledger.RoomOnDisk(0), r.makeRoom(ctx, box.Tenant)); err != nil {
		return nil, err
	}
	record := core.Recording{
		ID: core.NewID("rec"), Tenant: box.Tenant, SandboxID: box.ID, Template: box.Template, Profile: box.Profile, StartedAt: now().Truncate(time.Millisecond),
	}
	if err := r.Store.AddRecording(ctx, record); err != nil {
		return nil, err
	}
	t, err := r.begin(record)
	if err != nil {
		r.report(r.remove(record.ID))
	}
	return t, err
}

func (r *Recorder) begin(record core.Recording) (*take, error) {
	tape, err := openTape(r.folder(record.ID), r.Key, r.MaxBytes, r.Ledger.RoomOnDisk)
	if err != nil {
		return nil, err
	}
	tape.truncated = record.Truncated
	t := &take{Recording: record, recorder: r, tape: tape, watching: make(chan struct{}), done: make(chan struct{}), running: map[string]string{}, blockedAfter: now()}
	t.noteWatching = sync.OnceFunc(func() { close(t.watching) })
	var ctx context.Context
	ctx, t.stop = context.WithCancelCause(r.ctx)
	// Under its lock, so that a takeover which begins just now either is seen here or finds the take.
	t.locked(func() {
		r.mu.Lock()
		r.takes[record.SandboxID] = t
		r.mu.Unlock()
		t.private = r.TakenOver(record.SandboxID)
	})
	r.working.Go(func() {
		defer close(t.done)
		defer t.stop(nil)
		if err := t.run(ctx); isFinal(err) && isFinal(context.Cause(ctx)) {
			record.EndedAt = now()
		}
		record.SizeBytes, record.Truncated = tape.state()
		r.report(errors.Join(tape.close(), r.Store.UpdateRecording(ctx, record)))
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.takes, record.SandboxID)
	})
	return t, nil
}

// current adds what the store lacks of a recording in progress.
func (r *Recorder) current(record core.Recording) core.Recording {
	if t := r.takeOf(record.SandboxID); t != nil && t.ID == record.ID {
		record.SizeBytes, record.Truncated = t.tape.state()
	}
	return record
}

// InProgress returns the id of the recording that is being made of a sandbox, if any.
func (r *Recorder) InProgress(sandboxID string) string {
	if t := r.takeOf(sandboxID); t != nil {
		return t.ID
	}
	return ""
}

// Stop ends a recording, unless it has ended.
func (r *Recorder) Stop(ctx context.Context, tenant, id string) (core.Recording, error) {
	record, err := r.Get(ctx, tenant, id)
	if t := r.takeOf(record.SandboxID); err == nil && t != nil && t.ID == id {
		t.stop(nil)
		<-t.done
		return r.Get(ctx, tenant, id)
	}
	return record, err
}

// Finish returns when the recording of a sandbox that has been destroyed is whole.
func (r *Recorder) Finish(ctx context.Context, sandboxID string) {
	if t := r.takeOf(sandboxID); t != nil {
		select {
		case <-t.done:
		case <-ctx.Done():
		}
	}
}

// SetPrivate is told when a person takes a sandbox over, before any input reaches it, and when they hand it back.
func (r *Recorder) SetPrivate(sandboxID string, private bool) {
	if t := r.takeOf(sandboxID); t != nil {
		t.setPrivate(private)
	}
}

// Began notes a command. One with no id has no end noted.
func (r *Recorder) Began(sandboxID, commandID, cmd string) {
	if t := r.takeOf(sandboxID); t != nil {
		t.began(commandID, cmd)
	}
}

// Ended notes a command's end, unless that has been done.
func (r *Recorder) Ended(sandboxID, commandID string, exit wire.Exit) {
	if t := r.takeOf(sandboxID); t != nil {
		t.ended(commandID, exit)
	}
}
