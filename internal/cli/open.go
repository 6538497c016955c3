package cli

import (
	"context"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/connect"
	"cubby/internal/sys/syncx"
)

const openHelp = `Open the console in your browser, signed in. ID is a sandbox or a recording to show.

The variable BROWSER names the program to use. With --print, or if there is no desktop,
the command prints a link instead. The link works once, within two minutes.

If the command had to start the local server, it keeps running until you interrupt it.`

// redirectFileLifetime is how long the browser has to read the file that redirects it to the console.
const redirectFileLifetime = 5 * time.Second

func newOpenCommand(app *app) *cobra.Command {
	var onlyPrint bool
	cmd := &cobra.Command{
		Use:   "open [ID]",
		Short: "Open the console in your browser",
		Long:  openHelp,
		Args:  takes(0, 1),
		RunE:  func(cmd *cobra.Command, args []string) error { return openConsole(cmd.Context(), app, args, onlyPrint) },
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print the link instead of opening a browser")
	return cmd
}

func openConsole(ctx context.Context, app *app, args []string, onlyPrint bool) error {
	conn, err := connect.Open(ctx, app.connectOptions())
	if err != nil {
		return err
	}
	defer conn.Close()
	page, err := consolePage(ctx, conn.Client, args)
	if err != nil {
		return err
	}
	link, err := conn.CreateConsoleLink(ctx)
	if err != nil {
		return err
	}
	address := strings.Replace(link.SignInURL, "#", page+"#", 1)
	if opener := findOpener(); opener == "" || onlyPrint {
		if err := app.PrintLine(address); err != nil {
			return err
		}
	} else {
		if err := openInBrowser(ctx, opener, address); err != nil {
			return err
		}
		app.Note("opened the console; if no browser shows it, use --print")
	}
	if conn.OnDemand {
		app.Note("serving the console until interrupted; `cubby serve` keeps it up for good")
		<-ctx.Done()
	}
	return nil
}

func consolePage(ctx context.Context, c *client.Client, args []string) (page string, err error) {
	switch {
	case len(args) == 0:
		return "", nil
	case strings.HasPrefix(args[0], "rec-"):
		page = "recordings/"
		_, err = c.GetRecording(ctx, args[0])
	default:
		page = "sandboxes/"
		_, err = c.GetSandbox(ctx, args[0])
	}
	return page + url.PathEscape(args[0]), err
}

func findOpener() string {
	name, _, _ := strings.Cut(os.Getenv("BROWSER"), string(os.PathListSeparator))
	switch {
	case name != "":
	case runtime.GOOS == "darwin":
		name = "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		name = "xdg-open"
	}
	path, _ := exec.LookPath(name) // the path is empty if the program is missing
	return path
}

// openInBrowser opens a secret URL through a private file, since any user can read a program's arguments.
func openInBrowser(ctx context.Context, opener, address string) error {
	// A browser that is packaged as a snap can read neither hidden folders nor /tmp.
	home, _ := os.UserHomeDir() // without a home folder, MkdirTemp uses its default
	dir, err := os.MkdirTemp(home, "cubby-open-")
	if err != nil {
		return fmt.Errorf("%w; use --print", err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "console.html")
	const page = `<!DOCTYPE html><title>Cubby</title><meta http-equiv="refresh" content="0; url=%s">`
	if err := os.WriteFile(file, fmt.Appendf(nil, page, html.EscapeString(address)), 0o600); err != nil {
		return fmt.Errorf("%w; use --print", err)
	}
	browser := exec.Command(opener, (&url.URL{Scheme: "file", Path: file}).String())
	browser.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that a Ctrl-C here does not end it
	if err := browser.Start(); err != nil {
		return fmt.Errorf("%w; use --print", err)
	}
	_ = syncx.Sleep(ctx, redirectFileLifetime) // an interruption only removes the file sooner
	return browser.Process.Release()
}

func newLiveCommand(app *app) *cobra.Command {
	var req client.LiveLinkRequest
	cmd := createCommand(app, "live ID", "Print a link at which a person can watch a sandbox's browser, and take over",
		takes(1, 1), func(link client.LiveLink) string { return link.LiveURL },
		func(ctx context.Context, c *client.Client, args []string) (client.LiveLink, error) {
			return c.CreateLiveLink(ctx, args[0], req)
		})
	cmd.Flags().BoolVar(&req.ViewOnly, "view-only", false, "do not let the viewer take over")
	cmd.Flags().Var((*seconds)(&req.ExpiresSeconds), "expires", "the link expires after this long (default: 1h)")
	return cmd
}
