package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/writereport"
	"cubby/internal/core"
)

var (
	tabColumns = []column[client.Tab]{
		{"id", func(t client.Tab) any { return t.ID }},
		{"current", func(t client.Tab) any { return t.Current }},
		{"title", func(t client.Tab) any { return t.Title }},
		{"url", func(t client.Tab) any { return t.URL }},
	}
	// refPattern matches a ref, alone or with the brackets that it has in an accessibility snapshot.
	refPattern = regexp.MustCompile(`^(?:\[?ref=)?(e\d+-\w+)\]?$`)
)

const elementHelp = `Name the element by a REF from "cubby browser snapshot", or by a CSS selector.`

const typeHelp = `Replace a field's text, or choose an option of a select.

` + elementHelp + `
With - for TEXT, the text is read from standard input, which keeps a password out
of the arguments. The command fails if the field then holds something else.`

func newBrowserCommand(app *app) *cobra.Command {
	return group("browser", "Drive a sandbox's browser without a script",
		newBrowserOpenCommand(app),
		newPageReadingCommand(app, "read ID", "Print the page as Markdown", (*client.Client).Markdown),
		newPageReadingCommand(app, "snapshot ID",
			"Print the page's accessibility tree, with a ref for each element to act on", (*client.Client).Accessibility),
		newBrowserScreenshotCommand(app),
		newBrowserPDFCommand(app),
		newBrowserClickCommand(app),
		newBrowserTypeCommand(app),
		newPageActionCommand(app, "press ID KEY", "Press a key, such as Enter or Control+a", takes(2, 2),
			func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
				return c.Press(ctx, args[0], client.PressRequest{Key: args[1], InTab: in})
			}),
		newBrowserUploadCommand(app),
		listCommand(app, "downloads ID", "List the downloads, oldest first", takes(1, 1), downloadColumns,
			func(ctx context.Context, c *client.Client, args []string) ([]client.Download, error) {
				return c.ListDownloads(ctx, args[0])
			}),
		newBrowserDownloadCommand(app),
		listCommand(app, "tabs ID", "List the tabs", takes(1, 1), tabColumns,
			func(ctx context.Context, c *client.Client, args []string) ([]client.Tab, error) {
				return c.ListTabs(ctx, args[0])
			}),
		app.command("close ID TAB", "Close a tab", takes(2, 2),
			func(ctx context.Context, c *client.Client, args []string) error {
				return c.CloseTab(ctx, args[0], args[1])
			}),
	)
}

func addTabFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().Var((*nonEmpty)(into), "tab", "use the tab with this `ID` (default: the current tab)")
}

func addSelectorFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "selector", "", "use only the first element that matches the `CSS` selector")
}

// pageActor performs an action on a page. args[0] is the sandbox's id.
type pageActor func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error)

// pageReader is a method of the client that returns a page as text.
type pageReader func(*client.Client, context.Context, string, client.ReadOptions) (client.PageText, error)

// newPageActionCommand returns a command that acts on a page, and prints the page's URL afterwards.
func newPageActionCommand(app *app, use, short string, args cobra.PositionalArgs, act pageActor) *cobra.Command {
	var in client.InTab
	var asJSON bool
	cmd := app.command(use, short, args, func(ctx context.Context, c *client.Client, args []string) error {
		stopAnnouncing := app.announceApprovals(ctx, c, args[0])
		page, err := act(ctx, c, args, in)
		stopAnnouncing()
		// The field's text goes to standard output, since standard error often ends up in a log.
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.FieldValue != "" {
			return errors.Join(err, printFieldValue(app.Streams, asJSON, refusal))
		}
		if err != nil {
			return err
		}
		return printPage(app.Streams, asJSON, page, page, page.URL)
	})
	addTabFlag(cmd, &in.Tab)
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().Var((*seconds)(&in.TimeoutSeconds), "timeout",
		"give up after this long, not counting a wait for approval (default: 60s)")
	return cmd
}

func printFieldValue(streams *stdio.Streams, asJSON bool, refusal *client.Error) error {
	if asJSON {
		body := client.ErrorBody{Message: refusal.Message, Code: refusal.Code, FieldValue: refusal.FieldValue}
		return streams.PrintJSON(body)
	}
	return streams.PrintText(fmt.Sprintf("the field holds %q", refusal.FieldValue))
}

