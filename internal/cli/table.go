package cli

import (
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"cubby/internal/cli/readable"
)

// column is one field of an item, formatted for people.
type column[T any] struct {
	title string
	value func(T) any
}

func addJSONFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "json", false, "print JSON")
}

func printList[T any](app *app, asJSON bool, columns []column[T], items []T) error {
	if asJSON {
		return app.PrintJSON(append([]T{}, items...)) // never null
	}
	rows := make([][]any, 1+len(items))
	for _, column := range columns {
		rows[0] = append(rows[0], strings.ToUpper(column.title))
		for i, item := range items {
			rows[1+i] = append(rows[1+i], column.value(item))
		}
	}
	return app.PrintRows(rows)
}

func printDetails[T any](app *app, asJSON bool, columns []column[T], item T) error {
	if asJSON {
		return app.PrintJSON(item)
	}
	var rows [][]any
	for _, column := range columns {
		rows = append(rows, detailRows(column.title, column.value(item))...)
	}
	return app.PrintRows(rows)
}

// printFilledDetails prints one item, with a row for each field that does not have its zero value.
func printFilledDetails[T any](app *app, columns []column[T], item T) error {
	var rows [][]any
	for _, column := range columns {
		if value := column.value(item); !reflect.ValueOf(value).IsZero() {
			rows = append(rows, detailRows(column.title, value)...)
		}
	}
	return app.PrintRows(rows)
}

// detailRows returns the row of one field. A field that is a list of strings gets a row for each string.
func detailRows(title string, value any) (rows [][]any) {
	lines, isList := value.([]string)
	if !isList {
		return [][]any{{title + ":", value}}
	}
	for _, line := range lines {
		rows = append(rows, []any{title + ":", line})
	}
	return rows
}

func formatInterval(n int) string {
	if n == 0 {
		return "never"
	}
	return readable.Seconds(n)
}
