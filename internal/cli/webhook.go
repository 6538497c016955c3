package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
)

var webhookColumns = []column[client.Webhook]{
	{"origin", func(w client.Webhook) any { return w.Origin }},
	{"updated", func(w client.Webhook) any { return w.UpdatedAt }},
	{"last attempt", func(w client.Webhook) any { return w.AttemptedAt }},
	{"its failure", func(w client.Webhook) any { return w.Failure }},
}

const webhookSetHelp = `Set the webhook's URL. With -, the URL is read from standard input.

The first time, the command prints the secret that signs the webhook's messages.
The secret is not shown again.`

func newWebhookCommand(app *app) *cobra.Command {
	get := detailsCommand(app, "get", "Describe the webhook", webhookColumns,
		func(ctx context.Context, c *client.Client, _ []string) (client.Webhook, error) {
			return c.GetWebhook(ctx)
		})
	get.Args = takes(0, 0)
	set := app.command("set URL|-", "Set the webhook's URL", takes(1, 1), app.setWebhook)
	set.Long = webhookSetHelp
	return group("webhook", "Notify your own server when a profile needs a person",
		set,
		get,
		app.command("test", "Send the webhook a test message", takes(0, 0), app.testWebhook),
		app.command("delete", "Remove the webhook, and forget its secret", takes(0, 0),
			func(ctx context.Context, c *client.Client, _ []string) error { return c.DeleteWebhook(ctx) }),
	)
}

func (a *app) testWebhook(ctx context.Context, c *client.Client, _ []string) error {
	hook, err := c.TestWebhook(ctx)
	if err != nil {
		return err
	}
	if hook.Failure != "" {
		return fmt.Errorf("%s did not accept the message: %s", hook.Origin, hook.Failure)
	}
	a.Note("%s accepted the message", hook.Origin)
	return nil
}

func (a *app) setWebhook(ctx context.Context, c *client.Client, args []string) (err error) {
	req := client.WebhookRequest{URL: args[0]}
	if req.URL == "-" {
		req.URL, err = a.ReadHidden(ctx, "URL: ")
		if err != nil {
			return err
		}
	}
	hook, err := c.PutWebhook(ctx, req)
	if err != nil || hook.Secret == "" {
		return err
	}
	a.Note("this secret signs its messages, and is not shown again")
	return a.PrintLine(hook.Secret)
}
