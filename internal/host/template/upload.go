package template

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine/image"
)

// Upload holds a build's files while they arrive. It is not safe for concurrent use.
type Upload struct {
	// id is the build's id, and so names its work folder.
	id      string
	folders *folderStore
	ledger  *capacity.Ledger
	// end stops counting the upload as one of its tenant's builds.
	end func()
	// ownedByJob is set once a job has started, which will remove the files.
	ownedByJob bool
}

// NewUpload begins a build's upload, which the caller must close.
// It counts as one of the tenant's builds from the start.
func (c *Catalog) NewUpload(tenant string) (*Upload, error) {
	end, err := c.jobs.beginUpload(tenant)
	if err != nil {
		return nil, err
	}
	id := core.NewID("build")
	if err := os.Mkdir(c.folders.workDir(id), 0o700); err != nil {
		end()
		return nil, fmt.Errorf("make the build's folder: %w", err)
	}
	return &Upload{id: id, folders: c.folders, ledger: c.Ledger, end: end}, nil
}

// Save stores content in a file, and returns its path. The name must be the server's choice, and not a client's.
func (u *Upload) Save(name string, content io.Reader) (string, error) {
	path := filepath.Join(u.folders.workDir(u.id), name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	size, err := io.Copy(u.ledger.GuardWriter(file), io.LimitReader(content, image.MaxRootBytes+1))
	if size > image.MaxRootBytes {
		err = core.Errorf(core.CodeTooLarge, "the %s part is over %d GiB", name, image.MaxRootBytes>>30)
	}
	return path, errors.Join(err, file.Close())
}

// Close removes the files, unless a build has taken them.
func (u *Upload) Close() error {
	u.end()
	if u.ownedByJob {
		return nil
	}
	return u.folders.removeWork(u.id)
}
