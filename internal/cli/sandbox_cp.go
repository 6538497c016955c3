package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
	"cubby/internal/cli/transfer"
)

const cpHelp = `Copy a file or folder into or out of a sandbox.

One side is ID:PATH, where a relative PATH is under /workspace. The other is a
local path, or - for standard input or output. As with cp -r, a source goes
inside a destination that is a folder, and FOLDER/. stands for its contents.`

func newCpCommand(app *app) *cobra.Command {
	var maxCopyMB uint32
	cmd := app.command("cp SOURCE DESTINATION", "Copy a file or folder into or out of a sandbox", takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			if sandboxID, source, ok := splitGuestPath(args[0]); ok {
				return copyFromGuest(ctx, app.Streams, task.NewCopier(app.Streams, c, sandboxID, maxCopyMB), source, args[1])
			}
			sandboxID, target, _ := splitGuestPath(args[1])
			return copyToGuest(ctx, app.Streams, task.NewCopier(app.Streams, c, sandboxID, maxCopyMB), args[0], target)
		})
	cmd.Long = cpHelp
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		_, _, fromGuest := splitGuestPath(args[0])
		if _, _, toGuest := splitGuestPath(args[1]); fromGuest == toGuest || args[0] == "" || args[1] == "" {
			return errors.New("one side must be ID:PATH and the other local; write a local name with a colon as ./NAME")
		}
		return nil
	}
	addMaxCopyFlag(cmd, &maxCopyMB)
	return cmd
}

func addMaxCopyFlag(cmd *cobra.Command, into *uint32) {
	cmd.Flags().Uint32Var(into, "max-copy-mb", 4096, "copy at most `N` MiB out of the sandbox")
}

func splitGuestPath(arg string) (sandboxID, guestPath string, ok bool) {
	sandboxID, guestPath, ok = strings.Cut(arg, ":")
	return sandboxID, cmp.Or(guestPath, transfer.Workspace+"/"), ok && sandboxID != "" && !strings.Contains(sandboxID, "/")
}

// baseName returns the name that a source gets inside a folder, or "." if it has no name.
func baseName(source string) string {
	if name := path.Base(source); name != ".." && name != "/" {
		return name
	}
	return "."
}

func copyFromGuest(ctx context.Context, streams *stdio.Streams, copier *transfer.Copier, source, target string) error {
	info, err := statGuest(ctx, copier.Client, copier.SandboxID, source)
	switch {
	case err != nil:
		return err
	case target == "-" && info.IsDir:
		return fmt.Errorf("%s is a folder; copy it to a local one, or pack it with `cubby sandbox exec ID -- tar c`",
			source)
	case target == "-":
		return copier.Stream(ctx, source, streams.Stdout)
	}
	existing, err := os.Stat(target)
	if (err == nil && existing.IsDir()) || (!info.IsDir && strings.HasSuffix(target, "/")) {
		target = filepath.Join(target, baseName(source))
	}
	if info.IsDir {
		return copier.DownloadTree(ctx, source, target)
	}
	return copier.DownloadFile(ctx, source, info, target)
}

func copyToGuest(ctx context.Context, streams *stdio.Streams, copier *transfer.Copier, source, target string) error {
	existing, err := statGuest(ctx, copier.Client, copier.SandboxID, target)
	if err != nil && client.ErrorCode(err) != client.CodeFileNotFound {
		return err
	}
	namesFolder := strings.HasSuffix(target, "/")
	if source == "-" {
		if existing.IsDir || namesFolder {
			return fmt.Errorf("%s is a folder; name the file to write", target)
		}
		return copier.Send(ctx, streams.Stdin, target, 0, transfer.Digests{})
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if existing.IsDir || (!info.IsDir() && namesFolder) {
		target = path.Join(target, baseName(source))
	}
	return copier.Upload(ctx, source, target, transfer.Digests{})
}
