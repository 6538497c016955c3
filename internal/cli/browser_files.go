package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/safesave"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/transfer"
)

const downloadHelp = `Wait for a download to finish, save it, and print the file's path.

DOWNLOAD is an id or a name; the default is the newest download. In a folder, the
file gets a safe form of the name that the site gave it, and never replaces a file.`

var downloadColumns = []column[client.Download]{
	{"id", func(d client.Download) any { return d.ID }},
	{"name", func(d client.Download) any { return d.Name }},
	{"state", func(d client.Download) any { return d.State }},
	{"size", func(d client.Download) any { return readable.Bytes(d.Bytes) }},
	{"path", func(d client.Download) any { return d.Path }},
}

func newBrowserDownloadCommand(app *app) *cobra.Command {
	out := nonEmpty(".")
	var maxCopyMB uint32
	cmd := app.command("download ID [DOWNLOAD]", "Save a download, by default the newest", takes(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			download, err := newestDownload(ctx, c, args[0], args[1:])
			if err != nil {
				return err
			}
			content, err := c.OpenDownload(ctx, args[0], download.ID)
			if err != nil {
				return err
			}
			defer content.Close()
			file, err := saveDownload(app.Streams, string(out), download.Name, content, int64(maxCopyMB)<<20)
			if errors.Is(err, safesave.ErrTooLarge) {
				return fmt.Errorf("the download is over %d MiB; raise --max-copy-mb", maxCopyMB)
			}
			if err != nil || file == "-" {
				return err
			}
			return app.PrintLine(file)
		})
	cmd.Long = downloadHelp
	cmd.Flags().VarP(&out, "out", "o", "save to `PATH`: a folder, a file, or - for standard output")
	addMaxCopyFlag(cmd, &maxCopyMB)
	return cmd
}

// newestDownload returns the newest download whose id or name is wanted[0], or the newest of all if wanted is empty.
func newestDownload(ctx context.Context, c *client.Client, sandboxID string, wanted []string) (client.Download, error) {
	downloads, err := c.ListDownloads(ctx, sandboxID)
	if err != nil {
		return client.Download{}, err
	}
	for _, d := range slices.Backward(downloads) {
		if len(wanted) == 0 || wanted[0] == d.ID || wanted[0] == d.Name {
			return d, nil
		}
	}
	if len(wanted) == 0 {
		return client.Download{},
			errors.New("the browser has downloaded nothing; open a file's URL, or click a link to it")
	}
	return client.Download{},
		fmt.Errorf("there is no download %q; `cubby browser downloads %s` lists them", wanted[0], sandboxID)
}

func saveDownload(streams *stdio.Streams, out, name string, content io.Reader, limit int64) (file string, err error) {
	if namesFolder(out) {
		file, _, err := safesave.Save(out, name, content, limit)
		return file, err
	}
	return out, saveOutput(streams, out, "a download", 0o666, func(w io.Writer) error {
		_, err := safesave.Copy(w, content, limit)
		return err
	})
}

func newBrowserUploadCommand(app *app) *cobra.Command {
	cmd := newPageActionCommand(app, "upload ID REF|CSS FILE...",
		"Give local files to a file input, or to a button that asks for files", takes(3, unbounded),
		func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
			copier := transfer.Copier{Client: c, SandboxID: args[0], ForBrowser: true}
			request := client.ChooseFilesRequest{Element: elementNamed(args[1]), InTab: in}
			// The files stay in the sandbox, since the browser reads them only when the form is sent.
			folder := path.Join(transfer.Workspace, "uploads", rand.Text()[:8])
			for i, file := range args[2:] {
				request.Paths = append(request.Paths, path.Join(folder, strconv.Itoa(i), filepath.Base(file)))
				if err := copier.Upload(ctx, file, request.Paths[i], transfer.Digests{}); err != nil {
					return client.Page{}, err
				}
			}
			return c.ChooseFiles(ctx, args[0], request)
		})
	cmd.Long = cmd.Short + ".\n\n" + elementHelp
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		for _, file := range args[2:] {
			info, err := os.Stat(file)
			if err != nil {
				return err
			}
			if info.IsDir() {
				return fmt.Errorf("%s is a folder; name the files in it", file)
			}
		}
		return nil
	}
	return cmd
}
