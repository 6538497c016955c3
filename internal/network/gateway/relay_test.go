package gateway

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"
)

// expectBulkEcho sends size bytes, half-closes, and reads them all back.
func expectBulkEcho(t *testing.T, conn stream, size int64) {
	t.Helper()
	sent := must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), size)))
	wrote := make(chan error, 1)
	go func() {
		_, err := conn.Write(sent)
		wrote <- errors.Join(err, conn.CloseWrite())
	}()
	got, err := io.ReadAll(conn)
	check(t, errors.Join(err, <-wrote))
	if !bytes.Equal(got, sent) {
		t.Fatalf("sent %d bytes, and %d different ones came back", len(sent), len(got))
	}
}

func TestRelayCarriesBulkDataAndCountsIt(t *testing.T) {
	const size = 8 << 20
	port := startSite(t, echo)
	r := newRig(t, publicInternet())
	expectBulkEcho(t, r.dial(localhost, port), size)
	if entry := r.gateway.Log()[0]; entry.BytesIn != size || entry.BytesOut != size || entry.Time.IsZero() {
		t.Errorf("got %+v, want %d bytes each way", entry, size)
	}
}

func TestGuestCanSendAfterTheSiteHasFinished(t *testing.T) {
	received := make(chan []byte, 1)
	port := startSite(t, func(conn stream) {
		_, _ = io.WriteString(conn, "bye") // The guest checks it.
		_ = conn.CloseWrite()
		all, _ := io.ReadAll(conn) // An error shows as a short read.
		received <- all
	})
	r := newRig(t, publicInternet())
	conn := r.dial(localhost, port)
	if got := must(io.ReadAll(conn)); string(got) != "bye" {
		t.Fatalf("the guest read %q", got)
	}
	must(conn.Write(make([]byte, 1<<20)))
	check(t, conn.Close())
	if got := len(<-received); got != 1<<20 {
		t.Errorf("the site received %d bytes", got)
	}
	if entry := r.gateway.Log()[0]; entry.BytesIn != 3 || entry.BytesOut != 1<<20 {
		t.Errorf("got %+v", entry)
	}
}

func TestSiteResetReachesTheGuestAfterItsLastWords(t *testing.T) {
	port := startSite(t, func(conn stream) {
		_, _ = io.CopyN(conn, conn, 5) // The guest checks it.
		resetSite(conn.(*net.TCPConn))
	})
	conn := newRig(t, publicInternet()).dial(localhost, port)
	expectEcho(t, conn)
	if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) || isTimeout(err) {
		t.Errorf("got %v, want a reset", err)
	}
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

func TestUploadToASiteThatHasGoneFails(t *testing.T) {
	port := startSite(t, func(conn stream) { hangUp(conn) })
	conn := newRig(t, publicInternet()).dial(localhost, port)
	if _, err := io.Copy(conn, rand.NewChaCha8([32]byte{})); isTimeout(err) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestResetsReachTheSite(t *testing.T) {
	for name, cut := range map[string]func(rig){
		"from the guest": func(r rig) { r.stack.Close() },
		"from Close":     func(r rig) { hangUp(r.gateway) },
	} {
		t.Run(name, func(t *testing.T) {
			ended := make(chan error, 1)
			port := startSite(t, func(conn stream) {
				_, err := io.Copy(conn, io.LimitReader(conn, 1<<20))
				ended <- err
			})
			r := newRig(t, publicInternet())
			expectEcho(t, r.dial(localhost, port))
			cut(r)
			if err := <-ended; !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("the site got %v, want a reset", err)
			}
			eventually(t, "the slot came free", func() bool { return r.gateway.connectionsInUse() == 0 })
		})
	}
}

func TestShortWritesWaitForTheGuest(t *testing.T) {
	r := newRig(t, Policy{})
	r.listen(1, echo)
	conn := dialGuest(t, r.gateway, 1)
	expectEcho(t, conn)
	r.paused.Store(true)
	paced := &pacedWriter{guest: conn.(*guestConn)}
	for range maxShortWritesUnseen {
		must(paced.Write([]byte{1}))
	}
	wrote := make(chan error)
	go func() {
		_, err := paced.Write([]byte{1})
		wrote <- err
	}()
	select {
	case err := <-wrote:
		t.Fatalf("short writes heap up while the guest acknowledges none (%v)", err)
	case <-time.After(50 * time.Millisecond):
	}
	r.paused.Store(false)
	check(t, <-wrote)
	must(io.ReadFull(conn, make([]byte, maxShortWritesUnseen+1)))
	expectBulkEcho(t, conn, 1<<20)
}
