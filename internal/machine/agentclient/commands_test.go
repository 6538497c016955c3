package agentclient

import (
	"errors"
	"net"
	"slices"
	"strings"
	"testing"

	"cubby/internal/guest/proto/wire"
)

func TestRunReturnsBytesAsSent(t *testing.T) {
	result, err := run(t.Context(), saying(done, frame(wire.KindStdout, "\xe2\x82"), beat, frame(wire.KindStderr, "\x00\xff"),
		frame(wire.KindStdout, "\xac"), jsonFrame(wire.KindMessage, wire.Exit{Code: 7})))
	if err != nil || string(result.Stdout) != "€" || string(result.Stderr) != "\x00\xff" || result.Exit != (wire.Exit{Code: 7}) {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestOutputWithoutAnExitIsNoSuccess(t *testing.T) {
	output := done + frame(wire.KindStdout, "part")
	if _, err := run(t.Context(), cutting(output)); !errors.Is(err, errLinkBroken) {
		t.Errorf("cut: %v", err)
	}
	for name, last := range map[string]string{"an end frame": end, "a skip backwards": jsonFrame(wire.KindSkip, wire.Skip{Offset: 1})} {
		if _, err := run(t.Context(), saying(output, last)); !errors.Is(err, errProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFloodOfOutputIsBounded(t *testing.T) {
	result, err := run(t.Context(), flooding(done, frame(wire.KindStderr, strings.Repeat("x", 1<<20))))
	if !errors.Is(err, errProtocol) || len(result.Stderr) > MaxBufferedOutput {
		t.Fatalf("kept %d bytes: %v", len(result.Stderr), err)
	}
}

func flooding(first, repeated string) *Client {
	return against(func(conn net.Conn) {
		go swallow(conn)
		for open := say(conn, first); open; {
			open = say(conn, repeated)
		}
	})
}

func TestFollowCountsOffsetsAcrossASkip(t *testing.T) {
	guest := saying(frame(wire.KindMessage, `{"id":"forged"}`), frame(wire.KindStdout, "ab"),
		jsonFrame(wire.KindSkip, wire.Skip{Offset: 100}), frame(wire.KindStderr, "c"), done)
	output, err := guest.Follow(t.Context(), "cmd-1", 10, true)
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	var ends []int64
	exit, err := output.Wait(func(chunk Chunk) error { ends = append(ends, chunk.End); return nil })
	if err != nil || !exit.Truncated || !slices.Equal(ends, []int64{12, 101}) || output.Command.ID != "cmd-1" {
		t.Fatalf("command %s has ends %v, %+v, %v", output.Command.ID, ends, exit, err)
	}
}

func TestListOfCommandsIsBounded(t *testing.T) {
	listing := func(count int) ([]wire.Command, error) {
		return saying(frame(wire.KindMessage, "["+strings.Repeat("{},", count-1)+`{"id":"last"}]`)).Commands(t.Context())
	}
	if commands, err := listing(maxCommands); err != nil || commands[maxCommands-1].ID != "last" {
		t.Errorf("got %d commands, %v", len(commands), err)
	}
	if commands, err := listing(maxCommands + 1); !errors.Is(err, errProtocol) || commands != nil {
		t.Errorf("got %d commands, %v", len(commands), err)
	}
	if commands, err := saying(frame(wire.KindMessage, "[]")).Commands(t.Context()); err != nil || len(commands) > 0 {
		t.Errorf("got %d commands, %v", len(commands), err)
	}
}

func TestNothingIsAcknowledgedOverALostWrite(t *testing.T) {
	lost := errors.New("lost")
	for name, guest := range map[string]*Client{
		"run":      saying(done, jsonFrame(wire.KindMessage, wire.Exit{})),
		"commands": saying(frame(wire.KindMessage, "[]")),
		"write":    saying(done, done),
	} {
		for _, want := range []error{nil, lost} {
			guest.CheckWrites = func() error { return want }
			if err := calls[name](t.Context(), guest); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	}
}
