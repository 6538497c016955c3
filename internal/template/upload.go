package template

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"cubby/internal/image"
	"cubby/internal/sandbox"
)

// Upload holds a build's files while they arrive.
type Upload struct {
	catalog *Catalog
	id      string
	// taken is set when a job has become the owner.
	taken bool
}

// NewUpload begins a build's upload, which the caller must close.
func (c *Catalog) NewUpload() (*Upload, error) {
	id := sandbox.NewID("build")
	return &Upload{catalog: c, id: id}, os.Mkdir(c.workDir(id), 0o700)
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
		err = sandbox.Errorf(sandbox.CodeTooLarge, "the %s part is over %d GiB", name, image.MaxRootBytes>>30)
	}
	return path, errors.Join(err, file.Close())
}

// Close removes the files, unless a build has taken them.
func (u *Upload) Close() error {
	if u.taken {
		return nil
	}
	return u.catalog.removeWork(u.id)
}
