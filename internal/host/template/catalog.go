// Package template builds, bakes and stores the templates that sandboxes are restored from.
//
// An image is a kernel with a root file system. To bake a template is to boot its image, warm it up and take a
// snapshot, which is called a generation. Images and generations are immutable folders. A folder stays while a record
// names it or work in progress pins it, and collection removes the rest.
//
// Catalog is the entry point: it looks templates up, leases them and decides what to build. It has three parts:
//
//   - folderStore has the folders on disk, their pins, their collection and their copies in the bucket.
//   - jobTable runs one job at a time for each template, and remembers recent jobs.
//   - builder makes images and generations, in guests that it boots.
//
// The jobTable's lock is never taken while the folderStore's is held.
package template

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/network/egress"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
)

// Fleet is what a catalog needs of the other hosts.
type Fleet interface {
	// Lock waits for the lock of a name, which one host of the fleet holds at a time.
	Lock(ctx context.Context, name string) (unlock func(), err error)
	// Elsewhere reports whether a host that a record names is another than this one.
	Elsewhere(host string) bool
}

// Config is what a catalog works with.
type Config struct {
	DataDir  string
	Cache    image.Cache
	Store    *store.Store
	Launcher instance.Launcher
	Ledger   *capacity.Ledger
	Egress   *egress.Manager
	Logger   *slog.Logger
	// Agent is the guest agent's executable.
	Agent []byte
	// Roots are extra certificates for guests to trust, each one PEM block.
	Roots []string
	// Authority is the gateway's root certificate. Only baked guests trust it, since a set-up has no secrets.
	Authority string
	// BrowserSize is the size of the browser template.
	BrowserSize core.Size
	Fleet       Fleet
	// Bucket is nil for a host with no bucket.
	Bucket *chunkstore.Store
}

// sharesRecords reports whether other hosts use the same database. Each host then records its own bake of a template.
func (c *Config) sharesRecords() bool { return c.Store.HostName() != "" }

// Catalog holds a host's templates. It is safe for concurrent use.
type Catalog struct {
	Config
	folders *folderStore
	jobs    *jobTable
	builder *builder
	// stop cancels all jobs and fetches.
	stop context.CancelCauseFunc
}

// key names a template. A built-in template has no tenant.
type key struct{ tenant, name string }

func keyFor(tenant, name string) key {
	if IsBuiltIn(name) {
		return key{"", name}
	}
	return key{tenant, name}
}

func (k key) isBuiltIn() bool { return k.tenant == "" }

// Open returns the catalog of a data folder, after removing what a crash has left there.
func Open(ctx context.Context, config Config) (*Catalog, error) {
	lifetime, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	c := &Catalog{Config: config, stop: stop}
	c.folders = newFolderStore(lifetime, &c.Config)
	c.jobs = newJobTable(lifetime, c.folders, c.Logger)
	c.builder = newBuilder(&c.Config, c.folders)
	if err := c.folders.recover(ctx); err != nil {
		stop(err)
		return nil, fmt.Errorf("open the templates: %w", err)
	}
	return c, nil
}

// Close stops all builds, and waits for them to clean up.
func (c *Catalog) Close() {
	c.stop(core.Errorf(core.CodeNotReady, "the server is stopping"))
	c.jobs.wait()
}

// lookUp returns a template's record, with the generation that this host uses. A built-in template always has one.
func (c *Catalog) lookUp(ctx context.Context, k key) (core.Template, error) {
	record, err := c.Store.Templates.Get(ctx, k.tenant, k.name)
	isMissing := errors.Is(err, store.ErrNotFound)
	switch {
	case err != nil && !isMissing:
		return core.Template{}, err
	case k.isBuiltIn():
		record = c.builtIn(k.name, record)
	case isMissing:
		return core.Template{}, notFound(k.name)
	}
	return c.withOwnBake(ctx, record)
}

// Status is whether a template can be restored at once.
type Status string

// The statuses of a template.
const (
	Ready    Status = "ready"
	Building Status = "building"
	NotBuilt Status = "not_built"
)

// Entry is a template as listed.
type Entry struct {
	core.Template
	Status    Status
	SizeBytes int64
	BakedAt   time.Time
}

