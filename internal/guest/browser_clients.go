package guest

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

const (
	// restartWaitLimit is how long a remote client waits for a browser that has crashed.
	restartWaitLimit = 30 * time.Second
	// redirectInterval is how often the download folder is set again while a remote client is connected.
	redirectInterval = time.Second
	// hangUpLimit is how long the browser has to close its side of a connection.
	hangUpLimit = 5 * time.Second
)

// resident returns the resident browser's supervisor, or an error for the user if the sandbox has none.
func (a *agent) resident() (*browser, error) {
	a.changing.Lock()
	defer a.changing.Unlock()
	if a.browser == nil {
		return nil, failf(wire.CauseConflict,
			"this sandbox has no resident browser; create one from the template browser, or from one built on that")
	}
	return a.browser, nil
}

func (a *agent) listDownloads(c *call) error {
	if _, err := a.resident(); err != nil {
		return err
	}
	return c.reply(downloaded.All())
}

// serveRemoteClient relays the connection of a DevTools client that is outside the guest.
//
// Chromium has one setting for where downloads go, and resets it when any client that has set it disconnects.
// So the agent keeps setting it for as long as there are remote clients.
func (b *browser) serveRemoteClient(c *call) error {
	socket, address, err := b.dialForRemoteClient(c.gone)
	if err != nil {
		return err
	}
	left := make(chan struct{})
	b.redirectDownloads()
	go func() {
		for {
			select {
			case <-left:
				return
			case <-time.After(redirectInterval):
				b.redirectDownloads()
			}
		}
	}()
	err = relay(c, socket, func() { hangUp(socket) })
	close(left)
	// The browser resets the setting only when it has closed its side too, so wait for that.
	hangUp(socket)
	_, _ = io.Copy(io.Discard, socket) // any outcome ends the wait
	closeAll(socket)
	b.remoteClients.Delete(address)
	b.redirectDownloads()
	return err
}

// hangUp closes the sending side of a socket, and limits how long reads wait for the peer to close its side.
func hangUp(socket *os.File) {
	// Both calls fail only if the connection has already ended.
	_ = ioctl.WithFD(socket, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
	_ = socket.SetReadDeadline(time.Now().Add(hangUpLimit))
}

// dialForRemoteClient connects to the browser, and waits for it if it is restarting.
// It records the socket as a remote client's, and returns its address in the form that browserClients uses.
func (b *browser) dialForRemoteClient(gone <-chan struct{}) (*os.File, string, error) {
	timeout := time.After(restartWaitLimit)
	for {
		if b.session() != nil {
			if socket, err := dialLoopback(browserPort); err == nil {
				address := addressOf(socket)
				b.remoteClients.Store(address, true)
				return socket, address, nil
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-timeout:
		case <-gone:
		}
		return nil, "", failf(wire.CauseConflict,
			"the sandbox's browser is not running; %s there may say why", browserLog)
	}
}

// addressOf returns a loopback socket's own address, as /proc/net/tcp writes it, or "".
func addressOf(socket *os.File) (address string) {
	// A client without an address counts as a script in the guest, which affects only downloads and dialogs.
	_ = ioctl.WithFD(socket, func(fd int) error {
		local, err := unix.Getsockname(fd)
		if own, ok := local.(*unix.SockaddrInet4); ok {
			address = loopbackInTable(own.Port)
		}
		return err
	})
	return address
}

// loopbackInTable formats a port of 127.0.0.1 as /proc/net/tcp does.
func loopbackInTable(port int) string { return fmt.Sprintf("0100007F:%04X", port) }

// redirectDownloads sends downloads to the usual folder.
// It does nothing while a script in the guest is attached, since the script may have chosen its own folder.
func (b *browser) redirectDownloads() {
	isScript := func(client string) bool {
		_, isRemote := b.remoteClients.Load(client)
		return !isRemote
	}
	if tools := b.session(); tools != nil && !slices.ContainsFunc(browserClients(), isScript) {
		setDownloadFolder(tools)
	}
}

func setDownloadFolder(tools *devtools.Conn) {
	_ = os.Mkdir(wire.DownloadsDir, 0o755) // the folder exists already, or else each download is listed as failed
	giveToBrowser(wire.DownloadsDir)
	tools.Root().Tell("Browser.setDownloadBehavior",
		devtools.Params{"behavior": "allowAndName", "downloadPath": wire.DownloadsDir, "eventsEnabled": true})
}
