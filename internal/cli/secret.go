package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cubby/client"
	"cubby/internal/core"
)

const secretSetHelp = `Store a secret, or rotate it. It cannot be read back.

The value comes from standard input, or with --from-env from the variable NAME;
never from an argument, which other users of the machine can see.

A sandbox that is given --secret NAME has a stand-in in the variable NAME. In its
HTTPS requests to the secret's hosts, the gateway swaps that for the value, but only in
headers that carry credentials, such as Authorization, Cookie and X-API-Key.
--header names the headers instead.

With --login, the throwaway sandbox in which a profile logs in may have the value itself.`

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
	return group("secret", "Manage values that sandboxes use and never hold",
		newSecretSetCommand(app),
		listing(app, "list", "List secrets, without their values", takes(0, 0), secretColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Secret, error) {
				return c.ListSecrets(ctx)
			}),
		details(app, "get NAME", "Describe a secret, without its value", secretColumns,
			func(ctx context.Context, c *client.Client, args []string) (client.Secret, error) {
				return c.GetSecret(ctx, args[0])
			}),
		app.commandForEach("delete NAME...", "Delete secrets, for running sandboxes too", (*client.Client).DeleteSecret),
	)
}

func newSecretSetCommand(app *app) *cobra.Command {
	var (
		req                                       client.SecretRequest
		fromEnv, anyHeader, defaultHeaders, login bool
	)
	cmd := details(app, "set NAME --host HOST", "Store a secret, or rotate it", secretColumns,
		func(ctx context.Context, c *client.Client, args []string) (client.Secret, error) {
			return c.PutSecret(ctx, args[0], req)
		})
	cmd.Long, cmd.Example = secretSetHelp, "  cubby secret set SHOP_TOKEN --host api.shop.example --header Authorization < token.txt"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || (len(args) == 1 && strings.Contains(args[0], "=")) {
			return errors.New("give only the secret's name; its value goes on standard input, or use --from-env") // the rest is not repeated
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
		req.Value, err = app.secretValue(cmd.Context(), args[0], fromEnv)
		return err
	}
	flags := cmd.Flags()
	flags.Var((*hostList)(&req.Hosts), "host", "this host may have it (repeatable; default: as before)")
	flags.StringSliceVar(&req.Headers, "header", nil, "only the header `NAME` may carry it (repeatable; default: as before, or those that carry credentials)")
	flags.BoolVar(&anyHeader, "any-header", false, "any header may carry it, even one that sites publish, such as User-Agent")
	flags.BoolVar(&defaultHeaders, "default-headers", false, "go back to the headers that carry credentials")
	flags.BoolVar(&login, "login", false, "a profile's login may have the value itself; --login=false stops that (default: as before, or not)")
	flags.BoolVar(&fromEnv, "from-env", false, "take the value from your variable of the same name")
	cmd.MarkFlagsMutuallyExclusive("header", "any-header", "default-headers")
	return cmd
}

func (a *app) secretValue(ctx context.Context, name string, fromEnv bool) (value string, err error) {
	if !fromEnv {
		value, err = a.readHidden(ctx, "Value of "+name+": ")
	} else if value = os.Getenv(name); value == "" {
		err = fmt.Errorf("--from-env: %s is not set here; export it", name)
	}
	if err == nil && !utf8.ValidString(value) {
		err = errors.New("the secret's value is not UTF-8 text; save it as that")
	}
	return value, err
}

// readHidden takes a secret from standard input: unseen after a prompt, if that is a terminal.
func (a *app) readHidden(ctx context.Context, prompt string) (string, error) {
	if terminal := asTerminal(a.stdin); terminal != nil {
		return a.askUnseen(ctx, terminal, prompt)
	}
	return interruptibly(ctx, func() (string, error) {
		// Enough to tell that it is too long.
		text, err := io.ReadAll(io.LimitReader(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)), 2*core.MaxSecretBytes))
		return string(text), err
	})
}

func (a *app) askUnseen(ctx context.Context, terminal *os.File, prompt string) (string, error) {
	// Raw, because a terminal that edits lines itself cuts a long token short.
	before, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(terminal.Fd()), before) }() // a terminal that has gone needs none
	return interruptibly(ctx, func() (string, error) { return readUnseen(terminal, a.stderr, prompt) })
}

// readUnseen takes a line from a raw terminal, and shows none of it.
func readUnseen(from io.Reader, to io.Writer, prompt string) (string, error) {
	const interrupt, endOfInput, erase, eraseLine = 0x03, 0x04, 0x7f, 0x15
	if _, err := io.WriteString(to, prompt); err != nil {
		return "", err
	}
	defer func() { _, _ = io.WriteString(to, "\r\n") }() // only a courtesy
	var line []byte
	for key := make([]byte, 1); ; {
		if _, err := io.ReadFull(from, key); err != nil {
			return "", err
		}
		switch key[0] {
		case '\r', '\n', endOfInput:
			return string(line), nil
		case interrupt:
			return "", errors.New("interrupted; nothing was stored")
		case erase, '\b':
			_, size := utf8.DecodeLastRune(line)
			line = line[:len(line)-size]
		case eraseLine:
			line = nil
		default:
			line = append(line, key[0])
		}
	}
}
