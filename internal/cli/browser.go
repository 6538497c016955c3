package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/printable"
	"cubby/internal/core"
)

var (
	tabColumns = []column[client.Tab]{
		{"id", func(t client.Tab) any { return t.ID }},
		{"current", func(t client.Tab) any { return t.Current }},
		{"title", func(t client.Tab) any { return t.Title }},
		{"url", func(t client.Tab) any { return t.URL }},
	}
	// refPattern also takes what is around a ref in a snapshot.
	refPattern = regexp.MustCompile(`^(?:\[?ref=)?(e\d+-\w+)\]?$`)
)

func newBrowserCommand(app *app) *cobra.Command {
	return group("browser", "Drive a sandbox's browser, with no script",
		newBrowserOpenCommand(app),
		app.pageReading("read ID", "Print the page as Markdown", (*client.Client).Markdown),
		app.pageReading("snapshot ID", "Print the page's accessibility tree, with refs to click and type at", (*client.Client).Accessibility),
		newBrowserScreenshotCommand(app),
		newBrowserPDFCommand(app),
		newBrowserClickCommand(app),
		newBrowserTypeCommand(app),
		app.pageAction("press ID KEY", "Press a key, such as Enter or Control+a", takes(2, 2),
			func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
				return c.Press(ctx, args[0], client.PressRequest{Key: args[1], InTab: in})
			}),
		newBrowserUploadCommand(app),
		listing(app, "downloads ID", "List the downloads, oldest first", takes(1, 1), downloadColumns,
			func(ctx context.Context, c *client.Client, args []string) ([]client.Download, error) {
				return c.ListDownloads(ctx, args[0])
			}),
		newBrowserDownloadCommand(app),
		listing(app, "tabs ID", "List the tabs", takes(1, 1), tabColumns,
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
	cmd.Flags().Var((*nonEmpty)(into), "tab", "use the tab with this id (default: the current one)")
}

func addSelectorFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "selector", "", "only the first element that matches this `CSS`")
}

// pageAction returns a command that does something to a page, and prints the URL at which that ends.
func (a *app) pageAction(use, short string, args cobra.PositionalArgs, act func(context.Context, *client.Client, []string, client.InTab) (client.Page, error)) *cobra.Command {
	var in client.InTab
	var asJSON bool
	cmd := a.command(use, short, args, func(ctx context.Context, c *client.Client, args []string) error {
		page, err := act(ctx, c, args, in)
		// The field's text goes to standard output, since standard error often ends up in a log.
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.FieldValue != "" {
			return errors.Join(err, a.printFieldValue(asJSON, refusal))
		}
		if err != nil {
			return err
		}
		return a.printPage(asJSON, page, page, page.URL)
	})
	addTabFlag(cmd, &in.Tab)
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().Var((*seconds)(&in.TimeoutSeconds), "timeout", "give up after this long (default 60s)")
	return cmd
}

func (a *app) printFieldValue(asJSON bool, refusal *client.Error) error {
	if asJSON {
		return a.printJSON(client.ErrorBody{Message: refusal.Message, Code: refusal.Code, FieldValue: refusal.FieldValue}, "  ")
	}
	return a.printText(fmt.Sprintf("the field holds %q", refusal.FieldValue))
}

// printPage prints text or the whole reply, and notes what else has happened to the page.
func (a *app) printPage(asJSON bool, reply any, page client.Page, text string) (err error) {
	if asJSON {
		err = a.printJSON(reply, "  ")
	} else {
		err = a.printText(text)
	}
	if page.Status >= 400 {
		a.note("the site answered %d", page.Status)
	}
	if page.FieldValue != "" && !asJSON {
		a.note("the page reformatted the text; --json or `cubby browser snapshot` shows how")
	}
	for _, words := range page.Dialogs {
		a.note("a dialog said: %s", words)
	}
	for _, id := range page.Downloads {
		a.note("began the download %s; `cubby browser download` saves it", id)
	}
	if page.LoggedOut && err == nil {
		a.warn("this is the login page of the sandbox's profile, so do not trust the work since the last call")
		return exitStatus(exitLoggedOut)
	}
	return err
}

// printText keeps a page's lines and their indents, and nothing else that a terminal would obey.
func (a *app) printText(text string) error {
	_, err := io.WriteString(a.stdout, strings.Map(func(r rune) rune {
		if printable.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.TrimSuffix(text, "\n")+"\n"))
	return err
}

func (a *app) pageReading(use, short string, read func(*client.Client, context.Context, string, client.ReadOptions) (client.PageText, error)) *cobra.Command {
	var options client.ReadOptions
	var asJSON bool
	cmd := a.command(use, short, takes(1, 1), func(ctx context.Context, c *client.Client, args []string) error {
		page, err := read(c, ctx, args[0], options)
		if err != nil {
			return err
		}
		if page.Truncated {
			a.warn("the page is too long, and this is only a part; --selector picks another")
		}
		return a.printPage(asJSON, page, page.Page, page.Text)
	})
	addTabFlag(cmd, &options.Tab)
	addSelectorFlag(cmd, &options.Selector)
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newBrowserOpenCommand(app *app) *cobra.Command {
	var newTab bool
	cmd := app.pageAction("open ID URL", "Load a page", takes(2, 2), func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
		return c.Navigate(ctx, args[0], client.NavigateRequest{URL: args[1], NewTab: newTab, InTab: in})
	})
	cmd.Flags().BoolVar(&newTab, "new-tab", false, "open it in a new tab")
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
	cmd := app.pageAction("click ID REF|CSS", "Click an element", takes(2, 2), func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
		return c.Click(ctx, args[0], client.ClickRequest{Element: elementNamed(args[1]), AcceptDialogs: accept, InTab: in})
	})
	cmd.Flags().BoolVar(&accept, "accept-dialogs", false, "answer a confirm with OK, not Cancel")
	return cmd
}

func newBrowserTypeCommand(app *app) *cobra.Command {
	var submit bool
	cmd := app.pageAction("type ID REF|CSS TEXT|-", "Replace a field's text, or choose an option; - is standard input, for a password", takes(3, 3),
		func(ctx context.Context, c *client.Client, args []string, in client.InTab) (client.Page, error) {
			text, err := app.textToType(ctx, args[2])
			if err != nil {
				return client.Page{}, err
			}
			return c.Type(ctx, args[0], client.TypeRequest{Element: elementNamed(args[1]), Text: text, Submit: submit, InTab: in})
		})
	cmd.Flags().BoolVar(&submit, "submit", false, "then press Enter")
	return cmd
}

// textToType lets a password stay out of the process's arguments.
func (a *app) textToType(ctx context.Context, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	text, err := a.readHidden(ctx, "Text to type: ")
	if err == nil && (len(text) > core.MaxSecretBytes || !utf8.ValidString(text)) {
		err = fmt.Errorf("standard input must be UTF-8 text of at most %d bytes", core.MaxSecretBytes)
	}
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), err
}
