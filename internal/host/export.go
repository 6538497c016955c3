package host

import (
	"context"
	"io"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/host/template"
	"cubby/internal/machine/agentclient"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/tail"
)

const (
	exportPath    = "/mnt/export"
	exportCommand = "tar --create --numeric-owner --sparse --blocking-factor 128 ."
)

// ExportVolume writes a volume's files as a tar archive. A sandbox of its own makes the archive from a clone,
// because the host never reads a file system that a guest has written.
func (h *Host) ExportVolume(ctx context.Context, tenant, name string, sink io.Writer) error {
	original, err := h.Volumes.Get(ctx, tenant, name)
	if err != nil {
		return err
	}
	exporter, err := h.createExporter(ctx, original.Volume)
	if err != nil {
		return err
	}
	return h.useOnce(ctx, exporter, "its export has ended", func(session *supervisor.Session) error {
		return streamArchive(session, name, sink)
	})
}

// createExporter starts a sandbox with no network that has a clone of the volume.
func (h *Host) createExporter(ctx context.Context, original core.Volume) (core.Sandbox, error) {
	spec := Spec{
		Tenant:    original.Tenant,
		Template:  h.exportTemplate(ctx, original.Tenant),
		Lifecycle: core.Lifecycle{TTL: time.Minute, MaxLifetime: 24 * time.Hour},
		Network:   &core.Network{Allow: []string{}},
		Metadata:  map[string]string{"exporting_volume": original.Name},
	}
	b, release, err := h.planFromTemplate(ctx, spec)
	if err != nil {
		return core.Sandbox{}, err
	}
	defer release()
	clone := newClone(original.Name, original.SizeMB, b.Record.ID, 0)
	clone.Fill = func(ctx context.Context, into volume.Volume) error {
		return h.Volumes.CloneInto(ctx, original.Tenant, original.Name, into)
	}
	b.Clones = []supervisor.Clone{clone}
	b.Record.Volumes = []core.Attachment{{VolumeID: clone.ID, Name: clone.Name, MountPath: exportPath}}
	b.beyondQuota = true // an export is how a tenant that is out of room makes some
	return h.createPlanned(ctx, spec, b)
}

// exportTemplate prefers a template that need not be built first, and then the smaller, which fits more quotas.
func (h *Host) exportTemplate(ctx context.Context, tenant string) string {
	for _, name := range []string{core.BaseTemplate, core.BrowserTemplate} {
		entry, err := h.config.Templates.Get(ctx, tenant, name)
		if err == nil && entry.Status == template.Ready {
			return name
		}
	}
	return core.BaseTemplate
}

func streamArchive(session *supervisor.Session, name string, sink io.Writer) error {
	start := wire.Start{Cmd: exportCommand, Cwd: exportPath}
	output, err := session.Agent.Stream(session.Context, agentclient.NewCommandID(), start, nil)
	if err != nil {
		return err
	}
	defer output.Close()
	var stderr tail.Buffer
	exit, err := output.Wait(func(chunk agentclient.Chunk) error {
		to := sink
		if chunk.Stderr {
			to = &stderr
		}
		_, err := to.Write(chunk.Data)
		return err
	})
	if err != nil {
		return err
	}
	if exit.Code != 0 || exit.Truncated {
		return core.Errorf(core.CodeGuestFailed, "volume %s could not be read: %s", name, stderr.Last(3))
	}
	return nil
}
