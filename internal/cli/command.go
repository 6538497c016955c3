package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/stdio"
)

// action is the body of a command that needs a server.
type action func(ctx context.Context, c *client.Client, args []string) error

// namedAction acts on one thing by its id or name. Its signature fits a method expression of client.Client.
type namedAction func(c *client.Client, ctx context.Context, name string) error

// fetcher gets what a command prints.
type fetcher[T any] func(ctx context.Context, c *client.Client, args []string) (T, error)

// command returns a command that checks its arguments, connects to the server, and runs act.
func (a *app) command(use, short string, args cobra.PositionalArgs, act action) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return a.withServer(cmd.Context(), func(c *client.Client) error { return act(cmd.Context(), c, args) })
	}}
}

// commandForEach returns a command that runs act for each argument, and continues after a failure.
func (a *app) commandForEach(use, short string, act namedAction) *cobra.Command {
	return a.command(use, short, takes(1, unbounded),
		func(ctx context.Context, c *client.Client, names []string) error {
			return forEach(ctx, a.Streams, names, func(name string) error { return act(c, ctx, name) })
		})
}

func forEach(ctx context.Context, streams *stdio.Streams, names []string, do func(name string) error) error {
	var outcome error
	for _, name := range names {
		if err := do(name); err != nil {
			if ctx.Err() != nil || len(names) == 1 {
				return err
			}
			streams.Warn("%s: %s", name, clierr.Explain(err))
			outcome = clierr.ExitFailure
		}
	}
	return outcome
}

// listCommand returns a command that prints a table, with a row for each item.
func listCommand[T any](
	app *app, use, short string, args cobra.PositionalArgs, columns []column[T], fetch fetcher[[]T],
) *cobra.Command {
	var asJSON bool
	cmd := app.command(use, short, args, func(ctx context.Context, c *client.Client, args []string) error {
		items, err := fetch(ctx, c, args)
		if err != nil {
			return err
		}
		return printList(app, asJSON, columns, items)
	})
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// detailsCommand returns a command that prints one item, with a row for each field.
func detailsCommand[T any](app *app, use, short string, columns []column[T], fetch fetcher[T]) *cobra.Command {
	var asJSON bool
	cmd := app.command(use, short, takes(1, 1), func(ctx context.Context, c *client.Client, args []string) error {
		item, err := fetch(ctx, c, args)
		if err != nil {
			return err
		}
		return printDetails(app, asJSON, columns, item)
	})
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// createCommand returns a command that creates one item, and prints only its id or name.
func createCommand[T any](
	app *app, use, short string, args cobra.PositionalArgs, name func(T) string, create fetcher[T],
) *cobra.Command {
	var asJSON bool
	cmd := app.command(use, short, args, func(ctx context.Context, c *client.Client, args []string) error {
		made, err := create(ctx, c, args)
		if err != nil {
			return err
		}
		if asJSON {
			return app.PrintJSON(made)
		}
		return app.PrintLine(name(made))
	})
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// group returns a command that only has subcommands. Unlike cobra's default, it fails on a mistyped subcommand.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usageError(cmd, fmt.Errorf("unknown command %q", args[0]))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

const unbounded = -1

// takes returns a check of the number of arguments. most may be unbounded.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; use: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		case most != unbounded && len(args) > most:
			return fmt.Errorf("unexpected argument %q; use: %s %s", args[most], cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}
