package profile

import (
	"context"
	"runtime"
	"sync"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/sys/syncx"
)

// loginSandbox is a login sandbox, with a connection to its browser.
type loginSandbox struct {
	*supervisor.Session
	browser Browser
	// boundBySecrets is set if the sandbox may reach only the hosts of its login's secrets.
	boundBySecrets bool
}

// loginSlots bounds the number of login sandboxes, which no quota counts. One tenant may hold half of the slots.
type loginSlots struct {
	size     int
	ofHost   syncx.Semaphore
	ofTenant sync.Map // of syncx.Semaphore, by tenant
}

func newLoginSlots() *loginSlots {
	size := max(8, 2*runtime.NumCPU())
	return &loginSlots{size: size, ofHost: syncx.NewSemaphore(size)}
}

func (s *loginSlots) acquire(ctx context.Context, tenant string) (release func(), err error) {
	ofTenant, _ := s.ofTenant.LoadOrStore(tenant, syncx.NewSemaphore(s.size/2))
	releaseTenant, err := ofTenant.(syncx.Semaphore).Acquire(ctx)
	if err != nil {
		return nil, err
	}
	releaseHost, err := s.ofHost.Acquire(ctx)
	if err != nil {
		releaseTenant()
		return nil, err
	}
	return func() {
		releaseHost()
		releaseTenant()
	}, nil
}

// withLoginSandbox waits for a slot, and calls work with a new login sandbox of the job's profile.
func (j *job) withLoginSandbox(spec host.LoginSpec, work func(*loginSandbox) error) error {
	release, err := j.slots.acquire(j.ctx, j.profile.Tenant)
	if err != nil {
		return err
	}
	defer release()
	return j.withExtraSandbox(spec, work)
}

// withExtraSandbox is withLoginSandbox for a job that has a slot already. Waiting for a second slot could deadlock.
func (j *job) withExtraSandbox(spec host.LoginSpec, work func(*loginSandbox) error) error {
	spec.Profile = j.profile
	return j.sandboxes.WithLoginSandbox(j.ctx, spec, func(session *supervisor.Session) error {
		return j.withBrowser(session, work)
	})
}

// withBrowser connects to a login sandbox's browser for the duration of work.
func (s *services) withBrowser(session *supervisor.Session, work func(*loginSandbox) error) error {
	b, err := s.connect(session.Context, session.Agent)
	if err != nil {
		return err
	}
	defer b.Close()
	return work(&loginSandbox{Session: session, browser: b})
}

// withGeneration calls work with a login sandbox that has a generation's latest cookies and storage.
func (j *job) withGeneration(login core.Login, work func(*loginSandbox) error) error {
	spec := host.LoginSpec{JarID: login.JarID}
	if j.profile.KeepMachine {
		spec.SnapshotID = login.SnapshotID
	}
	return j.withLoginSandbox(spec, func(box *loginSandbox) error {
		status, err := box.Agent.TakeLogout(box.Context)
		if err != nil {
			return err
		}
		if status.Tag != tagOf(login) {
			rules := wire.LoginRules{Follow: j.profile.Exclusive}
			if err := j.install(box.Context, box.Agent, login, rules); err != nil {
				return err
			}
		}
		return work(box)
	})
}

// setNetwork replaces a login sandbox's own policy.
func (j *job) setNetwork(box *loginSandbox, network core.Network) error {
	_, err := j.policies.SetNetwork(box.Context, j.profile.Tenant, box.ID, network)
	return err
}
