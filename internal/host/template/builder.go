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
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/machine/image/oci"
	"cubby/internal/sys/syncx"
)

// concurrentBuilds is how many builds run at once on a host. Each tenant runs one at a time.
const concurrentBuilds = 2

// builder makes images and generations. It writes their folders, and leaves their records to its caller.
type builder struct {
	config      *Config
	folders     *folderStore
	agentDigest string
	slots       syncx.Semaphore
	// tenantSlots maps a tenant's name to a syncx.Semaphore with one slot.
	tenantSlots sync.Map
}

func newBuilder(config *Config, folders *folderStore) *builder {
	return &builder{
		config: config, folders: folders, agentDigest: digest(config.Agent), slots: syncx.NewSemaphore(concurrentBuilds),
	}
}

// acquireSlot waits for the tenant's earlier builds, and then for one of the host's slots.
func (b *builder) acquireSlot(ctx context.Context, tenant string) (release func(), err error) {
	tenantSlot, _ := b.tenantSlots.LoadOrStore(tenant, syncx.NewSemaphore(1))
	releaseTenant, err := tenantSlot.(syncx.Semaphore).Acquire(ctx)
	if err != nil {
		return nil, err
	}
	releaseHost, err := b.slots.Acquire(ctx)
	if err != nil {
		releaseTenant()
		return nil, err
	}
	return func() {
		releaseHost()
		releaseTenant()
	}, nil
}

// newFolderID names a new image or generation, and pins it for the rest of the job.
func (b *builder) newFolderID(job *Job, kind string) string {
	id := core.NewID(kind)
	job.unpinAtEnd(b.folders.pin(id))
	return id
}

// buildImage returns the id of the image that a spec describes. If the spec changes no file, that is the base's id.
func (b *builder) buildImage(ctx context.Context, job *Job, spec Spec, base image.Image) (id string, err error) {
	root := base
	if spec.fromImage() {
		root, err = b.convertImage(ctx, job, spec, root)
		if err != nil {
			return "", err
		}
	}
	if spec.hasSetUp() {
		root, err = b.setUp(ctx, job, spec, root)
		if err != nil {
			return "", err
		}
	}
	return filepath.Base(root.Dir), nil
}

// importImage gives the data folder its own copy of a built-in image, since the cache may be deleted.
func (b *builder) importImage(ctx context.Context, job *Job, name string) (id string, err error) {
	cached, err := b.config.Cache.Get(ctx, recipes[name], job.log)
	if err != nil {
		return "", err
	}
	id = b.newFolderID(job, "image")
	if _, err := cached.CopyTo(b.folders.imageDir(id)); err != nil {
		return "", fmt.Errorf("copy the image from the cache: %w", err)
	}
	return id, nil
}

// convertImage makes an image with the files of the spec's OCI image, and the kernel of base.
func (b *builder) convertImage(ctx context.Context, job *Job, spec Spec, base image.Image) (image.Image, error) {
	scratch := b.folders.workDir(job.id)
	var source *oci.Image
	var err error
	if spec.Image == "" {
		job.log("Reading the image tarball")
		source, err = oci.Open(spec.ImageTarball, scratch)
	} else {
		job.log("Pulling " + spec.Image)
		var transport *http.Transport
		transport, err = b.registryTransport(job.plan.Tenant)
		if err != nil {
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
	return b.newImage(job, base, source.Env, func(archive io.Writer) error {
		return source.WriteRoot(ctx, archive, image.MaxRootBytes)
	})
}

// registryTransport dials by the gateway's rules, or else a tenant could aim the server at its private network.
// It follows the tenant's policy too, since an image's name can carry data to its registry.
func (b *builder) registryTransport(tenant string) (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("load the host's root certificates: %w", err)
	}
	for _, root := range b.config.Roots {
		roots.AppendCertsFromPEM([]byte(root))
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := b.config.Egress.TenantMayReach(ctx, tenant, address); err != nil {
			return nil, err
		}
		return b.config.Launcher.Network.DialContext(ctx, network, address)
	}
	return &http.Transport{
		DialContext: dial, TLSClientConfig: &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: 2 * time.Minute,
	}, nil
}

// newImage makes an image with the kernel of base, and the files of the tar archive that writeRoot writes.
func (b *builder) newImage(
	job *Job, base image.Image, env map[string]string, writeRoot func(io.Writer) error,
) (image.Image, error) {
	dir := b.folders.imageDir(b.newFolderID(job, "image"))
	return base.WithRoot(dir, env, func(archive io.Writer) error {
		return writeRoot(b.config.Ledger.GuardWriter(archive))
	})
}
