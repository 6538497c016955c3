package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/connect"
	"cubby/internal/cli/doctor"
	"cubby/internal/cli/stdio"
)

const doctorHelp = `Check what this host, or the configured server, supports, and say how to fix what is missing.

The checks use two real sandboxes, which are destroyed afterwards. If no template is
ready, the small base template is built first. With an admin key, the host is also
checked against Firecracker's guidance for production.

The exit code is 1 if tasks cannot run at all, and otherwise 0.`

func newDoctorCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the host, and say how to fix what is missing",
		Long:  doctorHelp,
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := examine(cmd.Context(), app.Streams, app.connectOptions())
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if err := printFindings(app.Streams, findings, asJSON); err != nil {
				return err
			}
			if doctor.Blocked(findings) {
				return clierr.ExitFailure
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func examine(ctx context.Context, streams *stdio.Streams, opts connect.Options) []doctor.Finding {
	var findings []doctor.Finding
	conn, err := connect.Existing(ctx, opts)
	if errors.Is(err, connect.ErrNoServer) {
		findings = []doctor.Finding{doctor.Programs(ctx)}
		if doctor.Blocked(findings) {
			return append(findings, doctor.ThisHost()...)
		}
		if conn, err = connect.Open(ctx, opts); err != nil {
			return append(append(findings, doctor.Unusable(err)), doctor.ThisHost()...)
		}
	}
	if err != nil {
		return append(findings, doctor.Unusable(err))
	}
	defer conn.Close()
	template, err := readyTemplate(ctx, streams, conn.Client)
	if err != nil {
		return append(findings, doctor.Unusable(err))
	}
	return append(findings, doctor.Examine(ctx, conn.Client, template)...)
}

// readyTemplate returns the name of a built-in template that is ready. It builds one only if none is.
func readyTemplate(ctx context.Context, streams *stdio.Streams, c *client.Client) (string, error) {
	if browser, err := c.GetTemplate(ctx, "browser"); err != nil || browser.Status == "ready" {
		return "browser", err
	}
	return "base", newLauncher(streams, c).PrepareTemplate(ctx, "base")
}

func printFindings(streams *stdio.Streams, findings []doctor.Finding, asJSON bool) error {
	if asJSON {
		return streams.PrintJSON(findings)
	}
	const layout = "%-32s %-8s %s"
	var lines []string
	for _, finding := range findings {
		lines = append(lines, fmt.Sprintf(layout, finding.Question, finding.Answer, finding.Detail))
		if finding.Remedy != "" {
			lines = append(lines, fmt.Sprintf(layout, "", "to fix:", finding.Remedy))
		}
	}
	return streams.PrintLines(lines)
}