// Get describes a template that the tenant can use.
func (c *Catalog) Get(ctx context.Context, tenant, name string) (Entry, error) {
	k := keyFor(tenant, name)
	// A job stores its template before it ends. So with the job read first, one of the two reads finds the template.
	job := c.jobs.activeFor(k)
	record, err := c.lookUp(ctx, k)
	if job != nil && core.CodeOf(err) == core.CodeTemplateNotFound {
		return Entry{Template: job.plan, Status: Building}, nil
	}
	if err != nil {
		return Entry{}, err
	}
	_, err = c.current(ctx, record)
	switch {
	case err == nil:
		return c.describeReady(record), nil
	case job != nil:
		return Entry{Template: record, Status: Building}, nil
	case c.isBakedElsewhere(ctx, record):
		// Creates go to the host that has it.
		return Entry{Template: record, Status: Ready}, nil
	default:
		return Entry{Template: record, Status: NotBuilt}, nil
	}
}

// describeReady measures a template's folders. It ignores errors, since they may just have been replaced.
func (c *Catalog) describeReady(record core.Template) Entry {
	entry := Entry{Template: record, Status: Ready}
	generationDir := c.folders.generationDir(record.GenerationID)
	if info, err := os.Stat(generationDir); err == nil {
		entry.BakedAt = info.ModTime().UTC()
	}
	for _, dir := range []string{c.folders.imageDir(record.ImageID), generationDir} {
		used, _ := disk.Used(dir)
		entry.SizeBytes += used
	}
	return entry
}

// List describes the built-in templates and the tenant's own.
func (c *Catalog) List(ctx context.Context, tenant string) ([]Entry, error) {
	names, err := c.ownNames(ctx, tenant, c.jobs.activeNames(tenant))
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, name := range append([]string{core.BrowserTemplate, core.BaseTemplate}, names...) {
		entry, err := c.Get(ctx, tenant, name)
		if core.CodeOf(err) == core.CodeTemplateNotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// ownNames returns the sorted names of a tenant's stored templates and of those that are being built.
func (c *Catalog) ownNames(ctx context.Context, tenant string, building []string) ([]string, error) {
	records, err := c.Store.Templates.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(building)
	for _, record := range records {
		names = append(names, record.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Delete removes a template, and stops its build. Its sandboxes run on.
// A built-in template is built afresh, from current packages, when it is next needed.
func (c *Catalog) Delete(ctx context.Context, tenant, name string) error {
	k := keyFor(tenant, name)
	cause := core.Errorf(core.CodeBuildFailed, "the template was deleted")
	err := c.jobs.cancelThen(k, cause, func(hadJob bool) error {
		err := c.Store.Templates.Delete(ctx, k.tenant, k.name)
		if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if hadJob || k.isBuiltIn() {
			return nil
		}
		return notFound(name)
	})
	if err != nil {
		return err
	}
	var forgetErr error
	if k.isBuiltIn() {
		forgetErr = c.Cache.Forget(ctx, recipes[name])
	}
	collectErr := c.Collect(ctx)
	return errors.Join(forgetErr, collectErr)
}

func notFound(name string) error {
	return core.Errorf(core.CodeTemplateNotFound,
		"there is no template %.80q; use browser or base, or see your own with: cubby template list", name)
}

// Collect removes the generations and images that nothing refers to.
func (c *Catalog) Collect(ctx context.Context) error { return c.folders.collect(ctx) }

// Upload puts this host's images and generations in the bucket, if it lacks them.
func (c *Catalog) Upload(ctx context.Context) error { return c.folders.uploadAll(ctx) }

// IsDurable reports whether the bucket has a generation and its image.
func (c *Catalog) IsDurable(ctx context.Context, generationID string) (bool, error) {
	return c.folders.isDurable(ctx, generationID)
}

// Jobs returns the tenant's recent builds and those of built-in templates, oldest first.
func (c *Catalog) Jobs(tenant string) []*Job { return c.jobs.visibleTo(tenant) }

// Job returns one of Jobs.
func (c *Catalog) Job(tenant, id string) (*Job, error) {
	for _, job := range c.Jobs(tenant) {
		if job.id == id {
			return job, nil
		}
	}
	return nil, core.Errorf(core.CodeNotFound,
		"there is no build %.80q; only recent ones are kept, until the server restarts", id)
}

// Busy reports whether any build is in progress.
func (c *Catalog) Busy() bool { return c.jobs.busy() }
