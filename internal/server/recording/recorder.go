// Package recording records what a sandbox showed and did on one timeline. A recording is encrypted, and stays
// available for a while after its sandbox has ended.
//
// Recording is done from outside the guest, and only on request. A [Recorder] has one activeRecording for each sandbox
// that is being recorded, which appends moments to two files through a writer. The format is described in file.go.
package recording

import (
	"context"
	"errors"
	"fmt"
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

// readyTimeout is how long Start waits for the browser to be watched. The recording continues either way.
const readyTimeout = 15 * time.Second

// Limits are the operator's limits on recordings.
type Limits struct {
	// MaxBytes limits one recording, and TenantBytes all of a tenant's recordings together.
	MaxBytes, TenantBytes int64
	// Retention is how long a recording is kept after its end.
	Retention time.Duration
}

// Config holds a recorder's settings and dependencies.
type Config struct {
	// Dir has one folder for each recording.
	Dir    string
	Key    seal.Key
	Store  *store.Store
	Host   *host.Host
	Ledger *capacity.Ledger
	Logger *slog.Logger
	// TakenOver reports whether a person controls a sandbox's browser.
	TakenOver func(sandboxID string) bool
	Limits
}

// Recorder makes, serves and expires a host's recordings. It is safe for concurrent use.
type Recorder struct {
	Config
	ctx        context.Context
	stop       context.CancelCauseFunc
	background sync.WaitGroup
	// startMu serialises starts, so that a sandbox never gets two recordings at once, and none starts after Close.
	startMu sync.Mutex

	mu sync.Mutex
	// active has the recordings in progress, by sandbox id.
	active map[string]*activeRecording
}

// Open returns a recorder. It resumes the recordings that an earlier server left in progress, and removes the files
// that a crash left behind.
func Open(ctx context.Context, config Config) (*Recorder, error) {
	unfinished, err := config.Store.Recordings.Unfinished(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the recordings in progress: %w", err)
	}
	r := &Recorder{Config: config, active: map[string]*activeRecording{}}
	r.ctx, r.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	for _, record := range unfinished {
		if _, err := r.activate(record); err != nil {
			r.logError(err)
			record.EndedAt = now()
			record.Truncated = true
			r.logError(r.Store.Recordings.Update(ctx, record))
		}
	}
	r.removeExpired()
	r.background.Go(r.expiryLoop)
	return r, nil
}

// Close flushes the recordings in progress, for the next server to resume. Call it before closing the host.
func (r *Recorder) Close() {
	r.startMu.Lock()
	r.stop(core.ErrStopping)
	r.startMu.Unlock()
	r.background.Wait()
}

func (r *Recorder) folder(id string) string { return filepath.Join(r.Dir, id) }

// logError logs a failure of background work, unless the recording has been deleted or the work was cancelled.
func (r *Recorder) logError(err error) {
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, context.Canceled) {
		r.Logger.Error("could not keep or remove a recording", "error", err)
	}
}

// activeFor returns a sandbox's recording in progress, or nil.
func (r *Recorder) activeFor(sandboxID string) *activeRecording {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.active[sandboxID]
}

// Start starts to record a sandbox, or returns its recording in progress. It does not wake the sandbox.
func (r *Recorder) Start(ctx context.Context, box core.Sandbox) (core.Recording, error) {
	a, err := r.ensureActive(ctx, box)
	if err != nil {
		return core.Recording{}, err
	}
	select {
	case <-a.ready:
	case <-time.After(readyTimeout):
	case <-ctx.Done():
	}
	return r.withLiveStats(a.Recording), nil
}

func (r *Recorder) ensureActive(ctx context.Context, box core.Sandbox) (*activeRecording, error) {
	r.startMu.Lock()
	defer r.startMu.Unlock()
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	if a := r.activeFor(box.ID); a != nil {
		return a, nil
	}
	if err := r.evictOldest(ctx, box.Tenant); err != nil {
		return nil, err
	}
	if err := r.Ledger.RoomOnDisk(0); err != nil {
		return nil, err
	}
	record := core.Recording{
		ID:        core.NewID("rec"),
		Tenant:    box.Tenant,
		SandboxID: box.ID,
		Template:  box.Template,
		Profile:   box.Profile,
		StartedAt: now().Truncate(time.Millisecond),
	}
	if err := r.Store.Recordings.Add(ctx, record); err != nil {
		return nil, err
	}
	a, err := r.activate(record)
	if err != nil {
		r.logError(r.remove(record.ID))
		return nil, err
	}
	return a, nil
}

