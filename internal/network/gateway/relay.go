package gateway

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	relayBufferSize = 32 << 10
	// Netstack counts only payload against a send buffer, though each write costs it
	// some hundreds of bytes more. A site that drips bytes to a guest that
	// acknowledges none could make one buffer cost a hundred megabytes.
	shortWriteSize       = 1 << 10
	maxShortWritesUnseen = 128
	// finalDataTimeout frees a guest that is stuck writing to a site that has gone, and so reads nothing.
	finalDataTimeout = 5 * time.Second
)

var relayBuffers = sync.Pool{New: func() any { return new([relayBufferSize]byte) }}

// relay copies both ways until both have ended, and closes the site's connection. What the guest sends is read from
// fromGuest. It passes on a half-close as a half-close, and a reset as a reset.
func relay(guest *flow, fromGuest io.Reader, site *net.TCPConn, abort func()) {
	var siteFinished atomic.Bool
	var directions sync.WaitGroup
	downloaded := make(chan struct{})
	directions.Go(func() {
		defer close(downloaded)
		if err := copyAll(guest, site); err != nil {
			guest.awaitAcknowledgement() // The last bytes from a site often explain its reset.
			abort()
			return
		}
		siteFinished.Store(true)
		_ = guest.CloseWrite() // If the guest has gone, guest.ended says so.
	})
	directions.Go(func() {
		if err := copyAll(site, fromGuest); err != nil {
			defer time.AfterFunc(finalDataTimeout, abort).Stop()
			<-downloaded
			guest.awaitAcknowledgement()
			abort()
			return
		}
		_ = site.CloseWrite() // If the site has gone, the other direction finds out.
	})
	<-guest.ended
	if !siteFinished.Load() || guest.wasReset() {
		abort()
	}
	directions.Wait()
	_ = site.Close() // All was written, or the connection is already reset.
}

func resetSite(site *net.TCPConn) {
	// These fail only if the connection is closed already.
	_ = site.SetLinger(0)
	_ = site.Close()
}

func copyAll(to io.Writer, from io.Reader) error {
	buffer := relayBuffers.Get().(*[relayBufferSize]byte)
	defer relayBuffers.Put(buffer)
	for {
		size, err := from.Read(buffer[:])
		if size > 0 {
			if _, err := to.Write(buffer[:size]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// pacedWriter bounds the number of short writes that wait in netstack.
type pacedWriter struct {
	guest       *guestConn
	shortWrites int
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	if len(p) < shortWriteSize {
		w.shortWrites++
		if w.shortWrites > maxShortWritesUnseen {
			w.guest.awaitAcknowledgement()
			w.shortWrites = 0
		}
	}
	return w.guest.Write(p)
}
