// Package template builds, bakes and keeps the templates that sandboxes restore.
//
// Images and generations are immutable folders. One lives while a record names
// it or work in progress pins it, and collection removes the rest.
package template

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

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
	Warden   *egress.Warden
	Logger   *slog.Logger
	// Agent is the guest agent's executable.
	Agent []byte
	// Roots are extra certificates for guests to trust, each one PEM block.
	Roots []string
	// Authority is the gateway's own. Only baked guests trust it: a set-up has no secrets.
	Authority string
	// BrowserSize is the size of the browser template.
	BrowserSize core.Size
	Fleet       Fleet
	// Vault is nil for a host with no bucket.
	Vault *chunkstore.Vault
}

// Catalog holds a host's templates. It is safe for concurrent use.
type Catalog struct {
	Config
	agentDigest string
	stop        context.CancelCauseFunc
	ctx         context.Context
	workers     sync.WaitGroup
	buildSlots  chan struct{}
	fetches     singleflight.Group

	mu     sync.Mutex
	pins   map[string]int
	active map[key]*Job
	jobs   []*Job
	// unused has the time since which no record has needed a generation.
	unused map[string]time.Time
	// uploads and turns are by tenant. A turn lets one of its builds run at a time.
	uploads map[string]int
	turns   map[string]chan struct{}
}

// key names a template. A built-in one has no tenant.
type key struct{ tenant, name string }

func keyFor(tenant, name string) key {
	if IsBuiltIn(name) {
		return key{"", name}
	}
	return key{tenant, name}
}

// Open returns the catalog of a data folder, with what a crash left there removed.
func Open(ctx context.Context, config Config) (*Catalog, error) {
	c := &Catalog{
		Config: config, agentDigest: digest(config.Agent),
		buildSlots: make(chan struct{}, concurrentBuilds), pins: map[string]int{}, active: map[key]*Job{},
		uploads: map[string]int{}, turns: map[string]chan struct{}{},
	}
	c.ctx, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	for _, dir := range []string{c.imageDir(""), c.generationDir(""), c.workDir("")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	leftovers, err := os.ReadDir(c.workDir(""))
	for _, entry := range leftovers {
		err = errors.Join(err, c.removeWork(entry.Name()))
	}
	return c, errors.Join(err, c.Collect(ctx))
}

// Close stops all builds, and waits for them to clean up.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.stop(core.Errorf(core.CodeNotReady, "the server is stopping"))
	c.mu.Unlock()
	c.workers.Wait()
}

func (c *Catalog) imageDir(id string) string      { return filepath.Join(c.DataDir, "images", id) }
func (c *Catalog) generationDir(id string) string { return filepath.Join(c.DataDir, "generations", id) }
func (c *Catalog) workDir(id string) string       { return filepath.Join(c.DataDir, "builds", id) }
func (c *Catalog) machineDir(id string) string    { return filepath.Join(c.workDir(id), "machine") }

func (c *Catalog) removeWork(id string) error {
	if err := c.Launcher.Driver.Remove(c.machineDir(id)); err != nil {
		return err
	}
	return os.RemoveAll(c.workDir(id))
}

// lookUp returns a template's record. A built-in template always has one.
func (c *Catalog) lookUp(ctx context.Context, k key) (core.Template, error) {
	record, err := c.Store.Template(ctx, k.tenant, k.name)
	if k.tenant == "" && (err == nil || errors.Is(err, store.ErrNotFound)) {
		return c.ownBake(ctx, c.builtIn(k.name, record))
	}
	if errors.Is(err, store.ErrNotFound) {
		return record, core.Errorf(core.CodeTemplateNotFound,
			"there is no template %.80q; use browser or base, or see your own with: cubby template list", k.name)
	} else if err != nil {
		return record, err
	}
	return c.ownBake(ctx, record)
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
	c.mu.Lock()
	job := c.active[k]
	record, err := c.lookUp(ctx, k)
	c.mu.Unlock()
	if job != nil && core.CodeOf(err) == core.CodeTemplateNotFound {
		return Entry{Template: job.plan, Status: Building}, nil
	}
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Template: record, Status: NotBuilt}
	if _, err := c.current(ctx, record); err == nil {
		entry.Status = Ready
		if info, err := os.Stat(c.generationDir(record.GenerationID)); err == nil {
			entry.BakedAt = info.ModTime().UTC()
		}
		for _, dir := range []string{c.imageDir(record.ImageID), c.generationDir(record.GenerationID)} {
			used, _ := disk.Used(dir) // it may just have been replaced
			entry.SizeBytes += used
		}
	} else if job != nil {
		entry.Status = Building
	} else if c.bakedElsewhere(ctx, record) {
		entry.Status = Ready // on another host, to which its creates go
	}
	return entry, nil
}

// List describes the built-in templates and the tenant's own.
func (c *Catalog) List(ctx context.Context, tenant string) ([]Entry, error) {
	c.mu.Lock()
	names, err := c.ownNames(ctx, tenant)
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, name := range append([]string{core.BrowserTemplate, core.BaseTemplate}, names...) {
		entry, err := c.Get(ctx, tenant, name)
		if err == nil {
			entries = append(entries, entry)
		} else if core.CodeOf(err) != core.CodeTemplateNotFound {
			return nil, err
		}
	}
	return entries, nil
}

// ownNames includes the templates that are being built for the first time.
func (c *Catalog) ownNames(ctx context.Context, tenant string) ([]string, error) {
	records, err := c.Store.Templates(ctx, tenant)
	var names []string
	for _, record := range records {
		names = append(names, record.Name)
	}
	for k := range c.active {
		if k.tenant == tenant {
			names = append(names, k.name)
		}
	}
	slices.SortFunc(names, strings.Compare)
	return slices.Compact(names), err
}

// Delete removes a template, and stops its build. Its sandboxes run on. A
// built-in template is built afresh, from current packages, when it is next needed.
func (c *Catalog) Delete(ctx context.Context, tenant, name string) error {
	k := keyFor(tenant, name)
	existed := k.tenant == ""
	c.mu.Lock()
	for job := c.active[k]; job != nil; job = c.active[k] {
		c.mu.Unlock()
		job.cancel(core.Errorf(core.CodeBuildFailed, "the template was deleted"))
		<-job.done
		existed = true
		c.mu.Lock()
	}
	_, missing := c.lookUp(ctx, k)
	err := c.Store.DeleteTemplate(ctx, k.tenant, k.name)
	c.mu.Unlock()
	if errors.Is(err, store.ErrNotFound) {
		if !existed {
			return missing
		}
		err = nil
	}
	if err == nil && k.tenant == "" {
		err = c.Cache.Forget(ctx, recipes[name])
	}
	return errors.Join(err, c.Collect(ctx))
}
