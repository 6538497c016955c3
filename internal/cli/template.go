package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
)

var templateColumns = []column[client.Template]{
	{"name", func(t client.Template) any { return t.Name }},
	{"status", func(t client.Template) any { return t.Status }},
	{"built-in", func(t client.Template) any { return t.IsGlobal }},
	{"base", func(t client.Template) any { return t.Base }},
	{"browser", func(t client.Template) any { return t.Browser }},
	{"size", func(t client.Template) any { return formatSize(t.CPU, t.MemoryMB, t.DiskMB) }},
	{"stored", func(t client.Template) any { return readable.Bytes(t.SizeBytes) }},
}

var buildColumns = []column[client.Build]{
	{"id", func(b client.Build) any { return b.ID }},
	{"template", func(b client.Build) any { return b.Name }},
	{"status", func(b client.Build) any { return b.Status }},
	{"started", func(b client.Build) any { return b.StartedAt }},
	{"error", func(b client.Build) any { return b.Error }},
}

func newTemplateCommand(app *app) *cobra.Command {
	return group("template", "Build and manage templates, which sandboxes start from",
		listCommand(app, "list", "List templates", takes(0, 0), templateColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Template, error) {
				return c.ListTemplates(ctx)
			}),
		detailsCommand(app, "get NAME", "Describe a template", templateColumns,
			func(ctx context.Context, c *client.Client, args []string) (client.Template, error) {
				return c.GetTemplate(ctx, args[0])
			}),
		newTemplateBuildCommand(app),
		app.command("prepare NAME...", "Build templates now, rather than at first use", takes(1, unbounded),
			func(ctx context.Context, c *client.Client, names []string) error {
				return forEach(ctx, app.Streams, names, func(name string) error {
					if err := newLauncher(app.Streams, c).PrepareTemplate(ctx, name); err != nil {
						return err
					}
					app.Note("the template %s is ready", name)
					return nil
				})
			}),
		app.commandForEach("delete NAME...", "Delete templates", (*client.Client).DeleteTemplate),
		listCommand(app, "builds", "List running and recent builds", takes(0, 0), buildColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Build, error) {
				return c.ListBuilds(ctx)
			}),
		newTemplateLogsCommand(app),
	)
}

func newTemplateLogsCommand(app *app) *cobra.Command {
	var follow bool
	cmd := app.command("logs BUILD_ID", "Print a build's log", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			read := c.ReadBuildLog
			if follow {
				read = c.FollowBuild
			}
			_, err := read(ctx, args[0], func(logged client.BuildLine) error { return app.PrintLine(logged.Line) })
			return err
		})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the build ends, and fail if the build fails")
	return cmd
}
