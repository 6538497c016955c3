// Package instance joins a machine, its gateway and its agent into one guest
// that is ready for commands.
package instance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/gateway"
)

const (
	bootLimit    = 3 * time.Minute
	bootInterval = 100 * time.Millisecond
)

// Launcher starts instances.
type Launcher struct {
	Driver  machine.Driver
	Network *gateway.Network
	// Attach, unless nil, makes a machine's gateway in place of Network. It is for machines that have no Ethernet link.
	Attach func(m machine.Machine, rules gateway.Rules) Gateway
}

// Gateway is what an instance and its owner need of a gateway.Gateway.
type Gateway interface {
	DialGuest(ctx context.Context, port uint16) (net.Conn, error)
	ResetUnknown(connections []wire.Connection)
	LetOut()
	Contacts() []string
	Log() []core.Egress
	Close() error
}

// Instance is a running guest.
type Instance struct {
	Machine machine.Machine
	Gateway Gateway
	Agent   *agentclient.Client
	dir     string
	// adopted is set until the connections that died with a former server have been reset.
	adopted bool
}

// Snapshot is a baked or captured guest.
type Snapshot struct {
	machine.Source
	// Contacts are the hosts that the guest and its ancestors have connected to.
	Contacts []string
	// Token is the credential that the guest's agent had when it was saved.
	Token string
}

// Booted is an instance that started from its kernel.
type Booted struct {
	*Instance
	machine machine.Booted
	root    string
}

// Boot starts a guest from its kernel, and returns once its agent answers.
func (l Launcher) Boot(ctx context.Context, dir string, guest machine.Guest, rules gateway.Rules) (*Booted, error) {
	m, err := l.Driver.Boot(ctx, dir, guest)
	if err != nil {
		return nil, err
	}
	handshake := func(ctx context.Context, i *Instance) (*agentclient.Client, error) {
		ctx, cancel := context.WithTimeout(ctx, bootLimit)
		defer cancel()
		if err := awaitAgent(ctx, i.Gateway); err != nil {
			return nil, fmt.Errorf("the guest did not boot within %v: %w; its console says: %q",
				bootLimit, err, m.Console())
		}
		return i.Agent.Refresh(ctx, agentclient.Renewal{Token: rand.Text()})
	}
	instance, err := l.attach(ctx, m, dir, rules, "", handshake)
	if err != nil {
		return nil, err
	}
	return &Booted{instance, m, guest.Root}, nil
}

// Bake ends the instance, and leaves a snapshot of it in dir.
func (b *Booted) Bake(ctx context.Context, dir string) (Snapshot, error) {
	if err := b.Agent.Settle(ctx); err != nil {
		return Snapshot{}, err
	}
	err := b.machine.Bake(ctx, dir)
	baked := Snapshot{Source: machine.Source{Root: b.root, Baked: dir}, Token: b.Agent.Token()}
	return baked, errors.Join(err, b.Destroy())
}

// Restore starts a copy of a snapshot, and gives it a new identity and the current time.
func (l Launcher) Restore(ctx context.Context, dir string,
	from Snapshot, rules gateway.Rules, renewal agentclient.Renewal,
) (*Instance, error) {
	m, err := l.Driver.Restore(ctx, dir, from.Source)
	if err != nil {
		return nil, err
	}
	if err := from.restoreGatewayFiles(ctx, l.Network, dir); err != nil {
		return nil, errors.Join(err, m.Destroy())
	}
	// A baked guest has no connections.
	renewal.ResetConnections = from.Changes != nil
	handshake := func(ctx context.Context, i *Instance) (*agentclient.Client, error) {
		renewal.OnStale = i.Gateway.ResetUnknown
		return i.Agent.Refresh(ctx, renewal)
	}
	return l.attach(ctx, m, dir, rules, from.Token, handshake)
}

