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

// resumeLimit bounds resuming a pooled machine. It is short, because the caller can restore a new machine instead.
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

// Proceed resumes a halted or adopted guest, and corrects its clock.
func (i *Instance) Proceed(ctx context.Context) error {
	if err := i.Machine.Resume(ctx); err != nil {
		return err
	}
	i.Agent.SetPaused(false)
	renewal := agentclient.Renewal{Token: i.Agent.Token(), ResetConnections: i.adopted, OnStale: i.Gateway.ResetUnknown}
	if _, err := i.Agent.Refresh(ctx, renewal); err != nil {
		return err
	}
	i.adopted = false
	return nil
}

// HandOut resumes a pooled guest, which is halted and has its traffic deferred, for a new owner. The owner's network
// policy must already be in force.
func (i *Instance) HandOut(ctx context.Context, renewal agentclient.Renewal) error {
	ctx, stop := i.WhileRunning(ctx)
	defer stop()
	resuming, cancel := context.WithTimeout(ctx, resumeLimit)
	defer cancel()
	if err := i.Machine.Resume(resuming); err != nil {
		return err
	}
	i.Agent.SetPaused(false)
	// Traffic is released before the refresh, because the guest's hooks may need the network.
	i.Gateway.LetOut()
	renewed, err := i.Agent.Refresh(ctx, renewal)
	if err != nil {
		return err
	}
	i.Agent = renewed
	return nil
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

// restoreGatewayFiles writes the gateway's state at the time of the capture into dir, a machine's folder.
func (from Snapshot) restoreGatewayFiles(ctx context.Context, network *gateway.Network, dir string) error {
	if err := network.WriteContacts(dir, from.Contacts); err != nil {
		return err
	}
	if from.Changes == nil {
		return nil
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
