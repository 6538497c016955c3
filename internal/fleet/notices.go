package fleet

// A notice tells a host of a change that has been stored. It is queued in the database for each host that the change
// affects, and that host is then called. A host applies its queue before it extends its lease, so a host that misses
// the call either applies the notice at its next renewal or loses its lease.

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// noticeTimeout is how long a change waits for a host to apply it.
	noticeTimeout = 5 * time.Second
	// hostsNotice tells a host to read the hosts again.
	hostsNotice = "hosts"
)

type noticeHandler = func(ctx context.Context, subject string) error

// OnNotice sets the function that applies one kind of notice on this host.
func (m *Member) OnNotice(kind string, apply func(ctx context.Context, subject string) error) {
	m.noticeHandlers.Store(kind, apply)
}

// Notify has the given hosts, or with nil all hosts, apply a change that has been stored. It leaves out this host.
func (m *Member) Notify(ctx context.Context, hosts []string, kind, subject string) error {
	ctx = context.WithoutCancel(ctx)
	if hosts == nil {
		if err := m.Refresh(ctx); err != nil {
			return err
		}
		for _, host := range m.knownHosts() {
			if !host.Lost {
				hosts = append(hosts, host.Name)
			}
		}
	}
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return name == m.Name })
	if len(hosts) == 0 {
		return nil
	}
	if err := m.Store.Notices.Add(ctx, hosts, kind, subject); err != nil {
		return fmt.Errorf("queue notices: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, host := range hosts {
		calls.Go(func() {
			_, _ = noticesCall.Do(ctx, m, host, nothing{}) // the host finds the notice at its next renewal
		})
	}
	calls.Wait()
	return nil
}

// applyNotices works through this host's queue, in order.
func (m *Member) applyNotices(ctx context.Context) error {
	m.applyingNotices.Lock()
	defer m.applyingNotices.Unlock()
	notices, err := m.Store.Notices.List(ctx)
	if err != nil {
		return fmt.Errorf("read the notices: %w", err)
	}
	for _, notice := range notices {
		// With no handler yet, the part that the notice is for has not started, and so has nothing that is out of date.
		if handler, found := m.noticeHandlers.Load(notice.Kind); found {
			if err := handler.(noticeHandler)(ctx, notice.Subject); err != nil {
				return fmt.Errorf("apply a notice of kind %s: %w", notice.Kind, err)
			}
		}
		if err := m.Store.Notices.Delete(ctx, notice); err != nil {
			return fmt.Errorf("delete a notice: %w", err)
		}
	}
	return nil
}
