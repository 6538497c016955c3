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

// bare runs the server's browser template with no server: no API, no record, no
// admission, and no renewal of the copy. Only the driver and the link are Cubby's.
type bare struct {
	launcher instance.Launcher
	dir      string
	guest    machine.Guest
	snapshot instance.Snapshot
	config   wire.Config
}

func openBare(ctx context.Context, server *rig) (*bare, error) {
	records, err := store.Open(ctx, filepath.Join(server.DataDir(), "cubby.db"))
	if err != nil {
		return nil, err
	}
	defer records.Close()
	record, templateErr := records.Template(ctx, "", core.BrowserTemplate)
	generation, generationErr := records.Generation(ctx, record.GenerationID)
	root, imageErr := image.Open(filepath.Join(server.DataDir(), "images", generation.ImageID))
	program, agentErr := os.ReadFile(filepath.Join(server.Programs, "cubby-agent"))
	cache, cacheErr := fixture.Cache()
	driver, driverErr := drivers.New(ctx, drivers.Options{Name: generation.Driver, CacheDir: cache.Dir})
	network, networkErr := gateway.NewNetwork(gateway.Config{DNS: []netip.AddrPort{nowhere}})
	if err := errors.Join(templateErr, generationErr, imageErr, agentErr, cacheErr, driverErr, networkErr); err != nil {
		return nil, err
	}
	b := &bare{
		launcher: instance.Launcher{Driver: driver, Network: network},
		dir:      filepath.Join(server.Home, "bare"),
		guest:    machine.Guest{Kernel: root.Kernel(), Initramfs: filepath.Join(server.Home, "initramfs"), Root: root.Root(), Size: generation.Size},
		snapshot: instance.Snapshot{
			Source: machine.Source{Root: root.Root(), Baked: filepath.Join(server.DataDir(), "generations", generation.ID)}, Token: generation.AgentToken,
		},
		config: wire.Config{Env: root.Env, Browser: template.BrowserCommand(record.Browser)},
	}
	_, err = driver.Probe(ctx, root.Kernel())
	return b, errors.Join(err, root.WriteInitramfs(b.guest.Initramfs, program))
}

func runFirstCommand(ctx context.Context, guest *agentclient.Client) error {
	result, err := guest.Run(ctx, agentclient.NewCommandID(), wire.Start{Cmd: firstCommand, Timeout: time.Minute}, nil)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("the first command ended with exit code %d", result.Code)
	}
	return err
}

// coldBoot leaves out the warm-up that a bake adds, which would flatter the snapshot.
func (b *bare) coldBoot(ctx context.Context, into *samples) error {
	start := time.Now()
	booted, err := b.launcher.Boot(ctx, b.dir, b.guest, gateway.Policy{})
	if err != nil {
		return err
	}
	err = errors.Join(booted.Agent.Configure(ctx, b.config), runFirstCommand(ctx, booted.Agent))
	into.addSince(start)
	return errors.Join(err, booted.Destroy())
}

func (b *bare) restore(ctx context.Context, into *samples) error {
	start := time.Now()
	restored, err := b.launcher.Driver.Restore(ctx, b.dir, b.snapshot.Source)
	if err != nil {
		return err
	}
	link, err := b.launcher.Network.Attach(restored.Link(), gateway.Policy{}, "")
	if err == nil {
		err = runFirstCommand(ctx, agentclient.New(link.DialGuest, b.snapshot.Token))
		into.addSince(start)
		err = errors.Join(err, link.Close())
	}
	return errors.Join(err, restored.Destroy())
}
