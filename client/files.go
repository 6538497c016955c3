package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"sync/atomic"
)

// OpenFile streams a file out of a sandbox; the caller closes it. A transfer
// that stops early fails with [ErrStreamCut], never io.EOF.
//
// Here and in the other file calls, a relative path is under /workspace.
func (c *Client) OpenFile(ctx context.Context, sandboxID, path string) (io.ReadCloser, error) {
	return c.openStream(ctx, inSandbox(http.MethodGet, sandboxID, "fs").with("path", path))
}

// download is a response body that reports a broken connection as ErrStreamCut.
type download struct {
	io.ReadCloser
	ctx context.Context
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case d.ctx.Err() != nil:
		return n, d.ctx.Err()
	}
	// Not wrapped: io.ReadFull's callers take io.ErrUnexpectedEOF for a short file.
	return n, fmt.Errorf("%w: %s", ErrStreamCut, err.Error())
}

// WriteFile streams content into a file, creating its parent folders. The file is replaced
// atomically. A zero mode takes the server's default. After a failure, one last Read of
// content may still be under way.
func (c *Client) WriteFile(
	ctx context.Context, sandboxID, path string, content io.Reader, mode fs.FileMode,
) (WrittenFile, error) {
	r := inSandbox(http.MethodPut, sandboxID, "fs").with("path", path)
	if mode != 0 {
		r = r.with("mode", fmt.Sprintf("%04o", mode.Perm()))
	}
	var sent atomic.Int64
	sent.Store(-1)
	written, err := upload[WrittenFile](ctx, c, r, "application/octet-stream", func(w io.Writer) error {
		n, err := io.Copy(w, content)
		if err != nil {
			return err
		}
		sent.Store(n)
		return nil
	})
	if err != nil {
		return WrittenFile{}, err
	}
	if written.Bytes != sent.Load() {
		return WrittenFile{}, fmt.Errorf("the server stored %d bytes of %s, which is not what was sent", written.Bytes, path)
	}
	return written, nil
}

// StatFile describes a file or folder.
func (c *Client) StatFile(ctx context.Context, sandboxID, path string) (FileInfo, error) {
	return call[FileInfo](ctx, c, inSandbox(http.MethodGet, sandboxID, "fs", "stat").with("path", path), nil)
}

// ListDir returns a folder's entries.
func (c *Client) ListDir(ctx context.Context, sandboxID, path string) (Directory, error) {
	return call[Directory](ctx, c, inSandbox(http.MethodGet, sandboxID, "fs", "dir").with("path", path), nil)
}

// MakeDir creates a folder.
func (c *Client) MakeDir(ctx context.Context, sandboxID, path string) error {
	return c.send(ctx, inSandbox(http.MethodPost, sandboxID, "fs", "dir").with("path", path))
}

// DeleteFile removes a file or an empty folder.
func (c *Client) DeleteFile(ctx context.Context, sandboxID, path string) error {
	return c.deletePath(ctx, sandboxID, path, false)
}

// DeleteTree removes a path and everything under it.
func (c *Client) DeleteTree(ctx context.Context, sandboxID, path string) error {
	return c.deletePath(ctx, sandboxID, path, true)
}

func (c *Client) deletePath(ctx context.Context, sandboxID, path string, recursive bool) error {
	if path == "" {
		return errors.New("the path to delete is empty") // rather than let it mean /workspace
	}
	r := inSandbox(http.MethodDelete, sandboxID, "fs").with("path", path).withFlag("recursive", recursive)
	return c.send(ctx, r)
}
