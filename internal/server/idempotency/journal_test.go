package idempotency

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

var errStopping = errors.New("stopping")

func newJournal(t *testing.T, dir string) *Journal {
	db, err := store.Open(t.Context(), filepath.Join(dir, "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	key, err := seal.Parse(bytes.Repeat([]byte("k"), 32))
	if err != nil {
		t.Fatal(err)
	}
	return New(db, key, errStopping)
}

// restarted returns a journal that shares only its database with j.
func restarted(j *Journal) *Journal { return New(j.records.db, j.records.key, errStopping) }

func replying(body string) func(context.Context) Outcome {
	return func(context.Context) Outcome {
		return Outcome{Status: 200, Body: []byte(body), Sandboxes: []string{"made"}}
	}
}

// repeat sends a call that must not run, and returns the earlier body.
func repeat(t *testing.T, j *Journal, id, request string) (string, error) {
	earlier, err := j.Do(t.Context(), id, []byte(request), func(context.Context) Outcome {
		t.Errorf("%s has run again", id)
		return Outcome{}
	})
	if earlier == nil {
		return "", err
	}
	return string(earlier.Body), err
}

// begin starts a call that runs until its context ends or finish is closed, and then sends the cause.
func begin(ctx context.Context, j *Journal, id string, finish <-chan struct{}) <-chan error {
	running, why := make(chan struct{}), make(chan error, 1)
	go func() {
		_, _ = j.Do(ctx, id, nil, func(ctx context.Context) Outcome {
			close(running)
			select {
			case <-ctx.Done():
			case <-finish:
			}
			why <- context.Cause(ctx)
			return replying("late")(ctx)
		})
	}()
	<-running
	return why
}

func TestEachCallRunsOnceWhateverItsCallersDo(t *testing.T) {
	j, random := newJournal(t, t.TempDir()), rand.New(rand.NewPCG(8, 8))
	var runs [10]atomic.Int64
	var callers sync.WaitGroup
	for range 150 {
		id, timeout := random.IntN(len(runs)), []time.Duration{0, time.Millisecond, time.Hour}[random.IntN(3)]
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			earlier, err := j.Do(ctx, fmt.Sprint(id), nil, func(ctx context.Context) Outcome {
				runs[id].Add(1)
				time.Sleep(2 * time.Millisecond)
				return replying(fmt.Sprint(id))(ctx)
			})
			if (earlier != nil && string(earlier.Body) != fmt.Sprint(id)) || (err != nil && !errors.Is(err, context.DeadlineExceeded)) {
				t.Errorf("call %d got %+v, %v", id, earlier, err)
			}
		})
	}
	callers.Wait()
	for id := range runs {
		if count := runs[id].Load(); count != 1 {
			t.Errorf("call %d ran %d times", id, count)
		}
	}
}

func TestOnlyStoredOutcomesSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	j, large := newJournal(t, dir), string(make([]byte, maxStoredBody+1))
	for id, body := range map[string]string{"small": "a-private-reply", "large": large} {
		if _, err := j.Do(t.Context(), id, []byte("request"), replying(body)); err != nil {
			t.Fatal(err)
		}
		if got, err := repeat(t, j, id, "request"); got != body {
			t.Errorf("the %s reply came back as %d bytes, %v", id, len(got), err)
		}
		if _, err := repeat(t, j, id, "another"); !errors.Is(err, errReused) {
			t.Errorf("with another request: %v", err)
		}
	}
	finish := make(chan struct{})
	defer close(finish)
	begin(t.Context(), j, "cut", finish)

	j = restarted(j)
	if got, err := repeat(t, j, "small", "request"); got != "a-private-reply" {
		t.Errorf("the small reply is %q, %v", got, err)
	}
	for id, request := range map[string]string{"large": "request", "cut": ""} {
		if _, err := repeat(t, j, id, request); !errors.Is(err, errLost) {
			t.Errorf("the %s call: %v", id, err)
		}
	}
	stored, err := os.ReadFile(filepath.Join(dir, "db-wal"))
	if err != nil || !bytes.Contains(stored, []byte("sealed_outcome")) || bytes.Contains(stored, []byte("content_type")) {
		t.Errorf("the database cannot be searched, or has an outcome in the clear: %v", err)
	}
}

func TestARefusalFreesItsKey(t *testing.T) {
	j, runs := newJournal(t, t.TempDir()), 0
	for range 2 {
		_, _ = j.Do(t.Context(), "id", nil, func(context.Context) Outcome { runs++; return Outcome{Refused: true} })
	}
	if runs != 2 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestACallOutlivesItsCallerButNotForEver(t *testing.T) {
	j, finish := newJournal(t, t.TempDir()), make(chan struct{})
	hangUp := func(id string, cause error, finish <-chan struct{}) <-chan error {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(cause)
		return begin(ctx, j, id, finish)
	}
	j.gracePeriod = time.Hour
	why := hangUp("awaited", nil, finish)
	time.AfterFunc(20*time.Millisecond, func() { close(finish) })
	if got, err := repeat(t, j, "awaited", ""); got != "late" || <-why != nil {
		t.Errorf("the caller came back to %q, %v", got, err)
	}
	if err := <-hangUp("stopped", errStopping, nil); !errors.Is(err, errStopping) {
		t.Errorf("a stopping server ended it with %v", err)
	}
	j = restarted(j)
	j.gracePeriod = time.Millisecond
	if err := <-hangUp("forgotten", nil, nil); !errors.Is(err, errNoWaiter) {
		t.Errorf("it ended with %v", err)
	}
}

func TestAbandonStopsOrPreventsACall(t *testing.T) {
	j := newJournal(t, t.TempDir())
	why := begin(t.Context(), j, "running", nil)
	for id, want := range map[string]int{"running": 1, "not yet sent": 0} {
		if made, err := j.Abandon(t.Context(), id); err != nil || len(made) != want {
			t.Errorf("%s has made %v, %v", id, made, err)
		}
		if _, err := repeat(t, j, id, ""); !errors.Is(err, errAbandoned) {
			t.Errorf("%s, sent afterwards: %v", id, err)
		}
	}
	if err := <-why; !errors.Is(err, errAbandoned) {
		t.Errorf("it ended with %v", err)
	}
}
