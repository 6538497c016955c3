package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
)

var portColumns = []column[client.Port]{
	{"port", func(p client.Port) any { return p.Port }},
	{"proxy url", func(p client.Port) any { return p.ProxyURL }},
}

func newCDPURLCommand(app *app) *cobra.Command {
	return app.command("cdp-url ID", "Print the URL of a sandbox's browser, for Playwright or Puppeteer", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			found, err := c.GetSandbox(ctx, args[0])
			if err != nil {
				return err
			}
			return app.PrintLine(found.CDPURL)
		})
}

func newRevokeTokensCommand(app *app) *cobra.Command {
	return app.commandForEach("revoke-tokens ID...",
		"Revoke sandboxes' CDP, live and proxy URLs, and close the connections that use them",
		func(c *client.Client, ctx context.Context, id string) error {
			_, err := c.RevokeTokens(ctx, id)
			return err
		})
}

func newPortsCommand(app *app) *cobra.Command {
	return listCommand(app, "ports ID", "List a sandbox's listening ports, with a URL for each", takes(1, 1), portColumns,
		func(ctx context.Context, c *client.Client, args []string) ([]client.Port, error) {
			return c.ListPorts(ctx, args[0])
		})
}

func newForwardCommand(app *app) *cobra.Command {
	var local, remote int
	cmd := app.command("forward ID [LOCAL:]PORT", "Forward a local port to a sandbox, until interrupted", takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			return forward(ctx, app.Streams, c, args[0], local, remote)
		})
	cmd.Long = cmd.Short + `.

The command listens on 127.0.0.1 and prints its address. LOCAL defaults to PORT,
and a LOCAL of 0 picks any free port.`
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if local, remote, err = parsePortPair(args[1]); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
	return cmd
}

func parsePortPair(text string) (local, remote int, err error) {
	left, right, both := strings.Cut(text, ":")
	if !both {
		right = left
	}
	from, localErr := strconv.ParseUint(left, 10, 16)
	to, remoteErr := strconv.ParseUint(right, 10, 16)
	if localErr != nil || remoteErr != nil || to == 0 {
		return 0, 0, fmt.Errorf("%q is not a port, such as 8000, or a local and a remote one, such as 3000:8000; "+
			"a local 0 takes any free port", text)
	}
	return int(from), int(to), nil
}

// forward prints the local address, and serves it until ctx or the sandbox ends.
func forward(ctx context.Context, streams *stdio.Streams, c *client.Client, sandboxID string, local, remote int) error {
	if _, err := c.GetPort(ctx, sandboxID, remote); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(local)))
	if err != nil {
		return fmt.Errorf("%w; give another local port, as in 0:%d", err, remote)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // closing only has to end Accept
	if err := streams.PrintLine(listener.Addr().String()); err != nil {
		return err
	}
	for {
		near, err := listener.Accept()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("accept a local connection: %w", err)
		}
		go func() {
			defer near.Close()
			far, err := c.DialPort(ctx, sandboxID, remote)
			switch code := client.ErrorCode(err); {
			case err == nil:
				defer far.Close()
				splice(near, far)
			case code == client.CodeNotFound || code == client.CodeSandboxEnded || code == client.CodeUnauthorized:
				stop(err)
			default:
				streams.Warn("%v", err)
			}
		}()
	}
}

// splice copies in both directions, and returns when either side closes.
func splice(one, other net.Conn) {
	ended := make(chan struct{}, 2)
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // each side notices a broken connection by itself
		ended <- struct{}{}
	}
	go relay(one, other)
	go relay(other, one)
	<-ended
}
