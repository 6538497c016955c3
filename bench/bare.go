package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/drivers"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
)

// bareVMM runs the server's browser template with no server: no API, no record, no
// admission, and no renewal of the copy. Only the driver and the link are Cubby's.
type bareVMM struct {
	launcher instance.Launcher
	dir      string
	guest    machine.Guest
	snapshot instance.Snapshot
	config   wire.Config
}

func openBareVMM(ctx context.Context, server *testbed) (*bareVMM, error) {
	records, err := store.Open(ctx, filepath.Join(server.DataDir(), "cubby.db"))
	if err != nil {
		return nil, fmt.Errorf("open the server's database: %w", err)
	}
	defer records.Close()
	record, err := records.Templates.Get(ctx, "", core.BrowserTemplate)
	if err != nil {
		return nil, fmt.Errorf("read the browser template: %w", err)
	}
	generation, err := records.Templates.Generation(ctx, record.GenerationID)
	if err != nil {
		return nil, fmt.Errorf("read the template's generation: %w", err)
	}
	root, err := image.Open(filepath.Join(server.DataDir(), "images", generation.ImageID))
	if err != nil {
		return nil, fmt.Errorf("open the template's image: %w", err)
	}
	agent, err := os.ReadFile(filepath.Join(server.Programs, "cubby-agent"))
	if err != nil {
		return nil, err
	}
	initramfs := filepath.Join(server.Home, "initramfs")
	if err := root.WriteInitramfs(initramfs, agent); err != nil {
		return nil, fmt.Errorf("write the initramfs: %w", err)
	}
	launcher, err := newOfflineLauncher(ctx, generation.Driver, root.Kernel())
	if err != nil {
		return nil, err
	}
	baked := filepath.Join(server.DataDir(), "generations", generation.ID)
	return &bareVMM{
		launcher: launcher,
		dir:      filepath.Join(server.Home, "bare"),
		guest:    machine.Guest{Kernel: root.Kernel(), Initramfs: initramfs, Root: root.Root(), Size: generation.Size},
		snapshot: instance.Snapshot{Source: machine.Source{Root: root.Root(), Baked: baked}, Token: generation.AgentToken},
		config:   wire.Config{Env: root.Env, Browser: template.BrowserCommand(record.Browser)},
	}, nil
}

// newOfflineLauncher returns a launcher whose driver has been probed, and whose guests have no resolver.
func newOfflineLauncher(ctx context.Context, driverName, kernel string) (instance.Launcher, error) {
	cache, err := fixture.Cache()
	if err != nil {
		return instance.Launcher{}, err
	}
	driver, err := drivers.New(ctx, drivers.Options{Name: driverName, CacheDir: cache.Dir})
	if err != nil {
		return instance.Launcher{}, fmt.Errorf("open the driver: %w", err)
	}
	if _, err := driver.Probe(ctx, kernel); err != nil {
		return instance.Launcher{}, fmt.Errorf("probe the driver: %w", err)
	}
	network, err := gateway.NewNetwork(gateway.Config{DNS: []netip.AddrPort{noResolver}})
	if err != nil {
		return instance.Launcher{}, fmt.Errorf("make the network: %w", err)
	}
	return instance.Launcher{Driver: driver, Network: network}, nil
}

// runInGuest runs a command through a guest's agent, and returns the standard output. The command must exit with 0.
func runInGuest(ctx context.Context, guest *agentclient.Client, cmd string, stdin []byte) (string, error) {
	result, err := guest.Run(ctx, agentclient.NewCommandID(), wire.Start{Cmd: cmd, Timeout: 5 * time.Minute}, stdin)
	if err != nil {
		return "", fmt.Errorf("run %s: %w", cmd, err)
	}
	if result.Code != 0 {
		return "", fmt.Errorf("%s ended with exit code %d: %s", cmd, result.Code, result.Stderr)
	}
	return string(result.Stdout), nil
}

// timeColdBoot leaves out the warm-up that a bake adds, which would make the snapshot look better than it is.
func (b *bareVMM) timeColdBoot(ctx context.Context, into *samples) (err error) {
	start := time.Now()
	booted, err := b.launcher.Boot(ctx, b.dir, b.guest, gateway.Policy{})
	if err != nil {
		return fmt.Errorf("boot a bare machine: %w", err)
	}
	defer func() { err = errors.Join(err, booted.Destroy()) }()
	if err := booted.Agent.Configure(ctx, b.config); err != nil {
		return fmt.Errorf("configure a bare machine: %w", err)
	}
	if _, err := runInGuest(ctx, booted.Agent, firstCommand, nil); err != nil {
		return err
	}
	into.addSince(start)
	return nil
}

// timeRestore measures the floor: the least time that any create could take.
func (b *bareVMM) timeRestore(ctx context.Context, into *samples) (err error) {
	start := time.Now()
	restored, err := b.launcher.Driver.Restore(ctx, b.dir, b.snapshot.Source)
	if err != nil {
		return fmt.Errorf("restore a bare machine: %w", err)
	}
	defer func() { err = errors.Join(err, restored.Destroy()) }()
	link, err := b.launcher.Network.Attach(restored.Link(), gateway.Policy{}, "")
	if err != nil {
		return fmt.Errorf("attach a bare machine to the network: %w", err)
	}
	defer func() { err = errors.Join(err, link.Close()) }()
	if _, err := runInGuest(ctx, agentclient.New(link.DialGuest, b.snapshot.Token), firstCommand, nil); err != nil {
		return err
	}
	into.addSince(start)
	return nil
}
