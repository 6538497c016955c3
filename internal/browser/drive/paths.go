package drive

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// maxLinks is Linux's own limit.
const maxLinks = 40

// privateFolders hold the browser's cookies and keys, a profile's login, and processes' memory and environment.
var privateFolders = []string{path.Dir(wire.BrowserProfile), path.Dir(wire.LoginFile), "/proc", "/sys"}

// statFunc describes a file of the sandbox, without following a symbolic link.
type statFunc func(ctx context.Context, name string) (wire.File, error)

// uploadSize returns the size of a file that may be given to a page. The name is absolute.
// It follows links one step at a time, as the kernel does, and refuses a path that leads through a private folder.
func uploadSize(ctx context.Context, stat statFunc, name string) (int64, error) {
	if err := core.ValidateText("a path", name); err != nil {
		return 0, err
	}
	at, rest, links := "/", strings.Split(name, "/"), 0
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		if next == at {
			continue
		}
		if slices.Contains(privateFolders, next) {
			return 0, invalid("%.200q is in %s, which can hold the browser's logins, so no page is given it; "+
				"to upload such a file, copy it to /workspace first", name, next)
		}
		file, err := stat(ctx, next)
		switch {
		case err != nil:
			return 0, err
		case file.Mode.IsRegular() && len(rest) == 0:
			return file.Size, nil
		case file.Mode.IsDir():
			at = next
		case file.Mode.Type() == fs.ModeSymlink && links < maxLinks:
			links++
			target := string(file.Target)
			if path.IsAbs(target) {
				at = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		default:
			rest = nil
		}
	}
	return 0, invalid("%.200q is not a plain file", name)
}