// Reboot starts a guest from its kernel, on the disk of a snapshot whose memory cannot be restored.
func (l Launcher) Reboot(ctx context.Context, dir string, guest machine.Guest, config wire.Config,
	from Snapshot, rules gateway.Rules, renewal agentclient.Renewal,
) (*Instance, error) {
	guest.From = &from.Source
	booted, err := l.Boot(ctx, dir, guest, rules)
	if err != nil {
		return nil, err
	}
	i := booted.Instance
	ctx, stop := i.WhileRunning(ctx)
	defer stop()
	if err := l.configureRebooted(ctx, i, config, from, renewal); err != nil {
		return nil, i.failStart(ctx, err)
	}
	return i, nil
}

// configureRebooted gives a freshly booted guest its gateway state, volumes, browser and identity, in that order.
func (l Launcher) configureRebooted(ctx context.Context, i *Instance, config wire.Config,
	from Snapshot, renewal agentclient.Renewal,
) error {
	// The gateway reads its files at the first connection, and nothing that could connect has started yet.
	if err := from.restoreGatewayFiles(ctx, l.Network, i.dir); err != nil {
		return err
	}
	// Volumes are mounted before the browser starts, because its profile may be on a volume.
	mount := agentclient.Renewal{Token: i.Agent.Token(), MachineID: renewal.MachineID, Volumes: renewal.Volumes}
	if _, err := i.Agent.Refresh(ctx, mount); err != nil {
		return err
	}
	if err := i.Agent.Configure(ctx, config); err != nil {
		return err
	}
	renewed, err := i.Agent.Refresh(ctx, renewal)
	if err != nil {
		return err
	}
	i.Agent = renewed
	return nil
}

// Adopt reopens the link to a guest that another server started. The guest, which
// may be hung, stays paused until Proceed.
func (l Launcher) Adopt(ctx context.Context, dir string, rules gateway.Rules, token string) (*Instance, error) {
	m, err := l.Driver.Adopt(ctx, dir)
	if err != nil {
		return nil, err
	}
	return l.attach(ctx, m, dir, rules, token, func(_ context.Context, i *Instance) (*agentclient.Client, error) {
		i.adopted = true
		i.Agent.SetPaused(true)
		return i.Agent, nil
	})
}

// attach gives m a gateway, and calls handshake to get its agent's client. On failure, m is destroyed.
func (l Launcher) attach(ctx context.Context, m machine.Machine, dir string, rules gateway.Rules, token string,
	handshake func(context.Context, *Instance) (*agentclient.Client, error),
) (*Instance, error) {
	g, err := l.newGateway(m, rules, dir)
	if err != nil {
		return nil, errors.Join(err, m.Destroy())
	}
	i := &Instance{Machine: m, Gateway: g, dir: dir, Agent: agentclient.New(g.DialGuest, token)}
	i.Agent.CheckWrites = m.CheckWrites
	ctx, stop := i.WhileRunning(ctx)
	defer stop()
	i.Agent, err = handshake(ctx, i)
	if err != nil {
		return nil, i.failStart(ctx, err)
	}
	return i, nil
}

func (l Launcher) newGateway(m machine.Machine, rules gateway.Rules, dir string) (Gateway, error) {
	if l.Attach != nil {
		return l.Attach(m, rules), nil
	}
	return l.Network.Attach(m.Link(), rules, dir)
}

// failStart destroys an instance whose start failed with err. If ctx has ended, its cause is the better explanation.
func (i *Instance) failStart(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	return errors.Join(err, i.Destroy())
}

// WhileRunning returns a context that ends when the machine stops, with the reason as its cause.
func (i *Instance) WhileRunning(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() { cancel(i.Machine.Wait(ctx)) }()
	return ctx, func() { cancel(nil) }
}

// Release detaches from the guest, which runs on with no network until it is adopted.
func (i *Instance) Release() error { return i.Gateway.Close() }

// Destroy ends the guest and removes its files. It is idempotent.
func (i *Instance) Destroy() error { return errors.Join(i.Gateway.Close(), i.Machine.Destroy()) }

// awaitAgent waits until the agent listens. It dials often and briefly, because TCP's own retries are seconds apart.
func awaitAgent(ctx context.Context, g Gateway) error {
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, bootInterval)
		conn, err := g.DialGuest(attempt, wire.AgentPort)
		if err == nil {
			cancel()
			return conn.Close()
		}
		<-attempt.Done()
		cancel()
	}
	return context.Cause(ctx)
}
