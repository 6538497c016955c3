package agentclient

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

func TestEveryCallSurvivesABadGuest(t *testing.T) {
	unreachable := func(cause error) *Client {
		return New(func(context.Context, uint16) (net.Conn, error) { return nil, &net.OpError{Op: "dial", Err: cause} }, "")
	}
	for guest, test := range map[string]struct {
		client *Client
		want   error
	}{
		"silent":        {saying(), errSilent},
		"half a frame":  {saying("M\x00\x00"), errSilent},
		"hangs up":      {cutting(beat), errLinkBroken},
		"speaks HTTP":   {saying("HTTP/1.1 200 OK\r\n\r\n"), errProtocol},
		"unknown frame": {saying(frame('?', "")), errProtocol},
		"not JSON":      {saying(frame(wire.KindMessage, "{")), errProtocol},
		"refuses":       {unreachable(syscall.ECONNREFUSED), errLinkBroken},
		"unreachable":   {unreachable(syscall.EHOSTUNREACH), errLinkBroken},
		"dial times out": {New(func(ctx context.Context, _ uint16) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, ""), errSilent},
	} {
		// A bubble has its own clock, and fails if a goroutine is left.
		synctest.Test(t, func(t *testing.T) {
			for name, call := range calls {
				err := call(t.Context(), test.client)
				if !errors.Is(err, test.want) {
					t.Fatalf("%s, %s: %v", guest, name, err)
				}
				checkPresentable(t, name, err)
			}
		})
	}
}

func TestHeartbeatsCannotHoldACallForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalling := against(func(conn net.Conn) {
			go swallow(conn)
			for say(conn, beat) {
				time.Sleep(5 * time.Second)
			}
		})
		for _, name := range []string{"run", "commands", "stat", "list"} {
			start := time.Now()
			if err := calls[name](t.Context(), stalling); !errors.Is(err, errSilent) || time.Since(start) <= silenceLimit {
				t.Errorf("%s, after %v: %v", name, time.Since(start), err)
			}
		}
		reason := errors.New("the sandbox was deleted")
		for name, call := range calls {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, reason)
			if err := call(ctx, stalling); !errors.Is(err, reason) {
				t.Errorf("%s, cancelled: %v", name, err)
			}
			cancel()
		}
		time.Sleep(time.Minute) // for the guests to notice
	})
}

func TestFailuresKeepTheirCauseAndAreCleaned(t *testing.T) {
	message := "no\x1b[2J\ndial: i/o\ttimeout, connect: connection refused, no route to host" + strings.Repeat("!", 1<<16)
	for cause, want := range map[wire.Cause]core.Code{
		wire.CauseNoFile: core.CodeFileNotFound, wire.CauseDiskFull: core.CodeGuestDiskFull,
		wire.CauseRefused: core.CodeGuestFailed, "unauthorized": core.CodeGuestFailed,
	} {
		for name, call := range calls {
			err := call(t.Context(), saying(jsonFrame(wire.KindFailure, wire.Failure{Cause: cause, Message: message})))
			if core.CodeOf(err) != want {
				t.Fatalf("%s, %s: %.100v", cause, name, err)
			}
			checkPresentable(t, name, err)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(done + frame(wire.KindStdout, "out") + jsonFrame(wire.KindSkip, wire.Skip{Offset: 9}) + done)
	f.Add(done + frame(wire.KindData, "data") + end)
	f.Add(frame(wire.KindMessage, `[{"id":"a","exit":{"code":1}}]`))
	f.Add(entry(wire.File{Name: "a", Size: 1, MTime: -1 << 62}) + frame(wire.KindData, "x") + end + end)
	f.Add(jsonFrame(wire.KindFailure, wire.Failure{Cause: wire.CauseBusy, Message: "i/o timeout"}))
	f.Fuzz(func(t *testing.T, reply string) {
		for name, call := range calls {
			if err := call(t.Context(), cutting(reply)); err != nil {
				checkPresentable(t, name, err)
			}
		}
	})
}
