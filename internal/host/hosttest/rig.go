// Package hosttest runs a real host.Host, with a real SQLite store and real snapshot files, on fake machines.
//
// A rig is meant for testing/synctest, where time.Sleep moves the clock at once. The host's loops ask the store
// something every ten seconds, so a fake minute still costs some processor time.
package hosttest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/fake"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/writes"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Tenant is the tenant that every rig has.
const Tenant = "test"

// T is what a rig needs of a *testing.T or a *rapid.T.
type T interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Options say how a rig's server differs from one with no limits, no pool and no profiles.
type Options struct {
	Limits capacity.Limits
	// Configure, unless nil, changes the host's configuration at each start.
	Configure func(*host.Config)
	// Logins, unless nil, is called at each start, between host.New and Host.Start.
	// The rig calls stop before it closes the host.
	Logins func(r *Rig) (logins host.Logins, stop func())
}

// Rig is a server's host and what that works with. Its helper methods fail the test on an error.
type Rig struct {
	T       T
	Options Options
	DataDir string
	Key     seal.Key
	Driver  *fake.Driver
	Logger  *slog.Logger

	// Each start replaces these.
	Host      *host.Host
	Store     *store.Store
	Templates *template.Catalog
	Ledger    *capacity.Ledger
	Egress    *egress.Manager

	log logBuffer
	// stop is nil while the server is stopped.
	stop func()

	mu   sync.Mutex
	free machine.Usage
}

// Run calls test in a synctest bubble, with a new rig.
func Run(t *testing.T, options Options, test func(t *testing.T, r *Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, New(t, options)) })
}

// New starts a server in a temporary folder, and bakes its browser template. The server stops when the test ends.
// The test fails if a supervisor has made an illegal change of phase. A test that fails shows the server's log.
func New(t T, options Options) *Rig {
	t.Helper()
	r := &Rig{T: t, Options: options, Driver: fake.NewDriver(), free: machine.Usage{Memory: 1 << 40, Disk: 1 << 40}}
	r.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	var err error
	r.Key, err = testKey()
	r.Check(err)
	r.DataDir, err = os.MkdirTemp("", "cubby-hosttest-")
	r.Check(err)
	t.Cleanup(r.cleanUp)
	r.Check(fillDataDir(r.DataDir))
	r.Start()
	_, err = r.Host.TemplateGeneration(t.Context(), Tenant, core.BrowserTemplate)
	r.Check(err)
	return r
}

func (r *Rig) cleanUp() {
	if r.stop != nil {
		r.Kill()
	}
	r.Driver.PowerOff()
	if r.Logged("illegal change of phase") {
		r.T.Errorf("a supervisor made an illegal change of phase")
	}
	if r.T.Failed() {
		r.T.Logf("the server's log:\n%s", r.log.String())
	}
	if err := os.RemoveAll(r.DataDir); err != nil {
		r.T.Errorf("remove the data folder: %v", err)
	}
}

// Start starts a server on the rig's data folder, after Stop or Kill.
func (r *Rig) Start() {
	r.T.Helper()
	ctx := r.T.Context()
	var err error
	r.Store, err = store.Open(ctx, filepath.Join(r.DataDir, databaseName))
	r.Check(err)
	r.Store.UseKey(r.Key)
	network, err := gateway.NewNetwork(gateway.Config{Key: r.Key, Logger: r.Logger})
	r.Check(err)
	instances := instance.Launcher{Driver: r.Driver, Network: network, Attach: fake.Attach}
	r.Egress = &egress.Manager{
		Store: r.Store, Key: r.Key, Logger: r.Logger, Fleet: standalone.Fleet{}, Writes: writes.New(r.Store, r.Logger),
	}
	r.Ledger = capacity.NewLedger(r.Options.Limits, r.gauge)
	r.Templates, err = template.Open(ctx, template.Config{
		DataDir: r.DataDir, Cache: image.Cache{Dir: filepath.Join(r.DataDir, cacheName)}, Store: r.Store,
		Launcher: instances, Ledger: r.Ledger, Egress: r.Egress, Logger: r.Logger, Fleet: standalone.Fleet{},
		BrowserSize: core.Size{CPU: 1, MemoryMB: 1024, DiskMB: 4096},
	})
	r.Check(err)
	config := host.Config{
		DataDir: r.DataDir, Key: r.Key, Store: r.Store, Templates: r.Templates, Instances: instances, Ledger: r.Ledger,
		Egress: r.Egress, Logger: r.Logger, Observer: noObserver{}, Fleet: standalone.Fleet{}, Peers: host.NoPeers{},
	}
	if r.Options.Configure != nil {
		r.Options.Configure(&config)
	}
	r.Host = host.New(config)

	var logins host.Logins = &Logins{}
	stopLogins := func() {}
	if r.Options.Logins != nil {
		logins, stopLogins = r.Options.Logins(r)
	}
	guarding, stopGuarding := context.WithCancel(context.Background())
	var guard sync.WaitGroup
	guard.Go(func() { r.Ledger.Run(guarding) })
	r.stop = func() {
		r.stop = nil
		stopGuarding()
		guard.Wait()
		stopLogins()
		r.Host.Close()
		r.Templates.Close()
	}
	r.Check(r.Host.Start(ctx, logins))
}

// Stop stops the server in good order: it saves its sandboxes, and leaves their machines paused.
func (r *Rig) Stop() {
	r.T.Helper()
	r.stop()
	r.Check(r.Store.Close())
}

// Kill stops the server as SIGKILL would: no record and no machine changes any more.
func (r *Rig) Kill() {
	r.T.Helper()
	undo := r.Driver.Fail(fake.AnyStep, errors.New("the server has been killed"))
	defer undo()
	err := r.Store.Close()
	r.stop()
	r.Check(err)
}

// Restart is Stop and then Start.
func (r *Rig) Restart() {
	r.T.Helper()
	r.Stop()
	r.Start()
}

// SetFree sets the memory and the disk that the host has left. A zero field stays as it is.
func (r *Rig) SetFree(free machine.Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free = machine.Usage{Memory: cmp.Or(free.Memory, r.free.Memory), Disk: cmp.Or(free.Disk, r.free.Disk)}
}

func (r *Rig) gauge() (machine.Usage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.free, nil
}

// Logged reports whether any of the rig's servers has logged the text.
func (r *Rig) Logged(text string) bool { return strings.Contains(r.log.String(), text) }

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
