package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
)

var keyColumns = []column[client.Key]{
	{"id", func(k client.Key) any { return k.ID }},
	{"tenant", func(k client.Key) any { return k.Tenant }},
	{"admin", func(k client.Key) any { return k.Admin }},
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
			if asJSON {
				return app.PrintJSON(key)
			}
			app.Note("made the key %s for the tenant %s; it cannot be shown again", key.ID, key.Tenant)
			return app.PrintLine(key.Secret)
		})
	addJSONFlag(cmd, &asJSON)
	flags := cmd.Flags()
	flags.StringVar(&req.Tenant, "tenant", "", "the key's tenant, by `NAME`; a new tenant is created (default: yours)")
	flags.StringVar(&req.Label, "label", "", "`TEXT` that says what the key is for")
	flags.BoolVar(&req.Admin, "admin", false, "let the key manage keys and quotas")
	return cmd
}
