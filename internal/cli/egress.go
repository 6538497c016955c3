package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
)

var egressColumns = []column[client.Egress]{
	{"time", func(e client.Egress) any { return e.Time }},
	{"host", func(e client.Egress) any { return e.Host }},
	{"port", func(e client.Egress) any {
		if e.Port == 0 {
			return "lookup"
		}
		return e.Port
	}},
	{"allowed", func(e client.Egress) any { return e.Allowed }},
	{"in", func(e client.Egress) any { return readable.Bytes(e.BytesIn) }},
	{"out", func(e client.Egress) any { return readable.Bytes(e.BytesOut) }},
	{"reason", func(e client.Egress) any { return e.Reason }},
}

func newEgressCommand(app *app) *cobra.Command {
	var suggest, asJSON bool
	const short = "List the hosts that a sandbox tried to reach, up to a day after it ended"
	cmd := app.command("egress ID", short, takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			verdicts, err := c.ListEgress(ctx, args[0])
			if err != nil {
				return err
			}
			if !suggest {
				defer noteEachRemedy(app.Streams, verdicts)
				return printList(app, asJSON, egressColumns, verdicts)
			}
			network, err := c.SuggestNetwork(ctx, args[0])
			if err != nil {
				return err
			}
			if blocked := task.DescribeBlocked(verdicts); blocked != "" {
				app.Note("left out, as blocked: %s", blocked)
				app.Note("to see all that a task needs, run it with --report-only")
			}
			app.Note("as flags: %s", task.NetworkFlags(network))
			return app.PrintJSON(network)
		})
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&suggest, "suggest", false, "print a policy that allows only the hosts that the sandbox reached")
	return cmd
}

// noteEachRemedy shows the commands that would allow the most recently blocked hosts.
func noteEachRemedy(streams *stdio.Streams, verdicts []client.Egress) {
	const most = 5
	var noted []string
	for _, verdict := range slices.Backward(verdicts) {
		if verdict.Remedy != "" && len(noted) < most && !slices.Contains(noted, verdict.Remedy) {
			noted = append(noted, verdict.Remedy)
			streams.Note("to allow %s, if you trust it: %s", verdict.Host, verdict.Remedy)
		}
	}
}
