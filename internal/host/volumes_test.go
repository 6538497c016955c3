package host_test

import (
	"context"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/volumes"
	"cubby/internal/machine/fake"
)

// onVolume is a file on the volume that withVolume attaches.
const onVolume = "/data/note"

func createVolume(r *rig, name string) {
	r.T.Helper()
	r.Check(r.Host.Volumes.Create(r.T.Context(), tenant, name, core.MinVolumeMB, ""))
}

func withVolume(name string) host.Spec {
	return host.Spec{Volumes: []core.Attachment{{Name: name, MountPath: "/data"}}}
}

func TestAVolumeOutlivesItsSandboxAndHasOneWriter(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		ctx, reader := t.Context(), withVolume("data")
		reader.Volumes[0].ReadOnly = true
		createVolume(r, "data")
		writer := r.Create(withVolume("data"))
		r.WriteFile(writer, onVolume, "kept")
		r.Check(hibernate(r, writer))
		r.ExpectCode(tryCreate(ctx, r, withVolume("data")), core.CodeConflict)
		r.ExpectCode(tryCreate(ctx, r, reader), core.CodeConflict)
		r.ExpectCode(r.Host.Volumes.Delete(ctx, tenant, "data"), core.CodeConflict)
		r.ExpectCode(r.Host.Volumes.Reset(ctx, tenant, "data"), core.CodeConflict)

		r.Check(remove(r, writer))
		for _, id := range []string{r.Create(reader), r.Create(reader)} {
			r.ExpectFile(id, onVolume, "kept")
			r.Check(remove(r, id))
		}
		r.Check(r.Host.Volumes.Delete(ctx, tenant, "data"))
		expectEqual(r, "volumes' folders", len(r.Folders("volumes")), 0)
	})
}

func TestAVolumeIsNeverRewoundUnderOldMemory(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		createVolume(r, "data")
		spec := withVolume("data")
		spec.Lifecycle.Persistent = true
		id := r.Create(spec)
		r.WriteFile(id, onVolume, "older")
		r.Check(hibernate(r, id))
		r.WriteFile(id, onVolume, "newer")
		expectEqual(r, "cold after a wake", r.Record(id).Cold, false)
		crash(r, id)
		expectEqual(r, "cold after a recovery", r.Record(id).Cold, true)
		r.ExpectFile(id, onVolume, "newer")
		r.Check(reset(r, id, host.ResetTarget{}))
		r.ExpectFile(id, onVolume, "newer")
	})
}

func TestAForkGetsACloneThatEndsWithIt(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		createVolume(r, "data")
		parent := r.Create(withVolume("data"))
		r.WriteFile(parent, onVolume, "shared")
		child := fork(r, parent)
		expectEqual(r, "cold", r.Record(child).Cold, false)
		r.ExpectFile(child, onVolume, "shared")
		r.WriteFile(child, onVolume, "the child's")
		r.ExpectFile(parent, onVolume, "shared")
		r.Check(remove(r, child))
		expectEqual(r, "volumes' folders", len(r.Folders("volumes")), 1)
	})
}

func TestAVolumeIsClonedAndGrownUnderItsWriter(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		createVolume(r, "data")
		writer := r.Create(withVolume("data"))
		r.WriteFile(writer, onVolume, "at the clone")
		r.Check(r.Host.Volumes.Clone(ctx, tenant, "data", "copy", ""))
		expectEqual(r, "pauses", r.Driver.Count(fake.Pause), 1)
		r.ExpectStatus(writer, core.Running)
		r.WriteFile(writer, onVolume, "later")
		r.ExpectFile(r.Create(withVolume("copy")), onVolume, "at the clone")

		r.Check(r.Host.Volumes.Update(ctx, tenant, "data", volumes.Change{SizeMB: 32}))
		r.ExpectCode(r.Host.Volumes.Update(ctx, tenant, "data", volumes.Change{SizeMB: 16}), core.CodeInvalid)
		grown, err := r.Host.Volumes.Get(ctx, tenant, "data")
		r.Check(err)
		expectEqual(r, "the size", grown.SizeMB, 32)
		r.ExpectFile(writer, onVolume, "later")
	})
}

func TestADeleteHasTheGuestFlushItsVolumeUnlessItIsPaused(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		createVolume(r, "data")
		freezes := fake.Call(wire.OpFreeze)
		r.Check(remove(r, r.Create(withVolume("data"))))
		expectEqual(r, "freezes", r.Driver.Count(freezes), 1)

		paused := r.Create(withVolume("data"))
		r.Check(pause(r, paused))
		r.Check(remove(r, paused))
		expectEqual(r, "resumes", r.Driver.Count(fake.Resume), 0)
	})
}

func TestAHibernatedBrowserIsRestoredToFlushItsProfilesVolume(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		createVolume(r, "profile")
		id := r.Create(host.Spec{
			Volumes: []core.Attachment{{Name: "profile", MountPath: wire.BrowserProfile}},
			Network: &core.Network{Allow: []string{"shop.example"}},
		})
		r.Check(hibernate(r, id))
		r.Check(reset(r, id, host.ResetTarget{}))
		expectEqual(r, "restores after the reset", r.Driver.Count(fake.Restore), 3)
		r.Check(hibernate(r, id))
		r.Check(remove(r, id))
		expectEqual(r, "restores after the delete", r.Driver.Count(fake.Restore), 4)
		expectNothingLeft(r)
	})
}

func TestAnExportUsesASandboxAndACloneOfItsOwnEvenOverQuota(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		createVolume(r, "data")
		setQuota(r, core.Quota{MaxStorageMB: core.MinVolumeMB})
		r.ExpectCode(r.Host.Volumes.Clone(t.Context(), tenant, "data", "copy", ""), core.CodeQuotaExceeded)
		r.Driver.Handle(fake.Handlers{Command: func(context.Context, *fake.Machine, wire.Start) fake.Outcome {
			return fake.Outcome{Stdout: "an archive", Stderr: "a warning"}
		}})
		var archive strings.Builder
		r.Check(r.Host.ExportVolume(t.Context(), tenant, "data", &archive))
		expectEqual(r, "the archive", archive.String(), "an archive")
		expectNothingLeft(r)
		expectEqual(r, "volumes' folders", len(r.Folders("volumes")), 1)
	})
}
