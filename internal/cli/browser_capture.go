package cli

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/transfer"
)

// pageCapturer renders a sandbox's page, for saving in the named file.
type pageCapturer func(ctx context.Context, c *client.Client, sandboxID, file string) ([]byte, error)

// newPageCaptureCommand returns a command that saves a page as a file. fallback is the file's default name.
func newPageCaptureCommand(app *app, use, short, what, fallback string, capture pageCapturer) *cobra.Command {
	var out nonEmpty
	cmd := app.command(use, short, takes(1, 1), func(ctx context.Context, c *client.Client, args []string) error {
		file := cmp.Or(string(out), fallback)
		if namesFolder(file) {
			file = filepath.Join(file, fallback)
		}
		content, err := capture(ctx, c, args[0], file)
		if err != nil {
			return err
		}
		return saveCapture(app.Streams, file, what, content)
	})
	cmd.Flags().VarP(&out, "out", "o",
		"save to `PATH`: a file, a folder, or - for standard output (default: "+fallback+")")
	return cmd
}

// saveCapture saves a picture or a PDF. Only the user can read the file, since it may show an account.
func saveCapture(streams *stdio.Streams, file, what string, content []byte) error {
	err := saveOutput(streams, file, what, 0o600, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	if file != "-" {
		streams.Note("saved as %s", file)
	}
	return nil
}

// namesFolder reports whether an --out is an existing folder, or ends with a slash.
func namesFolder(out string) bool {
	info, err := os.Stat(out)
	return out != "-" && (strings.HasSuffix(out, "/") || (err == nil && info.IsDir()))
}

// saveOutput writes binary content to a file, or to standard output for "-". what names the content in errors.
func saveOutput(streams *stdio.Streams, file, what string, mode fs.FileMode, fill func(io.Writer) error) error {
	write := func(w io.Writer) error {
		if err := refuseTerminal(w, what); err != nil {
			return err
		}
		return fill(w)
	}
	if file == "-" {
		return write(streams.Stdout)
	}
	return transfer.SaveFile(file, mode, write)
}

func newBrowserScreenshotCommand(app *app) *cobra.Command {
	var options client.ScreenshotOptions
	cmd := newPageCaptureCommand(app, "screenshot ID",
		"Save a screenshot as PNG, or as JPEG if the file ends in .jpg or .jpeg", "a picture", "page.png",
		func(ctx context.Context, c *client.Client, id, file string) ([]byte, error) {
			if ending := strings.ToLower(filepath.Ext(file)); ending == ".jpg" || ending == ".jpeg" {
				options.Format = "jpeg"
			}
			return c.Screenshot(ctx, id, options)
		})
	addTabFlag(cmd, &options.Tab)
	addSelectorFlag(cmd, &options.Selector)
	cmd.Flags().BoolVar(&options.FullPage, "full-page", false, "capture the whole page, not only the part in view")
	return cmd
}

func newBrowserPDFCommand(app *app) *cobra.Command {
	var options client.PDFOptions
	cmd := newPageCaptureCommand(app, "pdf ID", "Save the page as a PDF", "a PDF", "page.pdf",
		func(ctx context.Context, c *client.Client, id, _ string) ([]byte, error) {
			options.Paper = strings.ToLower(options.Paper)
			return c.PDF(ctx, id, options)
		})
	addTabFlag(cmd, &options.Tab)
	cmd.Flags().StringVar(&options.Paper, "paper", "", "the paper `SIZE`: a4 or letter (default: a4)")
	cmd.Flags().BoolVar(&options.Landscape, "landscape", false, "use landscape orientation")
	return cmd
}
