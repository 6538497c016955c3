package agentclient

import (
	"context"
	"net"
	"time"

	"cubby/internal/guest/proto/wire"
)

// Connect opens a connection to a port of the guest's loopback. It ends with ctx.
func (c *Client) Connect(ctx context.Context, port uint16) (net.Conn, error) {
	return c.tunnel(ctx, wire.Request{Op: wire.OpConnect, Port: port})
}

// Watch is Connect to a browser, for a passive client whose presence must change nothing.
func (c *Client) Watch(ctx context.Context, port uint16) (net.Conn, error) {
	return c.tunnel(ctx, wire.Request{Op: wire.OpConnect, Port: port, Watch: true})
}

// FollowBrowsers calls use with the DevTools ports of the guest's browsers, and again at each change, until ctx ends.
func (c *Client) FollowBrowsers(ctx context.Context, use func(ports []uint16)) error {
	const limit = 8
	call, err := c.open(ctx, wire.Request{Op: wire.OpBrowsers})
	if err != nil {
		return err
	}
	defer call.close()
	for {
		var ports []uint16
		if err := call.receive(&ports); err != nil {
			return err
		}
		use(ports[:min(len(ports), limit)])
	}
}

func (c *Client) tunnel(ctx context.Context, request wire.Request) (net.Conn, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := call.receive(&wire.Done{}); err != nil {
		call.close()
		return nil, err
	}
	theirs, ours := net.Pipe()
	// Whichever direction ends first, the caller sees its end of the pipe close.
	hangUp := func(error) {
		call.close()
		_ = ours.Close()
	}
	go func() { hangUp(call.SendData(ours, 64<<10)) }()
	go func() {
		_, err := call.ReceiveData(ours)
		hangUp(err)
	}()
	return theirs, nil
}

// Ports returns the ports on which the guest's own programs listen.
func (c *Client) Ports(ctx context.Context) (ports []uint16, err error) {
	const limit = 1000
	err = c.ask(ctx, time.Minute, wire.Request{Op: wire.OpPorts}, &ports)
	return ports[:min(len(ports), limit)], err
}

// Downloads returns the resident browser's downloads, oldest first.
func (c *Client) Downloads(ctx context.Context) (downloads []wire.Download, err error) {
	err = c.ask(ctx, time.Minute, wire.Request{Op: wire.OpDownloads}, &downloads)
	for _, download := range downloads {
		if download.State != wire.Downloading && download.State != wire.Downloaded && download.State != wire.DownloadFailed {
			return nil, errProtocol
		}
	}
	return downloads, err
}
