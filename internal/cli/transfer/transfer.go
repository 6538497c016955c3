// Package transfer copies files and folders between this machine and a sandbox.
//
// The guest is hostile. Its names, kinds, depths, counts and sizes are checked
// here, and all that it sends is written through an os.Root.
package transfer

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"cubby/client"
)

// Copier copies files to and from one sandbox, and counts the downloads. It is not safe for concurrent use.
type Copier struct {
	Client    *client.Client
	SandboxID string
	// MaxBytes bounds the total that is downloaded.
	MaxBytes int64
	// Warn is called with each path that is left out, and the reason.
	Warn func(path, why string)
	// ForBrowser makes uploaded files readable for all, since the browser is not root.
	ForBrowser bool

	// Copied lists the downloaded files, and Bytes is their total size.
	Copied []string
	Bytes  int64

	failures int
}

// skip leaves out something that is not copied by design, such as a link.
func (c *Copier) skip(path, why string) { c.Warn(path, why) }

// fail records a path that could not be copied, although the user would expect to get it.
func (c *Copier) fail(path, why string) {
	c.failures++
	c.Warn(path, why)
}

// finish ends an operation. It returns err, or else an error that counts the paths that failed.
func (c *Copier) finish(err error) error {
	failures := c.failures
	c.failures = 0
	if err == nil && failures > 0 {
		return fmt.Errorf("%d of the paths could not be copied", failures)
	}
	return err
}

// IsLink reports whether info describes a symbolic link.
func IsLink(info client.FileInfo) bool {
	return info.Target != "" || strings.HasPrefix(strings.ToLower(info.Mode), "l")
}

func isFolder(info client.FileInfo) bool { return info.IsDir && !IsLink(info) }

func isRegular(info client.FileInfo) bool {
	return !info.IsDir && !IsLink(info) && strings.HasPrefix(info.Mode, "-")
}

// affectsOnlyOnePath reports whether the other paths can still be copied, unlike after a lost sandbox or server.
func affectsOnlyOnePath(err error) bool {
	switch client.ErrorCode(err) {
	case client.CodeFileNotFound, client.CodeInvalidRequest, client.CodeTooLarge, client.CodeConflict:
		return true
	}
	return errors.Is(err, errOverLimit) || errors.Is(err, errLocalPath)
}

func closeReader(r io.Closer) {
	_ = r.Close() // it was only read, so nothing can be lost
}
