package cli

import (
	"cmp"
	"context"
	"os"

	"cubby/client"
	"cubby/internal/cli/connect"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/version"
)

// app is what all commands share: the standard streams, and the options for finding the server.
type app struct {
	*stdio.Streams
	server serverOptions
}

// serverOptions say which server a command uses.
type serverOptions struct {
	api, apiCA, dataDir string
	fallbackURL         string
	// settings are the flags that the local server must be running with.
	settings map[string]string
}

func (a *app) connectOptions() connect.Options {
	return connect.Options{
		API:         cmp.Or(a.server.api, os.Getenv("CUBBY_API")),
		Key:         os.Getenv("CUBBY_API_KEY"),
		CAFile:      cmp.Or(a.server.apiCA, os.Getenv("CUBBY_API_CA")),
		DataDir:     a.server.dataDir,
		Settings:    a.server.settings,
		FallbackURL: a.server.fallbackURL,
		UserAgent:   "cubby-cli/" + version.String(),
		Slow:        func() { a.Note("waiting for the local server to start") },
	}
}

// withServer calls use with a client, and starts a local server if none is running.
// A command that must not start a server passes connectOptions to connect.Existing instead.
func (a *app) withServer(ctx context.Context, use func(*client.Client) error) error {
	conn, err := connect.Open(ctx, a.connectOptions())
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn.Client)
}

func newLauncher(streams *stdio.Streams, c *client.Client) launch.Launcher {
	return launch.Launcher{Streams: streams, Client: c}
}
