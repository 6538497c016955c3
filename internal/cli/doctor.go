package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/connect"
	"cubby/internal/cli/doctor"
)

const doctorHelp = `Find out what this host, or the configured server, can give.

The answers come from two real sandboxes, which are destroyed afterwards. If no
template is ready, the small base template is built first. An admin key also
has the host checked against Firecracker's guidance for production.

The exit code is 1 if tasks cannot run, and 0 if they can, however well.`

func newDoctorCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Probe the host, and say how to mend what is missing",
		Long:  doctorHelp,
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := app.examine(cmd.Context())
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if err := app.printFindings(findings, asJSON); err != nil {
				return err
			}
			if doctor.Blocked(findings) {
				return exitStatus(exitFailure)
			}
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *app) examine(ctx context.Context) []doctor.Finding {
	var findings []doctor.Finding
	conn, err := connect.Existing(ctx, a.connectOptions())
	if errors.Is(err, connect.ErrNoServer) {
		if findings = []doctor.Finding{doctor.Programs(ctx)}; doctor.Blocked(findings) {
			return append(findings, doctor.ThisHost()...)
		}
		if conn, err = connect.Open(ctx, a.connectOptions()); err != nil {
			return append(append(findings, doctor.Unusable(err)), doctor.ThisHost()...)
		}
	}
	if err != nil {
		return append(findings, doctor.Unusable(err))
	}
	defer conn.Close()
	template, err := a.readyTemplate(ctx, conn.Client)
	if err != nil {
		return append(findings, doctor.Unusable(err))
	}
	return append(findings, doctor.Examine(ctx, conn.Client, template)...)
}

// readyTemplate returns a built-in template, and builds one only if it must.
func (a *app) readyTemplate(ctx context.Context, c *client.Client) (string, error) {
	if browser, err := c.GetTemplate(ctx, "browser"); err != nil || browser.Status == "ready" {
		return "browser", err
	}
	return "base", a.prepare(ctx, c, "base")
}

func (a *app) printFindings(findings []doctor.Finding, asJSON bool) error {
	if asJSON {
		return a.printJSON(findings, "  ")
	}
	var err error
	for _, finding := range findings {
		err = errors.Join(err, a.printLine(fmt.Sprintf("%-32s %-8s %s", finding.Question, finding.Answer, finding.Detail)))
		if finding.Remedy != "" {
			err = errors.Join(err, a.printLine(fmt.Sprintf("%-32s %-8s %s", "", "to mend:", finding.Remedy)))
		}
	}
	return err
}
