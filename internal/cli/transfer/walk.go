package transfer

import (
	"context"
	"fmt"
	"path"
	"strings"

	"cubby/client"
	"cubby/internal/cli/printable"
)

const (
	maxDepth   = 40
	maxEntries = 100_000
	maxName    = 255
)

// walker visits everything under one folder of a guest, parents first. It follows no link.
type walker struct {
	copier *Copier
	top    string
	// prune, if set, selects paths to skip without a warning.
	prune func(relative string) bool
	// quiet suppresses failures, for a walk that copies nothing.
	quiet bool
	visit func(relative string, info client.FileInfo) error

	entries int
}

func (w *walker) walk(ctx context.Context, dir string) error {
	listing, err := w.copier.Client.ListDir(ctx, w.copier.SandboxID, path.Join(w.top, dir))
	if err != nil {
		if dir == "" || !affectsOnlyOnePath(err) {
			return err
		}
		w.fail(dir, err.Error())
		return nil
	}
	w.entries += len(listing.Entries)
	if w.entries > maxEntries {
		return fmt.Errorf("%s holds more than %d files; pack them into an archive", w.top, maxEntries)
	}
	for _, info := range listing.Entries {
		if err := w.enter(ctx, dir, info); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) enter(ctx context.Context, dir string, info client.FileInfo) error {
	if !safeName(info.Name) {
		w.fail(dir, fmt.Sprintf("it holds the unsafe name %.80q", info.Name))
		return nil
	}
	relative := path.Join(dir, info.Name)
	if w.prune != nil && w.prune(relative) {
		return nil
	}
	if isFolder(info) && strings.Count(relative, "/") >= maxDepth {
		w.fail(relative, "it is nested too deeply")
		return nil
	}
	if err := w.visit(relative, info); err != nil {
		if !affectsOnlyOnePath(err) {
			return err
		}
		w.fail(relative, err.Error())
		return nil
	}
	if isFolder(info) {
		return w.walk(ctx, relative)
	}
	return nil
}

func (w *walker) fail(relative, why string) {
	if !w.quiet {
		w.copier.fail(path.Join(w.top, relative), why)
	}
}

func safeName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxName &&
		!strings.Contains(name, "/") && !strings.ContainsFunc(name, printable.IsControl)
}
