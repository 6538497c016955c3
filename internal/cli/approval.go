package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/approval"
	"cubby/internal/core"
)

const decideHelp = `

With --remember, later requests that the approval's own rule names get the same answer,
for as long as the sandbox lives. "cubby approval get" shows that rule. --rule gives
another, which must apply to this request. --for-profile adds the rule to the sandbox's
profile, and needs a key with no role.`

var approvalColumns = []column[client.Approval]{
	{"id", func(a client.Approval) any { return a.ID }},
	{"sandbox", func(a client.Approval) any { return a.SandboxID }},
	{"profile", func(a client.Approval) any { return a.Profile }},
	{"expires", func(a client.Approval) any { return a.ExpiresAt }},
	{"warnings", func(a client.Approval) any { return len(a.Warnings) }},
	{"request", func(a client.Approval) any { return approval.Headline(a) }},
}

func newApprovalCommand(app *app) *cobra.Command {
	return group("approval", "Decide the requests that write rules hold for a person",
		newApprovalListCommand(app),
		newApprovalGetCommand(app),
		newDecideCommand(app, client.Approve, "Send a held request to its site, once"),
		newDecideCommand(app, client.Deny, "Refuse a held request"),
	)
}

func newApprovalListCommand(app *app) *cobra.Command {
	var sandboxID nonEmpty
	cmd := listCommand(app, "list", "List the requests that wait, oldest first", takes(0, 0), approvalColumns,
		func(ctx context.Context, c *client.Client, _ []string) ([]client.Approval, error) {
			if sandboxID != "" {
				return c.ListSandboxApprovals(ctx, string(sandboxID))
			}
			return c.ListApprovals(ctx)
		})
	cmd.Flags().Var(&sandboxID, "sandbox", "list only those of the sandbox with this `ID`, as an agent's key may")
	return cmd
}

func newApprovalGetCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := app.command("get ID", "Show a held request, with its fields and files", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			held, err := c.GetApproval(ctx, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return app.PrintJSON(held)
			}
			return app.PrintLines(approval.Describe(held))
		})
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// rememberFlags say whether a decision also answers later requests.
type rememberFlags struct {
	remember, forProfile bool
	// rule is nil unless --rule was given.
	rule *client.WriteRule
}

func newDecideCommand(app *app, verdict, short string) *cobra.Command {
	var f rememberFlags
	var asJSON bool
	use := verdict + " ID"
	cmd := app.command(use, short, takes(1, 1), func(ctx context.Context, c *client.Client, args []string) error {
		decision, err := f.decision(ctx, c, args[0], verdict)
		if err != nil {
			return err
		}
		decided, err := c.Decide(ctx, args[0], decision)
		if err != nil {
			return err
		}
		if asJSON {
			return app.PrintJSON(decided)
		}
		app.Note("%s", approval.Outcome(decided.Approval, decision))
		return nil
	})
	cmd.Long = short + "." + decideHelp
	addJSONFlag(cmd, &asJSON)
	flags := cmd.Flags()
	flags.BoolVar(&f.remember, "remember", false, "give the same answer to later requests like this one")
	flags.Func("rule", "remember this `RULE` in place of the approval's own; implies --remember", f.setRule)
	flags.BoolVar(&f.forProfile, "for-profile", false, "remember the rule in the sandbox's profile; implies --remember")
	return cmd
}

func (f *rememberFlags) setRule(text string) error {
	if f.rule != nil {
		return errors.New("a decision takes only one rule")
	}
	rule, err := core.ParseWriteRule(text)
	f.rule = new(client.WriteRule(rule))
	return err
}

func (f *rememberFlags) decision(ctx context.Context, c *client.Client, id, verdict string) (client.Decision, error) {
	decision := client.Decision{Decision: verdict, Remember: f.rule}
	if f.forProfile {
		decision.RememberFor = client.RememberForProfile
	}
	if f.rule != nil || (!f.remember && !f.forProfile) {
		return decision, nil
	}
	held, err := c.GetApproval(ctx, id)
	if err != nil {
		return decision, err
	}
	if held.Rule == nil {
		return decision, fmt.Errorf("%s offers no rule to remember, and still waits; decide it once, or give --rule", id)
	}
	decision.Remember = held.Rule
	return decision, nil
}
