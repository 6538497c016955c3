package template

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/machine/image/oci"
	"cubby/internal/network/egress"
)

const (
	concurrentBuilds = 2
	// maxTenantBuilds counts those that are queued too.
	maxTenantBuilds = 4
)

// Build starts to build one of a tenant's own templates. A template of the same
// name stays in use until the new one is whole.
func (c *Catalog) Build(ctx context.Context, tenant core.Tenant, spec Spec, upload *Upload) (*Job, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	plan, err := c.plan(ctx, tenant.Name, spec)
	if err != nil {
		return nil, err
	}
	if err := c.admitBuild(ctx, tenant, plan); err != nil {
		return nil, err
	}
	if c.turns[tenant.Name] == nil {
		c.turns[tenant.Name] = make(chan struct{}, 1)
	}
	turn := c.turns[tenant.Name]
	job, err := c.startJob(upload.id, plan, func(ctx context.Context, job *Job) error { return c.build(ctx, job, spec, turn) })
	upload.taken = err == nil
	return job, err
}

func (c *Catalog) admitBuild(ctx context.Context, tenant core.Tenant, t core.Template) error {
	name := t.Name
	if job := c.active[key{tenant.Name, name}]; job != nil {
		return core.Errorf(core.CodeConflict, "template %s is being built by %s; wait for that, or delete the template", name, job.State().ID)
	}
	if quota := tenant.Quota; (quota.MaxMemoryMB > 0 && t.Size.MemoryMB > quota.MaxMemoryMB) || (quota.MaxDiskMB > 0 && t.Size.DiskMB > quota.MaxDiskMB) {
		return core.Errorf(core.CodeQuotaExceeded, "one sandbox of this size would be over tenant %s's max_memory_mb or max_disk_mb; make the template smaller", tenant.Name)
	}
	names, err := c.ownNames(ctx, tenant.Name)
	if limit := tenant.Quota.MaxTemplates; limit > 0 && len(names) >= limit && !slices.Contains(names, name) {
		return core.Errorf(core.CodeQuotaExceeded, "tenant %s has its max_templates of %d; delete one, or ask an admin to raise the quota", tenant.Name, limit)
	}
	return err
}

func (c *Catalog) build(ctx context.Context, job *Job, spec Spec, turn chan struct{}) error {
	t := job.plan
	root, err := c.baseImage(ctx, job, keyFor(t.Tenant, spec.base()))
	if err != nil {
		return err
	}
	if err := c.admitEnv(ctx, root, spec.Env); err != nil {
		return err
	}
	for _, slots := range []chan struct{}{turn, c.buildSlots} {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	job.begin()
	if spec.fromImage() {
		if root, err = c.convertImage(ctx, job, spec, root); err != nil {
			return err
		}
	}
	if spec.hasSetUp() {
		if root, err = c.setUp(ctx, job, spec, root); err != nil {
			return err
		}
	}
	t.ImageID = filepath.Base(root.Dir)
	return c.bake(ctx, job, t, c.Store.PutTemplate)
}

// admitEnv refuses a variable that holds a credential, where nothing would keep the template's guests out of the server.
func (c *Catalog) admitEnv(ctx context.Context, root image.Image, env map[string]string) error {
	info, err := c.Launcher.Driver.Probe(ctx, root.Kernel())
	if err != nil {
		return err
	}
	return c.Warden.MayHold(egress.CredentialInEnv(env), info.Isolation)
}

// baseImage pins a template's image for the job's life. Only a built-in one may
// have to be waited for: own templates could wait for each other.
func (c *Catalog) baseImage(ctx context.Context, job *Job, k key) (image.Image, error) {
	if k.tenant == "" {
		lease, err := c.acquire(ctx, k, job.log)
		if err == nil {
			job.unpins = append(job.unpins, lease.Release)
		}
		return lease.Image, err
	}
	c.mu.Lock()
	base, err := c.lookUp(ctx, k)
	if err == nil {
		job.unpins = append(job.unpins, c.pin(base.ImageID))
	}
	if c.mu.Unlock(); err == nil {
		err = c.fetch(ctx, c.imageDir(base.ImageID))
	}
	if err != nil {
		return image.Image{}, err
	}
	return image.Open(c.imageDir(base.ImageID))
}

// convertImage makes an image of the spec's OCI image and kernel's kernel.
func (c *Catalog) convertImage(ctx context.Context, job *Job, spec Spec, kernel image.Image) (image.Image, error) {
	scratch := c.workDir(job.State().ID)
	var source *oci.Image
	var err error
	if spec.Image == "" {
		job.log("Reading the image tarball")
		source, err = oci.Open(spec.ImageTarball, scratch)
	} else {
		job.log("Pulling " + spec.Image)
		var transport *http.Transport
		if transport, err = c.registryTransport(job.plan.Tenant); err != nil {
			return image.Image{}, err
		}
		defer transport.CloseIdleConnections()
		source, err = oci.Pull(ctx, spec.Image, spec.RegistryAuth, transport)
	}
	if err != nil {
		return image.Image{}, err
	}
	defer source.Close()
	source.ScratchDir = scratch
	if err := core.ValidateEnv(source.Env); err != nil {
		return image.Image{}, fmt.Errorf("the image's %w", err)
	}
	return c.newImage(job, kernel, source.Env, func(archive io.Writer) error { return source.WriteRoot(ctx, archive, image.MaxRootBytes) })
}

// registryTransport dials by the gateway's rules, or a tenant could aim the server at its private network,
// and by the tenant's policy, since an image's name can carry data to its registry.
func (c *Catalog) registryTransport(tenant string) (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, root := range c.Roots {
		roots.AppendCertsFromPEM([]byte(root))
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := c.Warden.TenantMayReach(ctx, tenant, address); err != nil {
			return nil, err
		}
		return c.Launcher.Network.DialContext(ctx, network, address)
	}
	return &http.Transport{
		DialContext: dial, TLSClientConfig: &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: 2 * time.Minute,
	}, nil
}

func (c *Catalog) newImage(job *Job, kernel image.Image, env map[string]string, write func(io.Writer) error) (image.Image, error) {
	return kernel.WithRoot(c.imageDir(job.newFolderID("image")), env, func(archive io.Writer) error {
		return write(c.Ledger.GuardWriter(archive))
	})
}
