// Package fleet makes a server one host of a fleet: it keeps its lease, gives up others that have lost theirs, chooses where work goes, and reaches the others.
//
// All agreeing is done by the database. A host counts its lease from before it asked for it, by its own clock, so it always stops before another may take over.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// beatsPerLease lets several renewals fail before that matters.
const beatsPerLease = 10

// HostsNotice tells a host to read the others anew.
const HostsNotice = "hosts"

// Config is what a member works with.
type Config struct {
	// Name is the host's, Address that of its link, and Folder tells its data folder from any other.
	Name, Address, Folder string
	Lease                 time.Duration
	Store                 *store.Store
	Key                   seal.Key
	Logger                *slog.Logger
}

// Member is safe for concurrent use. A host that is by itself has a nil one, on which only those methods may be called that say so.
type Member struct {
	Config
	link link
	// began is what leaseEnd counts from, so that no change of the wall clock moves it.
	began    time.Time
	leaseEnd atomic.Int64
	report   atomic.Pointer[core.HostReport]
	// Fenced closes when the others have given this host up. It must then stop all that it has, and join again.
	Fenced chan struct{}
	ctx    context.Context
	stop   context.CancelFunc
	work   sync.WaitGroup

	losing, reading sync.Mutex
	readers         sync.Map // of func(context.Context, string) error, by kind of notice

	mu    sync.Mutex
	hosts map[string]*peer
}

// peer is a host as it was last read.
type peer struct {
	core.Host
	// ctx ends when it is found to be down.
	ctx    context.Context
	cancel context.CancelFunc
	// placed counts what has been sent there since its report.
	placed int64
}

// Join takes a lease, and keeps it until Close.
func Join(ctx context.Context, config Config) (*Member, error) {
	m := &Member{Config: config, began: time.Now(), Fenced: make(chan struct{}), hosts: map[string]*peer{}}
	m.ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	m.report.Store(&core.HostReport{})
	m.leaseEnd.Store(int64(m.Lease))
	err := m.link.open(config.Key)
	if err == nil {
		err = m.Store.Join(ctx, core.Host{Name: m.Name, Address: m.Address}, m.Folder, m.Lease)
	}
	if err == nil {
		err = m.Look(ctx)
	}
	if err != nil {
		m.stop()
		return nil, err
	}
	Handle(m, readNotices, func(ctx context.Context, _ struct{}) (struct{}, error) { return struct{}{}, m.readNotices(ctx) })
	m.OnNotice(HostsNotice, func(ctx context.Context, _ string) error { return m.Look(ctx) })
	m.work.Go(m.beat)
	return m, nil
}

// Close lets the lease run out, within which a restart loses nothing.
func (m *Member) Close() {
	m.stop()
	m.work.Wait()
	m.link.transport.CloseIdleConnections()
}

// Leased reports whether this host's guests may reach the world. It is true of nil.
func (m *Member) Leased() bool {
	return m == nil || time.Since(m.began) < time.Duration(m.leaseEnd.Load())
}

// Report sets what the next renewal says.
func (m *Member) Report(report core.HostReport) { m.report.Store(&report) }

// Interval is the time between two renewals.
func (m *Member) Interval() time.Duration { return m.Lease / beatsPerLease }

func (m *Member) beat() {
	// After an outage of the database all leases have ended, and each host must be given the time to renew its own.
	inTouchSince, wasLeased := time.Now(), true
	for ticks := time.Tick(m.Interval()); ; {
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
			inTouchSince = time.Now()
		}
		if leased := m.Leased(); leased != wasLeased && m.ctx.Err() == nil {
			m.Logger.Warn(map[bool]string{false: "this host's lease has ended, so its sandboxes are cut off", true: "this host has its lease again"}[leased], "error", err)
			wasLeased = leased
		}
		if time.Since(inTouchSince) > m.Lease {
			m.giveUpLapsed()
		}
	}
}

func (m *Member) renew() error {
	asked := time.Since(m.began)
	ctx, cancel := context.WithTimeout(m.ctx, m.Lease/3)
	defer cancel()
	if err := m.Store.RenewLease(ctx, m.Lease, *m.report.Load()); err != nil {
		return err
	}
	// First, so that no guest goes on under a rule that has been changed.
	if err := m.readNotices(ctx); err != nil {
		return err
	}
	m.leaseEnd.Store(int64(asked + m.Lease))
	return m.Look(ctx)
}

// giveUpLapsed works beside the renewals, which a host with many records would hold up.
func (m *Member) giveUpLapsed() {
	for _, host := range m.Hosts() {
		if !host.Lapsed || host.Lost || !m.losing.TryLock() {
			continue
		}
		m.work.Go(func() {
			defer m.losing.Unlock()
			if err := m.Store.MarkHostLost(m.ctx, host.Name); err == nil {
				m.Logger.Warn("a host's lease has ended, and what it had is freed", "host", host.Name)
			} else if !errors.Is(err, store.ErrConflict) {
				m.Logger.Error("could not give up a host", "host", host.Name, "error", err)
			}
		})
	}
}

// Look reads the hosts anew.
func (m *Member) Look(ctx context.Context) error {
	hosts, err := m.Store.Hosts(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.hosts
	m.hosts = make(map[string]*peer, len(hosts))
	for _, host := range hosts {
		p := &peer{Host: host}
		if old := before[host.Name]; old != nil && old.ctx.Err() == nil {
			p.ctx, p.cancel = old.ctx, old.cancel
		} else {
			p.ctx, p.cancel = context.WithCancel(m.ctx)
		}
		if m.hosts[host.Name] = p; host.Lost {
			p.cancel()
		}
	}
	return nil
}

// Hosts returns all as they were last read, in no order.
func (m *Member) Hosts() (hosts []core.Host) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.hosts {
		hosts = append(hosts, p.Host)
	}
	return hosts
}

func (m *Member) known(name string) (p peer, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hosts[name] == nil {
		return p, false
	}
	return *m.hosts[name], true
}

// find looks again for a host that seems to be lost, since it may just have joined. One whose lease has only lapsed may be about to renew it.
func (m *Member) find(ctx context.Context, name string) (peer, error) {
	p, found := m.known(name)
	if !found || p.Lost {
		if err := m.Look(ctx); err != nil {
			return p, err
		}
		p, found = m.known(name)
	}
	if !found || p.Lost {
		return p, unreachable(name)
	}
	return p, nil
}

// Gone reports whether a host has been given up, or is none of the fleet's.
func (m *Member) Gone(ctx context.Context, name string) bool {
	p, err := m.find(ctx, name)
	return err != nil && (p.Lost || p.Name == "")
}

// Draining reports whether all is to be moved off this host. It is false of nil.
func (m *Member) Draining() bool {
	if m == nil {
		return false
	}
	p, _ := m.known(m.Name)
	return p.Draining
}

// Elsewhere reports whether a host that a record names is another than this. It is false of nil.
func (m *Member) Elsewhere(name string) bool { return m != nil && name != "" && name != m.Name }

func unreachable(name string) error {
	return core.Errorf(core.CodeNotReady, "host %.80s has this, and does not answer; try again, since the others take over once its lease has ended", name)
}
