package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/transfer"
)

var fileColumns = []column[client.FileInfo]{
	{"mode", func(f client.FileInfo) any { return f.Mode }},
	{"size", func(f client.FileInfo) any { return f.Size }},
	{"modified", func(f client.FileInfo) any { return time.Unix(f.MTime, 0) }},
	{"name", func(f client.FileInfo) any {
		if f.Target != "" {
			return f.Name + " -> " + f.Target
		}
		return f.Name
	}},
}

// sandboxAndPaths parses "ID PATH...", and also "ID:PATH" as cp has it.
func sandboxAndPaths(args []string) (sandboxID string, paths []string) {
	sandboxID, first, _ := strings.Cut(args[0], ":")
	if first != "" {
		paths = []string{first}
	}
	return sandboxID, append(paths, args[1:]...)
}

// statGuest describes a path in the guest. A link to a folder counts as a folder.
func statGuest(ctx context.Context, c *client.Client, sandboxID, path string) (client.FileInfo, error) {
	info, err := c.StatFile(ctx, sandboxID, path)
	if err == nil && transfer.IsLink(info) {
		_, notFolder := c.ListDir(ctx, sandboxID, path)
		info.IsDir = notFolder == nil
	}
	return info, err
}

func newLsCommand(app *app) *cobra.Command {
	return listCommand(app, "ls ID [PATH]", "List a folder in a sandbox, by default /workspace", takes(1, 2), fileColumns,
		func(ctx context.Context, c *client.Client, args []string) ([]client.FileInfo, error) {
			sandboxID, paths := sandboxAndPaths(args)
			path := cmp.Or(append(paths, transfer.Workspace)...)
			info, err := statGuest(ctx, c, sandboxID, path)
			if err != nil || !info.IsDir {
				return []client.FileInfo{info}, err
			}
			folder, err := c.ListDir(ctx, sandboxID, path)
			return folder.Entries, err
		})
}

func newRmCommand(app *app) *cobra.Command {
	var recursive bool
	cmd := app.command("rm ID PATH...", "Remove files from a sandbox", takes(1, unbounded),
		func(ctx context.Context, c *client.Client, args []string) error {
			sandboxID, paths := sandboxAndPaths(args)
			if len(paths) == 0 {
				return errors.New("name a path to remove; `cubby sandbox delete` destroys a whole sandbox")
			}
			remove := c.DeleteFile
			if recursive {
				remove = c.DeleteTree
			}
			return forEach(ctx, app.Streams, paths, func(path string) error { return remove(ctx, sandboxID, path) })
		})
	cmd.Flags().BoolVarP(&recursive, "recursive", "r", false, "remove folders and their contents")
	return cmd
}
