package jar

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// wholeTurn is more than all the requests that could share it.
	wholeTurn = 1 << 30
	turnLimit = 10 * time.Second
	// promptly is how soon a request must have been sent whole for the rest of the wait to be the site's doing.
	promptly     = turnLimit / 10
	maxLongPolls = 256
)

var routeSeed = maphash.MakeSeed()

// route stands for a method and a URL without its query, which may be long.
func (r request) route() uint64 {
	return maphash.Comparable(routeSeed, [3]string{r.method, r.host, r.path})
}

// orders needs j.mu.
func (j *Jar) orders(r request) bool {
	return (j.order == Always || (j.order != Never && j.rotates)) && !slices.Contains(j.longPolls, r.route())
}

// turn is one request's hold on the jar.
type turn struct {
	began   time.Time
	limit   *time.Timer
	release func()
	over    chan struct{}
	// sentPromptly and answered tell a long poll from a slow guest and from a slow save.
	sentPromptly, answered atomic.Bool
}

// awaitTurn returns nil if the request has ceased to need one while it waited.
func (j *Jar) awaitTurn(ctx context.Context, r request) (*turn, error) {
	share := int64(wholeTurn)
	if r.static {
		share = 1
	}
	if err := j.turn.Acquire(ctx, share); err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// Or each fork's copy of a long poll would hold all up once more.
	if !j.orders(r) {
		j.turn.Release(share)
		return nil, nil
	}
	t := &turn{began: time.Now(), over: make(chan struct{})}
	t.release = sync.OnceFunc(func() {
		j.turn.Release(share)
		close(t.over)
	})
	t.limit = time.AfterFunc(turnLimit, func() {
		if t.sentPromptly.Load() && !t.answered.Load() {
			j.rememberLongPoll(r.route())
		}
		t.release()
	})
	return t, nil
}

func (j *Jar) rememberLongPoll(route uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.longPolls, route) {
		j.longPolls = append(j.longPolls[max(0, len(j.longPolls)+1-maxLongPolls):], route)
	}
}

// Turn returns a channel that is closed when the visit's turn is over, or nil if it has taken none.
func (v *Visit) Turn() <-chan struct{} {
	if v.turn == nil {
		return nil
	}
	return v.turn.over
}

// Sent says that the site has the whole request.
func (v *Visit) Sent() {
	if v.turn != nil && time.Since(v.turn.began) <= promptly {
		v.turn.sentPromptly.Store(true)
	}
}

// End passes the turn on, and reports whether that had run out before. Trailers can still be taken after it.
func (v *Visit) End() (overran bool) {
	if v.turn == nil {
		return false
	}
	defer v.turn.release()
	return !v.turn.limit.Stop()
}
