package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/core"
)

const secretSetHelp = `Store a secret, or rotate it. The value cannot be read back. A new secret needs --host.

The value comes from standard input, or with --from-env from the variable NAME. It never
comes from an argument, which other users of the machine could see.

A sandbox that is given --secret NAME gets a stand-in in the variable NAME. In HTTPS
requests to the secret's hosts, the gateway replaces the stand-in with the value. It does
so only in headers that carry credentials, such as Authorization, Cookie and X-API-Key,
or in the headers that --header names.

With --login, the temporary sandbox in which a profile logs in may get the real value.`

var secretColumns = []column[client.Secret]{
	{"name", func(s client.Secret) any { return s.Name }},
	{"hosts", func(s client.Secret) any { return strings.Join(s.Hosts, ", ") }},
	{"headers", func(s client.Secret) any { return describeHeaders(s) }},
	{"login", func(s client.Secret) any { return s.Login }},
	{"updated", func(s client.Secret) any { return s.UpdatedAt }},
}

func describeHeaders(secret client.Secret) string {
	switch {
	case len(secret.Headers) > 0:
		return strings.Join(secret.Headers, ", ")
	case secret.AnyHeader:
		return "any"
	default:
		return "those for credentials"
	}
}

func newSecretCommand(app *app) *cobra.Command {
	return group("secret", "Manage secrets, which sandboxes can use but cannot read",
		newSecretSetCommand(app),
		listCommand(app, "list", "List secrets, without their values", takes(0, 0), secretColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Secret, error) {
				return c.ListSecrets(ctx)
			}),
		detailsCommand(app, "get NAME", "Describe a secret, without its value", secretColumns,
			func(ctx context.Context, c *client.Client, args []string) (client.Secret, error) {
				return c.GetSecret(ctx, args[0])
			}),
		app.commandForEach("delete NAME...", "Delete secrets; running sandboxes lose them too",
			(*client.Client).DeleteSecret),
	)
}

func newSecretSetCommand(app *app) *cobra.Command {
	var (
		req                                       client.SecretRequest
		fromEnv, anyHeader, defaultHeaders, login bool
	)
	cmd := detailsCommand(app, "set NAME --host HOST", "Store a secret, or rotate it", secretColumns,
		func(ctx context.Context, c *client.Client, args []string) (client.Secret, error) {
			return c.PutSecret(ctx, args[0], req)
		})
	cmd.Long = secretSetHelp
	cmd.Example = "  cubby secret set SHOP_TOKEN --host api.shop.example --header Authorization < token.txt"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || (len(args) == 1 && strings.Contains(args[0], "=")) {
			// The error does not repeat the arguments, since they may hold the value.
			return errors.New("give only the secret's name; its value goes on standard input, or use --from-env")
		}
		return takes(1, 1)(cmd, args)
	}
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := core.ValidateSecretName(args[0]); err != nil {
			return err
		}
		// An unset shell variable must not clear the secret's list.
		if cmd.Flags().Changed("header") && len(req.Headers) == 0 {
			return errors.New("--header is empty; name a header, such as Authorization")
		}
		if defaultHeaders {
			req.Headers = []string{}
		}
		req.AnyHeader = ifChanged(cmd, "any-header", anyHeader)
		req.Login = ifChanged(cmd, "login", login)
		req.Value, err = secretValue(cmd.Context(), app.Streams, args[0], fromEnv)
		return err
	}
	flags := cmd.Flags()
	flags.Var((*hostList)(&req.Hosts), "host", "send the value only to these hosts (repeatable; default: unchanged)")
	flags.StringSliceVar(&req.Headers, "header", nil,
		"put the value only in the header `NAME` (repeatable; default: unchanged, or the credential headers)")
	flags.BoolVar(&anyHeader, "any-header", false,
		"put the value in any header, even one that sites may publish, such as User-Agent")
	flags.BoolVar(&defaultHeaders, "default-headers", false, "go back to the headers that carry credentials")
	flags.BoolVar(&login, "login", false,
		"let a profile's login have the real value; --login=false undoes this (default: unchanged, or false)")
	flags.BoolVar(&fromEnv, "from-env", false, "take the value from your environment variable of the same name")
	cmd.MarkFlagsMutuallyExclusive("header", "any-header", "default-headers")
	return cmd
}

func secretValue(ctx context.Context, streams *stdio.Streams, name string, fromEnv bool) (value string, err error) {
	if fromEnv {
		value = os.Getenv(name)
		if value == "" {
			return "", fmt.Errorf("--from-env: %s is not set here; export it", name)
		}
	} else if value, err = streams.ReadHidden(ctx, "Value of "+name+": "); err != nil {
		return "", err
	}
	if !utf8.ValidString(value) {
		return "", errors.New("the secret's value is not UTF-8 text; save it as that")
	}
	return value, nil
}
