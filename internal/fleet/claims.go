package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"cubby/internal/storage/store"
)

const (
	lockRetry = 100 * time.Millisecond
	// noticeLimit is how long a change waits for a host. One that has not answered by then acts on it as it renews its lease, or else loses that.
	noticeLimit = 5 * time.Second
	readNotices = "notices"
)

// TryLock keeps a name from other hosts until release, or until this one is lost or restarts. Within a host it keeps nobody out.
// If another has it, the error is store.ErrLocked. Nil always has it.
func (m *Member) TryLock(ctx context.Context, name string) (release func(), err error) {
	if m == nil {
		return func() {}, nil
	}
	token := rand.Text()
	release = sync.OnceFunc(func() {
		for m.ctx.Err() == nil {
			if err := m.Store.ReleaseLock(m.ctx, name, token); err == nil || errors.Is(err, store.ErrFenced) {
				return
			}
			time.Sleep(lockRetry)
		}
	})
	if err := m.Store.AcquireLock(ctx, name, token); err != nil {
		if !errors.Is(err, store.ErrLocked) {
			go release() // it may have been made all the same
		}
		return nil, err
	}
	return release, nil
}

// Lock waits for TryLock, and can be called on nil.
func (m *Member) Lock(ctx context.Context, name string) (release func(), err error) {
	for {
		if release, err = m.TryLock(ctx, name); !errors.Is(err, store.ErrLocked) {
			return release, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lockRetry):
		}
	}
}

// OnNotice sets what acts on a kind of notice. It does nothing on nil.
func (m *Member) OnNotice(kind string, act func(ctx context.Context, subject string) error) {
	if m != nil {
		m.readers.Store(kind, act)
	}
}

// Notify has some hosts act on a change that has been stored, or with nil, all. It leaves out this one, and does nothing on nil.
func (m *Member) Notify(ctx context.Context, hosts []string, kind, subject string) error {
	if m == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if hosts == nil {
		if err := m.Look(ctx); err != nil {
			return err
		}
		for _, host := range m.Hosts() {
			if !host.Lost {
				hosts = append(hosts, host.Name)
			}
		}
	}
	if hosts = slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return name == m.Name }); len(hosts) == 0 {
		return nil
	}
	if err := m.Store.AddNotices(ctx, hosts, kind, subject); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, noticeLimit)
	defer cancel()
	var told sync.WaitGroup
	for _, host := range hosts {
		told.Go(func() { _, _ = Call[struct{}](ctx, m, host, readNotices, struct{}{}) }) // see noticeLimit
	}
	told.Wait()
	return nil
}

func (m *Member) readNotices(ctx context.Context) error {
	m.reading.Lock()
	defer m.reading.Unlock()
	notices, err := m.Store.Notices(ctx)
	for i := 0; i < len(notices) && err == nil; i++ {
		// With none to act on it yet, nothing here can be out of date.
		if act, found := m.readers.Load(notices[i].Kind); found {
			err = act.(func(context.Context, string) error)(ctx, notices[i].Subject)
		}
		if err == nil {
			err = m.Store.DeleteNotice(ctx, notices[i])
		}
	}
	return err
}
