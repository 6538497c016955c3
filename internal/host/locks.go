package host

import (
	"context"
	"sync"
)

// slots bounds how many do something at once.
type slots chan struct{}

func (s slots) take(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
		return sync.OnceFunc(func() { <-s }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// locks gives each name one holder at a time.
type locks struct{ held sync.Map }

func (l *locks) take(ctx context.Context, name string) (release func(), err error) {
	for ours := make(chan struct{}); ; {
		theirs, taken := l.held.LoadOrStore(name, ours)
		if !taken {
			return func() { l.held.Delete(name); close(ours) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
