package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/printable"
)

// maxListed is how many things a message names before it only counts the rest.
const maxListed = 10

// column is one field of a thing, as people read it.
type column[T any] struct {
	title string
	value func(T) any
}

// fetcher gets what a command shows.
type fetcher[T any] func(ctx context.Context, c *client.Client, args []string) (T, error)

func addJSONFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "json", false, "print JSON")
}

// listing returns a command that prints many things, one to a row.
func listing[T any](app *app, use, short string, args cobra.PositionalArgs, columns []column[T], fetch fetcher[[]T]) *cobra.Command {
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

func printList[T any](app *app, asJSON bool, columns []column[T], items []T) error {
	if asJSON {
		return app.printJSON(append([]T{}, items...), "  ") // never null
	}
	rows := make([][]any, 1+len(items))
	for _, column := range columns {
		rows[0] = append(rows[0], strings.ToUpper(column.title))
		for i, item := range items {
			rows[1+i] = append(rows[1+i], column.value(item))
		}
	}
	return app.printRows(rows)
}

// details returns a command that prints one thing, a field to a row.
func details[T any](app *app, use, short string, columns []column[T], fetch fetcher[T]) *cobra.Command {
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

func printDetails[T any](app *app, asJSON bool, columns []column[T], item T) error {
	if asJSON {
		return app.printJSON(item, "  ")
	}
	var rows [][]any
	for _, column := range columns {
		rows = append(rows, []any{column.title + ":", column.value(item)})
	}
	return app.printRows(rows)
}

// printFilledDetails prints one thing, a field to a row, and leaves out the fields that have their zero value.
// A field that is a list of strings gets a row for each.
func printFilledDetails[T any](app *app, columns []column[T], item T) error {
	var rows [][]any
	for _, column := range columns {
		value := column.value(item)
		if lines, isList := value.([]string); isList {
			for _, line := range lines {
				rows = append(rows, []any{column.title + ":", line})
			}
		} else if !reflect.ValueOf(value).IsZero() {
			rows = append(rows, []any{column.title + ":", value})
		}
	}
	return app.printRows(rows)
}

// creation returns a command that makes one thing, and prints only what it is called.
func creation[T any](app *app, use, short string, args cobra.PositionalArgs, name func(T) string, create fetcher[T]) *cobra.Command {
	var asJSON bool
	cmd := app.command(use, short, args, func(ctx context.Context, c *client.Client, args []string) error {
		made, err := create(ctx, c, args)
		if err != nil {
			return err
		}
		if asJSON {
			return app.printJSON(made, "  ")
		}
		return app.printLine(name(made))
	})
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *app) printRows(rows [][]any) error {
	var text bytes.Buffer
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = formatCell(value)
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	if _, err := text.WriteTo(table); err != nil {
		return err
	}
	return table.Flush()
}

func (a *app) printJSON(value any, indent string) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON escapes the ASCII control characters, but terminals obey others too.
	for _, r := range encoded.String() {
		if r != '\n' && printable.IsControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(a.stdout)
	return err
}

func formatCell(value any) string {
	switch v := value.(type) {
	case time.Time:
		if v.IsZero() {
			return "-"
		}
		return v.Local().Format(time.DateTime)
	case bool:
		if v {
			return "yes"
		}
		return "no"
	}
	return cmp.Or(printable.Line(fmt.Sprint(value)), "-")
}

// shortList joins the first few items, and counts the rest.
func shortList(items []string, separator string) string {
	if len(items) <= maxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], separator), len(items)-maxListed)
}

func formatSeconds(n int) string {
	if n == 0 {
		return "none"
	}
	text := (time.Duration(n) * time.Second).String()
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}

func formatInterval(n int) string {
	if n == 0 {
		return "never"
	}
	return formatSeconds(n)
}

func formatMS(ms int64) string {
	duration := time.Duration(ms) * time.Millisecond
	if duration >= time.Second {
		duration = duration.Round(100 * time.Millisecond)
	}
	return duration.String()
}

func formatBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
