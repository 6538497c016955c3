package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
)

var persistedColumns = []column[client.Persisted]{
	{"kind", func(p client.Persisted) any { return p.Kind }},
	{"name", func(p client.Persisted) any { return p.Name }},
	{"reason", func(p client.Persisted) any { return p.Reason }},
	{"last use", func(p client.Persisted) any { return p.LastUsedAt }},
	{"size", func(p client.Persisted) any { return readable.Bytes(p.SizeBytes) }},
	{"reset", func(p client.Persisted) any { return p.Reset }},
}

func newPersistedCommand(app *app) *cobra.Command {
	return listCommand(app, "persisted", "List everything that outlives a task, and how to clear it",
		takes(0, 0), persistedColumns,
		func(ctx context.Context, c *client.Client, _ []string) ([]client.Persisted, error) {
			return c.ListPersisted(ctx)
		})
}
