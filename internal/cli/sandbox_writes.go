package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/approval"
	"cubby/internal/cli/writereport"
	"cubby/internal/cli/writerules"
)

const sandboxWritesHelp = `List the writes that a sandbox made or was refused, up to 30 days after it ended.

Only a sandbox with write rules has such a record. With --suggest, the command prints
the rules that allow just the writes that were sent, as a file for --writes.`

var writeColumns = []column[client.Write]{
	{"time", func(w client.Write) any { return w.Time }},
	{"method", func(w client.Write) any { return w.Method }},
	{"url", func(w client.Write) any { return w.URL }},
	{"sent", func(w client.Write) any { return w.Allowed }},
	{"status", func(w client.Write) any {
		if w.Status == 0 {
			return ""
		}
		return w.Status
	}},
	{"reason", func(w client.Write) any {
		switch {
		case w.Omitted > 0:
			return fmt.Sprintf("%s: %d", w.Reason, w.Omitted)
		case w.DuringCheck:
			return w.Reason + " (during the check of the login)"
		}
		return w.Reason
	}},
}

// sandboxWriteDetails are the rows of `cubby sandbox get` for the rules, other than the profile's.
var sandboxWriteDetails = []column[client.Sandbox]{
	{"writes", func(s client.Sandbox) any { return writerules.Lines(s.Writes) }},
	{"inherited writes", func(s client.Sandbox) any {
		var lines []string
		for _, inherited := range s.InheritedWrites {
			lines = append(lines, writerules.Lines(&inherited)...)
		}
		return lines
	}},
	{"remembered writes", func(s client.Sandbox) any { return writerules.Lines(s.RememberedWrites) }},
}

func newSandboxWritesCommand(app *app) *cobra.Command {
	var suggest, asJSON bool
	cmd := app.command("writes ID", "List the writes that a sandbox made or was refused", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			writes, err := c.ListWrites(ctx, args[0], 0)
			if err != nil {
				return err
			}
			if suggest {
				return printSuggestedWrites(ctx, app, c, args[0], writes)
			}
			if err := printList(app, asJSON, writeColumns, writes); err != nil {
				return err
			}
			if len(writes) == 0 && lacksWriteRules(ctx, c, args[0]) {
				app.Warn("the sandbox has no write rules, so its writes are not recorded; --learn-writes records them")
			}
			noteWriteRemedies(app, writes)
			return nil
		})
	cmd.Long = sandboxWritesHelp
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&suggest, "suggest", false, "print the rules that allow only the writes that were sent")
	return cmd
}

func printSuggestedWrites(ctx context.Context, app *app, c *client.Client, id string, writes []client.Write) error {
	suggestion, err := c.SuggestWrites(ctx, id)
	if err != nil {
		return err
	}
	var tally writereport.Tally
	tally.Add(writes...)
	if tally.Refused > 0 {
		app.Note("writes left out, as refused: %d", tally.Refused)
	}
	app.Note("as flags: %s", writerules.AllowOnly(suggestion.Allow))
	return app.PrintJSON(suggestion)
}

// noteWriteRemedies shows how to allow the first few kinds of write that no rule allowed.
func noteWriteRemedies(app *app, writes []client.Write) {
	const most = 5
	noted := map[string]bool{}
	for _, write := range writes {
		if !write.Allowed && !write.DuringCheck && write.Remedy != "" && len(noted) < most && !noted[write.Remedy] {
			noted[write.Remedy] = true
			app.Note("to allow a refused %s, if you trust it, %s", write.Method, write.Remedy)
		}
	}
}

func lacksWriteRules(ctx context.Context, c *client.Client, sandboxID string) bool {
	sandbox, err := c.GetSandbox(ctx, sandboxID)
	return err == nil && writerules.LookUp(ctx, c, sandbox) == writerules.Binding{}
}

// announceApprovals says when a request of a sandbox waits for a person, until stop is called.
// It does not look the rules up first, which would slow every quick command. Those end before the first poll.
func (a *app) announceApprovals(ctx context.Context, c *client.Client, sandboxID string) (stop func()) {
	return approval.Announce(ctx, a.Streams, c, sandboxID)
}
