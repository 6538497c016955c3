package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
)

var eventColumns = []column[client.Event]{
	{"time", func(e client.Event) any { return e.Time }},
	{"type", func(e client.Event) any { return e.Type }},
	{"snapshot", func(e client.Event) any { return e.SnapshotID }},
	{"lost", func(e client.Event) any {
		if e.LostSeconds == 0 {
			return ""
		}
		return readable.Millis(int64(e.LostSeconds * 1000))
	}},
	{"reason", func(e client.Event) any { return e.Reason }},
}

func newEventsCommand(app *app) *cobra.Command {
	var follow, asJSON bool
	cmd := app.command("events ID", "List what has happened to a sandbox", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			if follow {
				return c.FollowEvents(ctx, args[0], func(event client.Event) error {
					if asJSON {
						return app.PrintJSONLine(event)
					}
					var row []any
					for _, column := range eventColumns {
						row = append(row, column.value(event))
					}
					return app.PrintRows([][]any{row})
				})
			}
			events, err := c.ListEvents(ctx, args[0])
			if err != nil {
				return err
			}
			return printList(app, asJSON, eventColumns, events)
		})
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing, one event a line, until the sandbox ends")
	return cmd
}
