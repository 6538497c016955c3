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
	// restartPatience is how long a visitor waits for a browser that has crashed.
	restartPatience = 30 * time.Second
	claimInterval   = time.Second
	farewellLimit   = 5 * time.Second
)

func (a *agent) resident() (*browser, error) {
	a.changing.Lock()
	defer a.changing.Unlock()
	if a.browser == nil {
		return nil, failf(wire.CauseConflict, "this sandbox has no resident browser; create one from the template browser, or from one built on that")
	}
	return a.browser, nil
}

func (a *agent) listDownloads(c *call) error {
	if _, err := a.resident(); err != nil {
		return err
	}
	return c.reply(downloaded.All())
}

// host carries the connection of a visitor: a client that is outside the guest.
//
// Chromium has one setting for where downloads go, and forgets it when any client
// that has set it leaves. So it is made again for as long as there are visitors.
func (b *browser) host(c *call) error {
	socket, address, err := b.admit(c.gone)
	if err != nil {
		return err
	}
	left := make(chan struct{})
	b.claimDownloads()
	go func() {
		for {
			select {
			case <-left:
				return
			case <-time.After(claimInterval):
				b.claimDownloads()
			}
		}
	}()
	err = carry(c, socket, func() { farewell(socket) })
	close(left)
	// Once the browser has hung up too, it has forgotten.
	farewell(socket)
	_, _ = io.Copy(io.Discard, socket) // any outcome ends the wait
	closeAll(socket)
	b.visitors.Delete(address)
	b.claimDownloads()
	return err
}

func farewell(socket *os.File) {
	// Both fail only if it is over already.
	_ = ioctl.WithFD(socket, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
	_ = socket.SetReadDeadline(time.Now().Add(farewellLimit))
}

// admit connects a visitor, and returns its address as browserClients gives it.
func (b *browser) admit(gone <-chan struct{}) (socket *os.File, address string, err error) {
	for patience := time.After(restartPatience); ; {
		if b.session() != nil {
			if socket, err = dialLoopback(browserPort); err == nil {
				break
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-patience:
		case <-gone:
		}
		return nil, "", failf(wire.CauseConflict, "the sandbox's browser is not running; %s there may say why", browserLog)
	}
	address = addressOf(socket)
	b.visitors.Store(address, true)
	return socket, address, nil
}

func addressOf(socket *os.File) (address string) {
	// Without its address it counts as a script in the guest, which does no harm but to downloads and dialogs.
	_ = ioctl.WithFD(socket, func(fd int) error {
		local, err := unix.Getsockname(fd)
		if own, ok := local.(*unix.SockaddrInet4); ok {
			address = loopbackInTable(own.Port)
		}
		return err
	})
	return address
}

func loopbackInTable(port int) string { return fmt.Sprintf("0100007F:%04X", port) }

// claimDownloads has them land in the usual folder, unless a script in the guest is attached, which may want them in its own.
func (b *browser) claimDownloads() {
	isScript := func(client string) bool { _, visits := b.visitors.Load(client); return !visits }
	if tools := b.session(); tools != nil && !slices.ContainsFunc(browserClients(), isScript) {
		directDownloads(tools)
	}
}

func directDownloads(tools *devtools.Conn) {
	_ = os.Mkdir(wire.DownloadsDir, 0o755) // it is there, or else each download is listed as failed
	giveToBrowser(wire.DownloadsDir)
	tools.Root().Tell("Browser.setDownloadBehavior", devtools.Params{"behavior": "allowAndName", "downloadPath": wire.DownloadsDir, "eventsEnabled": true})
}
