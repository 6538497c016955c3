package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

const keyCreateHelp = `Create an API key, and print it. It cannot be shown again.

A key with no role can export a profile's cookies and lift its rules, so give a program
that a model steers a key with --role agent. That key can only create sandboxes from the
profiles that it names, and drive them. A key with --role approver can only decide held
requests: those of the profiles that it names, or else all.`

var keyColumns = []column[client.Key]{
	{"id", func(k client.Key) any { return k.ID }},
	{"tenant", func(k client.Key) any { return k.Tenant }},
	{"admin", func(k client.Key) any { return k.Admin }},
	{"role", func(k client.Key) any { return k.Role }},
	{"profiles", func(k client.Key) any { return strings.Join(k.Profiles, ",") }},
	{"created", func(k client.Key) any { return k.CreatedAt }},
	{"label", func(k client.Key) any { return k.Label }},
}

func newKeyCommand(app *app) *cobra.Command {
	return group("key", "Manage API keys (needs an admin key)",
		newKeyCreateCommand(app),
		listCommand(app, "list", "List keys", takes(0, 0), keyColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Key, error) { return c.ListKeys(ctx) }),
		app.commandForEach("delete ID...", "Revoke keys", (*client.Client).DeleteKey),
	)
}

func newKeyCreateCommand(app *app) *cobra.Command {
	var (
		req    client.KeyRequest
		asJSON bool
	)
	cmd := app.command("create", "Create an API key, and print it; it cannot be shown again", takes(0, 0),
		func(ctx context.Context, c *client.Client, _ []string) error {
			key, err := c.CreateKey(ctx, req)
			if err != nil {
				return err
			}
			if key.Role == client.AgentRole {
				warnOfAgentProfiles(ctx, app, c, key)
			}
			if asJSON {
				return app.PrintJSON(key)
			}
			app.Note("made the key %s for the tenant %s; it cannot be shown again", key.ID, key.Tenant)
			return app.PrintLine(key.Secret)
		})
	cmd.Long = keyCreateHelp
	cmd.PreRunE = func(*cobra.Command, []string) error { return checkKeyRequest(req) }
	addJSONFlag(cmd, &asJSON)
	flags := cmd.Flags()
	flags.StringVar(&req.Tenant, "tenant", "", "the key's tenant, by `NAME`; a new tenant is created (default: yours)")
	flags.StringVar(&req.Label, "label", "", "`TEXT` that says what the key is for")
	flags.BoolVar(&req.Admin, "admin", false, "let the key manage keys and quotas")
	flags.Var((*nonEmpty)(&req.Role), "role", "limit the key to a `ROLE`: agent or approver")
	flags.Var((*nameList)(&req.Profiles), "profile", "with --role: limit the key to the profile `NAME` (repeatable)")
	return cmd
}

func checkKeyRequest(req client.KeyRequest) error {
	switch {
	case req.Role != "" && req.Role != client.AgentRole && req.Role != client.ApproverRole:
		return fmt.Errorf("--role takes agent or approver, and not %q", req.Role)
	case req.Role != "" && req.Admin:
		return errors.New("--role and --admin contradict each other; drop one")
	case req.Role == "" && len(req.Profiles) > 0:
		return errors.New("--profile needs --role, since a key with no role can use every profile")
	case req.Role == client.AgentRole && len(req.Profiles) == 0:
		return errors.New("--role agent needs --profile, to name what the agent may use")
	}
	return nil
}

// warnOfAgentProfiles warns of each profile of a new agent's key that is missing, or does not keep its session safe.
func warnOfAgentProfiles(ctx context.Context, app *app, c *client.Client, key client.Key) {
	caller, err := c.Me(ctx)
	if err != nil || caller.Tenant != key.Tenant {
		app.Note("check that the key's profiles are sealed; otherwise a task can take their sessions")
		return
	}
	for _, name := range key.Profiles {
		profile, err := c.GetProfile(ctx, name)
		if err != nil {
			app.Warn("warning: could not check that profile %s is sealed: %v", name, err)
			continue
		}
		warnIfUnsealed(app.Streams, profile)
	}
}
