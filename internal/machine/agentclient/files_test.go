package agentclient

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

func TestCutDownloadIsAnError(t *testing.T) {
	if err := cutting(done, frame(wire.KindData, "part")).ReadFile(t.Context(), "a", io.Discard); !errors.Is(err, errLinkBroken) {
		t.Fatal(err)
	}
}

func TestFailedSinkIsNotBlamedOnTheGuest(t *testing.T) {
	reader, sink := io.Pipe()
	reader.CloseWithError(io.ErrShortWrite)
	if err := saying(done, frame(wire.KindData, "data"), end).ReadFile(t.Context(), "a", sink); !errors.Is(err, io.ErrShortWrite) {
		t.Fatal(err)
	}
}

func TestFailedSourceIsReportedAndNeverEnded(t *testing.T) {
	for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("the form was cut: %w", io.EOF)} {
		received := make(chan error, 1)
		guest := against(func(conn net.Conn) {
			say(conn, done)
			received <- errOf(wire.NewConn(conn).ReceiveData(io.Discard))
		})
		source := io.MultiReader(strings.NewReader("part"), iotest.ErrReader(cause))
		if _, err := guest.WriteFile(t.Context(), "a", source, -1, 0); !errors.Is(err, cause) {
			t.Errorf("%v became %v", cause, err)
		}
		if <-received == nil {
			t.Errorf("after %v, the guest took a part for the whole", cause)
		}
	}
}

func TestRefusalEndsAnUploadThatIsBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guest := against(func(conn net.Conn) {
			say(conn, done)
			time.Sleep(time.Second)
			say(conn, jsonFrame(wire.KindFailure, wire.Failure{Cause: wire.CauseDiskFull}))
			<-t.Context().Done()
		})
		start := time.Now()
		if err := calls["write"](t.Context(), guest); core.CodeOf(err) != core.CodeGuestDiskFull || time.Since(start) >= silenceLimit {
			t.Fatalf("after %v on the bubble's clock: %v", time.Since(start), err)
		}
	})
}

func TestEndlessListingIsBounded(t *testing.T) {
	for name, frames := range map[string]string{
		"many": strings.Repeat(done, 1000),
		"long": entry(wire.File{Name: wire.Bytes(strings.Repeat("x", 64<<10))}),
	} {
		client := flooding(beat, frames)
		client.listingBytes = 1 << 20 // the default takes seconds to decode under -race
		if _, err := client.List(t.Context(), "a"); core.CodeOf(err) != core.CodeTooLarge {
			t.Errorf("%s: %v", name, err)
		}
	}
}
