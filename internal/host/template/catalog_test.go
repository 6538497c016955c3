package template

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
	"cubby/internal/storage/store"
)

// idleDriver is a driver that has no machines.
type idleDriver struct{ machine.Driver }

func (idleDriver) Remove(string) error { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openCatalog(t *testing.T, dataDir string) *Catalog {
	records, err := store.Open(t.Context(), filepath.Join(dataDir, "db"))
	check(t, err)
	t.Cleanup(func() { check(t, records.Close()) })
	c, err := Open(t.Context(), Config{
		DataDir: dataDir, Store: records, Fleet: standalone.Fleet{},
		Launcher: instance.Launcher{Driver: idleDriver{}}, Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

// startEndlessBuild starts a job that makes an image, and then waits to be cancelled. It returns the image's folder.
func startEndlessBuild(t *testing.T, c *Catalog, tenant, name string) (*Job, string) {
	made := make(chan string)
	job, err := c.jobs.joinOrStart(key{tenant, name}, func(ctx context.Context, job *Job) error {
		dir := c.folders.imageDir(c.builder.newFolderID(job, "image"))
		err := os.Mkdir(dir, 0o700)
		made <- dir
		<-ctx.Done()
		return errors.Join(err, ctx.Err())
	})
	check(t, err)
	return job, <-made
}

func TestOpenRemovesWhatACrashHasLeft(t *testing.T) {
	dataDir := t.TempDir()
	leftovers := []string{"images/image-a", "generations/generation-a", "builds/build-a"}
	for _, dir := range leftovers {
		check(t, os.MkdirAll(filepath.Join(dataDir, dir), 0o700))
	}
	openCatalog(t, dataDir)
	for _, dir := range leftovers {
		if isOnDisk(filepath.Join(dataDir, dir)) {
			t.Errorf("%s is still there", dir)
		}
	}
}

func TestAGenerationStaysWhileItIsNamedOrPinned(t *testing.T) {
	c, ctx := openCatalog(t, t.TempDir()), t.Context()
	record := core.Template{Tenant: "a", Name: "app", ImageID: "image-a", GenerationID: "generation-a"}
	check(t, c.Store.Templates.Put(ctx, record, &core.Generation{ID: record.GenerationID, ImageID: record.ImageID}))
	dirs := []string{c.folders.imageDir(record.ImageID), c.folders.generationDir(record.GenerationID)}
	for _, dir := range dirs {
		check(t, os.Mkdir(dir, 0o700))
	}
	expect := func(when string, want bool) {
		t.Helper()
		check(t, c.Collect(ctx))
		for _, dir := range dirs {
			if got := isOnDisk(dir); got != want {
				t.Errorf("%s, %s exists: %v", when, filepath.Base(dir), got)
			}
		}
	}
	expect("while the template exists", true)
	unpin := c.folders.pin(record.GenerationID)
	check(t, c.Delete(ctx, "a", "app"))
	expect("while the generation is pinned", true)
	unpin()
	expect("at the end", false)
}

func TestDeleteCancelsAFirstBuildAndRemovesItsFolders(t *testing.T) {
	c, ctx := openCatalog(t, t.TempDir()), t.Context()
	job, imageDir := startEndlessBuild(t, c, "a", "app")
	check(t, c.Collect(ctx))
	entries, err := c.List(ctx, "a")
	check(t, err)
	if last := entries[len(entries)-1]; last.Name != "app" || last.Status != Building || !isOnDisk(imageDir) {
		t.Errorf("during the build, the template is %+v, and its image exists: %v", last, isOnDisk(imageDir))
	}
	if _, err := c.Job("b", job.id); core.CodeOf(err) != core.CodeNotFound {
		t.Errorf("another tenant asks for the job, and gets %v", err)
	}

	check(t, c.Delete(ctx, "a", "app"))
	if got := job.State(); got.Status != core.BuildFailed || got.Error != "the template was deleted" {
		t.Errorf("the job ended as %+v", got)
	}
	if isOnDisk(imageDir) || isOnDisk(c.folders.workDir(job.id)) || c.Busy() {
		t.Error("the job has left something behind")
	}
	if err := c.Delete(ctx, "a", "app"); core.CodeOf(err) != core.CodeTemplateNotFound {
		t.Errorf("a second delete gives %v", err)
	}
}

func TestCloseEndsJobsAndRefusesNewOnes(t *testing.T) {
	c := openCatalog(t, t.TempDir())
	job, imageDir := startEndlessBuild(t, c, "a", "app")
	c.Close()
	if core.CodeOf(job.failure) != core.CodeNotReady || isOnDisk(imageDir) {
		t.Errorf("the job ended with %v, and its image exists: %v", job.failure, isOnDisk(imageDir))
	}
	if _, err := c.Prepare(t.Context(), "a", core.BaseTemplate); core.CodeOf(err) != core.CodeNotReady {
		t.Errorf("a later bake gives %v", err)
	}
}

func TestUploadsAndJobsShareATenantsLimit(t *testing.T) {
	c := openCatalog(t, t.TempDir())
	startEndlessBuild(t, c, "a", "app")
	var last *Upload
	for range maxTenantBuilds - 1 {
		var err error
		last, err = c.NewUpload("a")
		check(t, err)
	}
	if _, err := c.NewUpload("a"); core.CodeOf(err) != core.CodeQuotaExceeded {
		t.Errorf("one upload too many gives %v", err)
	}
	_, err := c.NewUpload("b")
	check(t, err)
	check(t, last.Close())
	_, err = c.NewUpload("a")
	check(t, err)
}

func TestATenantsJobsPushOutOnlyItsOwnEndedJobs(t *testing.T) {
	c := openCatalog(t, t.TempDir())
	active, _ := startEndlessBuild(t, c, "a", "app")
	other := c.jobs.addFinished("b", "app")
	for range 2 * maxRecentJobs {
		c.jobs.addFinished("a", core.BaseTemplate)
	}
	if jobs := c.Jobs("a"); len(jobs) != maxRecentJobs+1 || jobs[0] != active {
		t.Errorf("the tenant has %d jobs, and the oldest is %+v", len(jobs), jobs[0].State())
	}
	if !slices.Equal(c.Jobs("b"), []*Job{other}) {
		t.Error("the other tenant's jobs have changed")
	}
}