// printPage prints text, or the whole reply as JSON. It also notes the page's status, dialogs, downloads and writes.
func printPage(streams *stdio.Streams, asJSON bool, reply any, page client.Page, text string) (err error) {
	if asJSON {
		err = streams.PrintJSON(reply)
	} else {
		err = streams.PrintText(text)
	}
	var writes writereport.Tally
	writes.Add(page.Writes...)
	if page.Status >= 400 && writes.Refused > 0 {
		streams.Note("the page came with the status %d", page.Status) // it may be the gateway's refusal
	} else if page.Status >= 400 {
		streams.Note("the site answered %d", page.Status)
	}
	if page.FieldValue != "" && !asJSON {
		streams.Note("the page reformatted the text; --json or `cubby browser snapshot` shows how")
	}
	for _, words := range page.Dialogs {
		streams.Note("a dialog said: %s", words)
	}
	for _, id := range page.Downloads {
		streams.Note("began the download %s; `cubby browser download` saves it", id)
	}
	writes.Print(streams)
	if page.LoggedOut && err == nil {
		streams.Warn("this is the login page of the sandbox's profile, so do not trust the work since the last call")
		return clierr.ExitLoggedOut
	}
	return err
}

// newPageReadingCommand returns a command that prints a page as text.
func newPageReadingCommand(app *app, use, short string, read pageReader) *cobra.Command {
	var options client.ReadOptions
	var asJSON bool
	cmd := app.command(use, short, takes(1, 1), func(ctx context.Context, c *client.Client, args []string) error {
		stopAnnouncing := app.announceApprovals(ctx, c, args[0])
		page, err := read(c, ctx, args[0], options)
		stopAnnouncing()
		if err != nil {
			return err
		}
		if page.Truncated {
			app.Warn("the page is too long, and this is only a part; --selector picks another")
		}
		return printPage(app.Streams, asJSON, page, page.Page, page.Text)
	})
	addTabFlag(cmd, &options.Tab)
	addSelectorFlag(cmd, &options.Selector)
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newBrowserOpenCommand(app *app) *cobra.Command {
	var newTab bool
	cmd := newPageActionCommand(app, "open ID URL", "Load a page, and print the URL at which it ends up", takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
			return c.Navigate(ctx, args[0], client.NavigateRequest{URL: args[1], NewTab: newTab, InTab: in})
		})
	cmd.Flags().BoolVar(&newTab, "new-tab", false, "open the page in a new tab")
	return cmd
}

func elementNamed(text string) client.Element {
	if found := refPattern.FindStringSubmatch(text); found != nil {
		return client.Element{Ref: found[1]}
	}
	return client.Element{Selector: text}
}

func newBrowserClickCommand(app *app) *cobra.Command {
	var accept bool
	cmd := newPageActionCommand(app, "click ID REF|CSS", "Click an element", takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
			req := client.ClickRequest{Element: elementNamed(args[1]), AcceptDialogs: accept, InTab: in}
			return c.Click(ctx, args[0], req)
		})
	cmd.Long = cmd.Short + ".\n\n" + elementHelp
	cmd.Flags().BoolVar(&accept, "accept-dialogs", false, "answer a confirmation dialog with OK instead of Cancel")
	return cmd
}

func newBrowserTypeCommand(app *app) *cobra.Command {
	var submit bool
	cmd := newPageActionCommand(app, "type ID REF|CSS TEXT|-", "Replace a field's text, or choose an option", takes(3, 3),
		func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
			text, err := textToType(ctx, app.Streams, args[2])
			if err != nil {
				return client.Page{}, err
			}
			req := client.TypeRequest{Element: elementNamed(args[1]), Text: text, Submit: submit, InTab: in}
			return c.Type(ctx, args[0], req)
		})
	cmd.Long = typeHelp
	cmd.Flags().BoolVar(&submit, "submit", false, "press Enter afterwards")
	return cmd
}

// textToType returns the argument, or standard input for "-", which keeps a password out of the process's arguments.
func textToType(ctx context.Context, streams *stdio.Streams, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	text, err := streams.ReadHidden(ctx, "Text to type: ")
	if err != nil {
		return "", err
	}
	if len(text) > core.MaxSecretBytes || !utf8.ValidString(text) {
		return "", fmt.Errorf("standard input must be UTF-8 text of at most %d bytes", core.MaxSecretBytes)
	}
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), nil
}