// activate opens the files of a stored recording, and records into them in the background.
func (r *Recorder) activate(record core.Recording) (*activeRecording, error) {
	w, err := openWriter(r.folder(record.ID), r.Key, r.MaxBytes, r.Ledger.RoomOnDisk)
	if err != nil {
		return nil, err
	}
	w.truncated = record.Truncated
	a := newActiveRecording(r, record, w)
	ctx, stop := context.WithCancelCause(r.ctx)
	a.stop = stop

	// Register under the recording's lock, so that a takeover which begins just now is not missed: either TakenOver
	// reports it, or SetPrivate finds the recording.
	a.mu.Lock()
	r.mu.Lock()
	r.active[record.SandboxID] = a
	r.mu.Unlock()
	a.private = r.TakenOver(record.SandboxID)
	a.mu.Unlock()

	r.background.Go(func() {
		defer close(a.done)
		defer stop(nil)
		reason := a.run(ctx)
		r.deactivate(ctx, a, reason)
	})
	return a, nil
}

// deactivate closes a recording's files and stores its state. If the server is stopping, the recording stays in
// progress in the store, and the next server resumes it.
func (r *Recorder) deactivate(ctx context.Context, a *activeRecording, reason error) {
	record := a.Recording
	serverStopping := errors.Is(reason, core.ErrStopping) || errors.Is(context.Cause(ctx), core.ErrStopping)
	if !serverStopping {
		record.EndedAt = now()
	}
	r.logError(a.writer.close())
	record.SizeBytes, record.Truncated = a.writer.stats()
	r.logError(r.Store.Recordings.Update(context.WithoutCancel(ctx), record))

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.active, record.SandboxID)
}

// withLiveStats fills in the size and truncation of a recording in progress, for which the store is out of date.
func (r *Recorder) withLiveStats(record core.Recording) core.Recording {
	if a := r.activeFor(record.SandboxID); a != nil && a.ID == record.ID {
		record.SizeBytes, record.Truncated = a.writer.stats()
	}
	return record
}

// InProgress returns the id of a sandbox's recording in progress, or "".
func (r *Recorder) InProgress(sandboxID string) string {
	if a := r.activeFor(sandboxID); a != nil {
		return a.ID
	}
	return ""
}

// Stop ends a recording if it is in progress, and returns it.
func (r *Recorder) Stop(ctx context.Context, tenant, id string) (core.Recording, error) {
	record, err := r.Get(ctx, tenant, id)
	if err != nil {
		return core.Recording{}, err
	}
	a := r.activeFor(record.SandboxID)
	if a == nil || a.ID != id {
		return record, nil
	}
	a.stop(nil)
	<-a.done
	return r.Get(ctx, tenant, id)
}

// Finish waits until the recording of a destroyed sandbox is complete.
func (r *Recorder) Finish(ctx context.Context, sandboxID string) {
	if a := r.activeFor(sandboxID); a != nil {
		select {
		case <-a.done:
		case <-ctx.Done():
		}
	}
}

// SetPrivate stops or resumes the recording of a sandbox's pages. Call it when a person takes the sandbox over, before
// any of their input reaches it, and again when they hand it back.
func (r *Recorder) SetPrivate(sandboxID string, private bool) {
	if a := r.activeFor(sandboxID); a != nil {
		a.setPrivate(private)
	}
}

// CommandBegan records the start of a command. If commandID is empty, the command's exit is not recorded.
func (r *Recorder) CommandBegan(sandboxID, commandID, cmd string) {
	if a := r.activeFor(sandboxID); a != nil {
		a.commandBegan(commandID, cmd)
	}
}

// CommandEnded records the exit of a command, unless that exit has been recorded already.
func (r *Recorder) CommandEnded(sandboxID, commandID string, exit wire.Exit) {
	if a := r.activeFor(sandboxID); a != nil {
		a.commandEnded(commandID, exit)
	}
}
