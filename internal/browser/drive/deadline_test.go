package drive

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"cubby/client"
	"cubby/internal/core"
)

// fakeWrites has a request held until a time.
type fakeWrites struct{ heldUntil time.Time }

func (w *fakeWrites) IsHeld() bool                                 { return time.Now().Before(w.heldUntil) }
func (w *fakeWrites) IsNewlyHeld() bool                            { return w.IsHeld() }
func (w *fakeWrites) Made(context.Context) ([]client.Write, error) { return nil, nil }

func TestAWaitForAPersonDoesNotCountAgainstATimeout(t *testing.T) {
	const timeout = 10 * time.Second
	for held, want := range map[time.Duration]time.Duration{
		0:               timeout,
		4 * time.Minute: timeout + 4*time.Minute,
		// A page that always has a request held cannot keep a call for ever.
		100 * time.Hour: timeout + core.MaxAskTime,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			<-Sandbox{Writes: &fakeWrites{began.Add(held)}}.afterTimeout(t.Context(), timeout)
			if took := time.Since(began); (took - want).Abs() > heldPollInterval {
				t.Errorf("with a request held for %v, the timeout came after %v, not %v", held, took, want)
			}
		})
	}
}
