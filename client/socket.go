package client

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
)

// dialSocket opens a route's WebSocket.
func (c *Client) dialSocket(ctx context.Context, r route) (*websocket.Conn, error) {
	address, err := c.urlOf(r)
	if err != nil {
		return nil, err
	}
	// Use a new connection: a transport resends a GET that fails on a reused one, and this GET may start a program.
	fresh := *c.http
	if pooled, ok := fresh.Transport.(*http.Transport); ok {
		fresh.Transport = pooled.Clone()
		defer fresh.CloseIdleConnections()
	}
	conn, resp, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: &fresh, HTTPHeader: c.header()})
	if err != nil {
		if resp != nil && resp.Body != nil && resp.StatusCode != http.StatusSwitchingProtocols {
			return nil, c.responseError(resp)
		}
		return nil, c.unreachable(ctx, err)
	}
	return conn, nil
}
