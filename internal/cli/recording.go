package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
)

var recordingColumns = []column[client.Recording]{
	{"id", func(r client.Recording) any { return r.ID }},
	{"sandbox", func(r client.Recording) any { return r.SandboxID }},
	{"profile", func(r client.Recording) any { return r.Profile }},
	{"size", func(r client.Recording) any { return readable.Bytes(r.SizeBytes) }},
	{"truncated", func(r client.Recording) any { return r.Truncated }},
	{"started", func(r client.Recording) any { return r.StartedAt }},
	{"ended", func(r client.Recording) any { return r.EndedAt }},
	{"expires", func(r client.Recording) any { return r.ExpiresAt }},
}

var momentColumns = []column[client.Moment]{
	{"time", func(m client.Moment) any { return m.Time }},
	{"type", func(m client.Moment) any { return m.Type }},
	{"detail", func(m client.Moment) any {
		switch {
		case m.ExitCode != nil:
			return *m.ExitCode
		case m.Frame != 0:
			return m.Frame
		}
		return m.Event
	}},
	{"text", func(m client.Moment) any { return m.Text }},
	{"url", func(m client.Moment) any { return m.URL }},
}

func addRecordFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "record", false, "record the sandbox's screen and activity, to view with cubby open")
}

func newRecordingCommand(app *app) *cobra.Command {
	return group("recording", "Record what sandboxes show and do",
		createCommand(app, "start SANDBOX", "Start recording a sandbox, and print the recording's id", takes(1, 1),
			func(r client.Recording) string { return r.ID },
			func(ctx context.Context, c *client.Client, args []string) (client.Recording, error) {
				return c.StartRecording(ctx, args[0])
			}),
		app.commandForEach("stop ID...", "Stop recordings before their sandboxes end",
			func(c *client.Client, ctx context.Context, id string) error {
				_, err := c.StopRecording(ctx, id)
				return err
			}),
		listCommand(app, "list", "List recordings", takes(0, 0), recordingColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Recording, error) {
				return c.ListRecordings(ctx, "")
			}),
		listCommand(app, "timeline ID", "List what happened in a recording", takes(1, 1), momentColumns,
			func(ctx context.Context, c *client.Client, args []string) ([]client.Moment, error) {
				return c.Timeline(ctx, args[0])
			}),
		newExportCommand(app, "export ID FILE|-", "Save a recording as a zip archive that includes a viewer page",
			(*client.Client).ExportRecording),
		app.commandForEach("delete ID...", "Delete recordings", (*client.Client).DeleteRecording),
	)
}
