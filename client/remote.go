package client

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/coder/websocket"
)

// RevokeTokens revokes the tokens in a sandbox's cdp_url and proxy URLs, and closes the connections that use them.
// It returns the sandbox with a new token.
func (c *Client) RevokeTokens(ctx context.Context, sandboxID string) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPost, sandboxID, "revoke-tokens"), nil)
}

// ListDownloads returns the resident browser's downloads, oldest first.
func (c *Client) ListDownloads(ctx context.Context, sandboxID string) ([]Download, error) {
	return call[[]Download](ctx, c, inBrowser(http.MethodGet, sandboxID, "downloads"), nil)
}

// OpenDownload waits for a download to finish, and then opens it like [Client.OpenFile].
// It takes an id or a name. A name selects the newest download of that name.
func (c *Client) OpenDownload(ctx context.Context, sandboxID, idOrName string) (io.ReadCloser, error) {
	return c.openStream(ctx, inBrowser(http.MethodGet, sandboxID, "downloads", idOrName))
}

// ListPorts returns the ports on which something in the sandbox listens.
func (c *Client) ListPorts(ctx context.Context, sandboxID string) ([]Port, error) {
	return call[[]Port](ctx, c, inSandbox(http.MethodGet, sandboxID, "ports"), nil)
}

// GetPort returns a port, whether or not anything listens on it yet.
func (c *Client) GetPort(ctx context.Context, sandboxID string, port int) (Port, error) {
	return call[Port](ctx, c, inSandbox(http.MethodGet, sandboxID, "ports", strconv.Itoa(port)), nil)
}

// DialPort connects to a TCP port of the sandbox's loopback. The connection ends with ctx, and cannot be half closed.
func (c *Client) DialPort(ctx context.Context, sandboxID string, port int) (net.Conn, error) {
	socket, err := c.dialSocket(ctx, inSandbox(http.MethodGet, sandboxID, "tunnel", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return websocket.NetConn(ctx, socket, websocket.MessageBinary), nil
}
