package instance

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/fault"
)

// resumeLimit is short, since a machine can be restored in place of a pooled one.
const resumeLimit = 10 * time.Second

// Halt freezes the guest's processes, and pauses its machine. Proceed must follow, even if it fails.
func (i *Instance) Halt(ctx context.Context, freeze wire.Freeze) error {
	if err := i.Agent.Freeze(ctx, freeze); err != nil {
		return err
	}
	fault.At(fault.Frozen)
	i.Agent.SetPaused(true)
	return i.Machine.Pause(ctx)
}

// Proceed lets a halted or adopted guest run on, with its clock put right.
func (i *Instance) Proceed(ctx context.Context) error {
	if err := i.Machine.Resume(ctx); err != nil {
		return err
	}
	i.Agent.SetPaused(false)
	_, err := i.Agent.Refresh(ctx, agentclient.Renewal{Token: i.Agent.Token(), ResetConnections: i.adopted, OnStale: i.Gateway.ResetUnknown})
	if err == nil {
		i.adopted = false
	}
	return err
}

// HandOut lets a halted guest whose traffic is held run on, as another's. Its policy must be in force.
func (i *Instance) HandOut(ctx context.Context, renewal agentclient.Renewal) error {
	ctx, stop := i.WhileRunning(ctx)
	defer stop()
	resuming, cancel := context.WithTimeout(ctx, resumeLimit)
	defer cancel()
	if err := i.Machine.Resume(resuming); err != nil {
		return err
	}
	i.Agent.SetPaused(false)
	// First, since its hooks may need the network.
	i.Gateway.LetOut()
	renewed, err := i.Agent.Refresh(ctx, renewal)
	if err == nil {
		i.Agent = renewed
	}
	return err
}

// Capture adds a halted guest to a snapshot, all but its volumes.
func (i *Instance) Capture(ctx context.Context, into *snapshot.Writer) error {
	fault.At(fault.Paused)
	if err := i.Machine.Capture(ctx, into); err != nil {
		return err
	}
	names := filepath.Join(i.dir, gateway.NamesFile)
	if _, err := os.Stat(names); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return into.SaveFile(ctx, gateway.NamesFile, names)
}

// unpackGateway gives a machine's folder what the gateway knew at the capture.
func (from Snapshot) unpackGateway(ctx context.Context, network *gateway.Network, dir string) error {
	err := network.WriteContacts(dir, from.Contacts)
	if from.Changes == nil || err != nil {
		return err
	}
	if _, saved := from.Changes.Size(gateway.NamesFile); !saved {
		return nil
	}
	if err := from.Changes.LoadFile(ctx, gateway.NamesFile, filepath.Join(dir, gateway.NamesFile)); err != nil {
		return err
	}
	network.SealStateFiles(dir)
	return nil
}
