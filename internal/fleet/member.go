// Package fleet makes a server one host of a fleet.
//
// A Member holds the host's lease, fences the hosts that have lost theirs, and reaches the other hosts. A Router
// decides which host serves a request, and a Rebalancer moves sandboxes between hosts.
//
// Hosts agree only through the database. A host counts its lease by its own clock, from before it asked for the lease.
// So it always stops before another host may take over.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// renewalsPerLease lets several renewals fail before the lease ends.
const renewalsPerLease = 10

// Config is what a member works with.
type Config struct {
	// Name is the host's name, and Address is where the other hosts reach it.
	Name, Address string
	// Folder tells this host's data folder from any other.
	Folder string
	Lease  time.Duration
	Store  *store.Store
	Key    seal.Key
	Logger *slog.Logger
}

// Member is this host's membership of a fleet. It is safe for concurrent use.
// A server that is by itself has a standalone.Fleet in its place.
type Member struct {
	Config
	// Fenced closes when the other hosts have marked this host lost. It must then stop all its work, and join again.
	Fenced chan struct{}

	link *link
	// readHosts reads all hosts from the database.
	readHosts func(context.Context) ([]core.Host, error)
	// leaseEnd is a duration since joinedAt, so that no change of the wall clock moves it.
	joinedAt time.Time
	leaseEnd atomic.Int64
	report   atomic.Pointer[core.HostReport]

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// fencing is held while another host is being marked lost.
	fencing sync.Mutex
	// applyingNotices keeps notices in order.
	applyingNotices sync.Mutex
	noticeHandlers  sync.Map // of noticeHandler, by the kind of notice

	mu    sync.Mutex
	hosts map[string]*peer
}

// Join takes a lease, and renews it until Close.
func Join(ctx context.Context, config Config) (*Member, error) {
	m, err := newMember(ctx, config, config.Store.Hosts.List)
	if err != nil {
		return nil, err
	}
	if err := m.Store.Hosts.Join(ctx, core.Host{Name: m.Name, Address: m.Address}, m.Folder, m.Lease); err != nil {
		m.stop()
		return nil, err
	}
	if err := m.Refresh(ctx); err != nil {
		m.stop()
		return nil, err
	}
	noticesCall.Handle(m, func(ctx context.Context, _ nothing) (nothing, error) {
		return nothing{}, m.applyNotices(ctx)
	})
	m.OnNotice(hostsNotice, func(ctx context.Context, _ string) error { return m.Refresh(ctx) })
	m.background.Go(m.renewLoop)
	return m, nil
}

func newMember(
	ctx context.Context, config Config, readHosts func(context.Context) ([]core.Host, error),
) (*Member, error) {
	link, err := newLink(config.Key)
	if err != nil {
		return nil, fmt.Errorf("set up TLS between hosts: %w", err)
	}
	m := &Member{Config: config, Fenced: make(chan struct{}), link: link, readHosts: readHosts, joinedAt: time.Now()}
	m.ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	m.report.Store(&core.HostReport{})
	m.leaseEnd.Store(int64(m.Lease))
	return m, nil
}

// Close stops renewing the lease. A restart before the lease ends loses nothing.
func (m *Member) Close() {
	m.stop()
	m.background.Wait()
	m.link.transport.CloseIdleConnections()
}

// Leased reports whether this host holds its lease. Without the lease, its guests may not reach the network.
func (m *Member) Leased() bool { return time.Since(m.joinedAt) < time.Duration(m.leaseEnd.Load()) }

// Report sets what this host says of itself at the next renewal.
func (m *Member) Report(report core.HostReport) { m.report.Store(&report) }

// Interval is the time between two renewals.
func (m *Member) Interval() time.Duration { return m.Lease / renewalsPerLease }

func (m *Member) renewLoop() {
	// After an outage of the database all leases have ended. So a host fences others only when it has been in contact
	// with the database for a whole lease, in which the others had the time to renew theirs.
	inContactSince := time.Now()
	wasLeased := true
	ticks := time.Tick(m.Interval())
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-ticks:
		}
		err := m.renew()
		if errors.Is(err, store.ErrFenced) {
			m.leaseEnd.Store(0)
			close(m.Fenced)
			return
		}
		if err != nil || !wasLeased {
			inContactSince = time.Now()
		}
		if leased := m.Leased(); leased != wasLeased && m.ctx.Err() == nil {
			m.logLeaseChange(leased, err)
			wasLeased = leased
		}
		if time.Since(inContactSince) > m.Lease {
			m.fenceLapsedHosts()
		}
	}
}

func (m *Member) logLeaseChange(leased bool, renewErr error) {
	message := "this host's lease has ended, so its sandboxes are cut off"
	if leased {
		message = "this host has its lease again"
	}
	m.Logger.Warn(message, "error", renewErr)
}

func (m *Member) renew() error {
	askedAt := time.Since(m.joinedAt)
	ctx, cancel := context.WithTimeout(m.ctx, m.Lease/3)
	defer cancel()
	if err := m.Store.Hosts.RenewLease(ctx, m.Lease, *m.report.Load()); err != nil {
		return fmt.Errorf("renew the lease: %w", err)
	}
	// The notices are applied before the lease is extended, so that no guest goes on under a rule that has changed.
	if err := m.applyNotices(ctx); err != nil {
		return err
	}
	m.leaseEnd.Store(int64(askedAt + m.Lease))
	return m.Refresh(ctx)
}

// fenceLapsedHosts marks one host lost at a time. It works in the background, since a host with many records would
// delay the renewals.
func (m *Member) fenceLapsedHosts() {
	for _, host := range m.knownHosts() {
		if !host.Lapsed || host.Lost || !m.fencing.TryLock() {
			continue
		}
		m.background.Go(func() {
			defer m.fencing.Unlock()
			switch err := m.Store.Hosts.MarkLost(m.ctx, host.Name); {
			case err == nil:
				m.Logger.Warn("a host's lease has ended, and what it had is freed", "host", host.Name)
			case !errors.Is(err, store.ErrConflict):
				m.Logger.Error("could not give up a host", "host", host.Name, "error", err)
			}
		})
	}
}
