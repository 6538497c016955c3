package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cubby/internal/cli/mcp"
)

const (
	mcpTokenVariable = "CUBBY_MCP_TOKEN"
	minMCPToken      = 16
)

type mcpHTTPFlags struct {
	listen      nonEmpty
	idleTimeout seconds
	maxSessions positive

	token    string
	listener net.Listener
}

func (f *mcpHTTPFlags) addTo(cmd *cobra.Command) {
	f.idleTimeout, f.maxSessions = 3600, 16
	flags := cmd.Flags()
	flags.Var(&f.listen, "listen", "serve streamable HTTP at `ADDR`, such as 127.0.0.1:7412")
	flags.Var(&f.idleTimeout, "idle-timeout", "with --listen: end a session that has sent nothing for this long")
	flags.Var(&f.maxSessions, "max-sessions", "with --listen: allow at most `N` sessions at a time")
}

// open checks the token and binds the port. It runs before any local server is started.
func (f *mcpHTTPFlags) open(app *app) (err error) {
	f.token = strings.TrimSpace(os.Getenv(mcpTokenVariable))
	// A local server that this process starts would inherit the variable.
	if err := os.Unsetenv(mcpTokenVariable); err != nil {
		return fmt.Errorf("unset %s: %w", mcpTokenVariable, err)
	}
	switch {
	case f.token == "" && term.IsTerminal(int(os.Stderr.Fd())):
		f.token = rand.Text()
		app.Warn("%s is not set, so the token for this run is %s", mcpTokenVariable, f.token)
	case f.token == "":
		return errors.New("--listen needs a token for its clients; set " + mcpTokenVariable +
			", such as to the output of: openssl rand -hex 16")
	case f.token == strings.TrimSpace(os.Getenv("CUBBY_API_KEY")) || strings.HasPrefix(f.token, "cubby_"):
		return errors.New(mcpTokenVariable +
			" looks like an API key, with which a client could widen its policy; give it a value of its own")
	case len(f.token) < minMCPToken || strings.ContainsFunc(f.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fmt.Errorf("%s must be %d or more ASCII characters with no spaces, "+
			"such as the output of: openssl rand -hex 16", mcpTokenVariable, minMCPToken)
	}
	f.listener, err = net.Listen("tcp", string(f.listen))
	if err != nil {
		return fmt.Errorf("--listen: %w; give a free HOST:PORT, such as 127.0.0.1:7412", err)
	}
	return nil
}

func (f *mcpHTTPFlags) serve(ctx context.Context, app *app, config mcp.Config) error {
	if !f.listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		app.Warn("warning: other machines can reach this, and its token and pages travel unencrypted; " +
			"listen on 127.0.0.1, behind a proxy with TLS")
	}
	app.Note("serving MCP at http://%s%s", f.listener.Addr(), mcp.Path)
	return mcp.ServeHTTP(ctx, config, f.listener, mcp.HTTPOptions{
		Token: f.token, MaxSessions: int(f.maxSessions), IdleTimeout: time.Duration(f.idleTimeout) * time.Second,
	})
}
