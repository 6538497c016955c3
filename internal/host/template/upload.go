package template

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"cubby/internal/core"
	"cubby/internal/machine/image"
)

// Upload holds a build's files while they arrive.
type Upload struct {
	catalog    *Catalog
	id, tenant string
	// taken is set when a job has become the owner.
	taken bool
}

// NewUpload begins a build's upload, which the caller must close.
// It counts as one of the tenant's builds from the start.
func (c *Catalog) NewUpload(tenant string) (*Upload, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	building := c.uploads[tenant]
	for k := range c.active {
		if k.tenant == tenant {
			building++
		}
	}
	if building >= maxTenantBuilds {
		return nil, core.Errorf(core.CodeQuotaExceeded, "%d of your templates are being built, which is the limit; wait for one", building)
	}
	id := core.NewID("build")
	if err := os.Mkdir(c.workDir(id), 0o700); err != nil {
		return nil, err
	}
	c.uploads[tenant]++
	return &Upload{catalog: c, id: id, tenant: tenant}, nil
}

// Save stores content under a name of the caller's own, and returns its path.
func (u *Upload) Save(name string, content io.Reader) (string, error) {
	path := filepath.Join(u.catalog.workDir(u.id), name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	size, err := io.Copy(u.catalog.Ledger.GuardWriter(file), io.LimitReader(content, image.MaxRootBytes+1))
	if size > image.MaxRootBytes {
		err = core.Errorf(core.CodeTooLarge, "the %s part is over %d GiB", name, image.MaxRootBytes>>30)
	}
	return path, errors.Join(err, file.Close())
}

// Close removes the files, unless a build has taken them.
func (u *Upload) Close() error {
	u.catalog.mu.Lock()
	u.catalog.uploads[u.tenant]--
	u.catalog.mu.Unlock()
	if u.taken {
		return nil
	}
	return u.catalog.removeWork(u.id)
}
