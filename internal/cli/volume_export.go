package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/transfer"
)

const exportHelp = `Save a volume's files as a tar archive, in FILE or on standard output.

A FILE that ends in .gz or .tgz is compressed. The file is written completely or not
at all. Only you can read it, since a browser's profile holds its logins.`

func newVolumeExportCommand(app *app) *cobra.Command {
	cmd := newExportCommand(app, "export NAME FILE|-", "Save a volume's files as a tar archive",
		(*client.Client).ExportVolume)
	cmd.Long = exportHelp
	return cmd
}

// exporter is a method of the client that streams an archive.
type exporter func(c *client.Client, ctx context.Context, name string) (io.ReadCloser, error)

func newExportCommand(app *app, use, short string, open exporter) *cobra.Command {
	cmd := app.command(use, short, takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			archive, err := open(c, ctx, args[0])
			if err != nil {
				return err
			}
			defer archive.Close()
			if args[1] == "-" {
				_, err = io.Copy(app.Stdout, archive)
				return err
			}
			return saveArchive(archive, args[1])
		})
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		file := args[1]
		if file == "-" {
			return refuseTerminal(app.Stdout, "an archive")
		}
		if info, err := os.Stat(file); file == "" || strings.HasSuffix(file, "/") || (err == nil && info.IsDir()) {
			return fmt.Errorf("%q is not a file; name the archive to write, or - for standard output", file)
		}
		return nil
	}
	return cmd
}

func saveArchive(archive io.Reader, file string) error {
	err := transfer.SaveFile(file, 0o600, func(w io.Writer) error {
		if err := refuseTerminal(w, "an archive"); err != nil { // such as /dev/stdout
			return err
		}
		if !strings.HasSuffix(file, ".gz") && !strings.HasSuffix(file, ".tgz") {
			_, err := io.Copy(w, archive)
			return err
		}
		compressor := gzip.NewWriter(w)
		if _, err := io.Copy(compressor, archive); err != nil {
			return err // the compressor stays unclosed, so that a pipe's reader sees a truncated archive
		}
		return compressor.Close()
	})
	if err != nil {
		return fmt.Errorf("export to %s: %w", file, err)
	}
	return nil
}

func refuseTerminal(w io.Writer, what string) error {
	if stdio.Terminal(w) != nil {
		return errors.New(what + " is not for a terminal; name a file, or redirect standard output")
	}
	return nil
}
