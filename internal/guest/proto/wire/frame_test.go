package wire

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func reading(source io.Reader) *Conn {
	return NewConn(struct {
		io.Reader
		io.Writer
	}{source, io.Discard})
}

func TestFramesArriveAsSentWithoutHeartbeats(t *testing.T) {
	kinds := rapid.SampledFrom([]Kind{KindMessage, KindData, KindEnd, KindStdout, KindStderr, KindSkip, KindHeartbeat})
	rapid.Check(t, func(t *rapid.T) {
		var stream bytes.Buffer
		sent := rapid.SliceOf(kinds).Draw(t, "kinds")
		payloads := rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), len(sent), len(sent)).Draw(t, "payloads")
		for i, kind := range sent {
			if err := NewConn(&stream).WriteFrame(kind, payloads[i]); err != nil {
				t.Fatal(err)
			}
		}
		conn := reading(iotest.OneByteReader(&stream))
		for i, want := range sent {
			if want == KindHeartbeat {
				continue
			}
			if kind, payload, err := conn.ReadFrame(); err != nil || kind != want || !bytes.Equal(payload, payloads[i]) {
				t.Fatalf("frame %d is %q %q, %v", i, kind, payload, err)
			}
		}
		if _, _, err := conn.ReadFrame(); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("after the last frame: %v", err)
		}
	})
}

func TestCutStreamIsNeverACleanEnd(t *testing.T) {
	var stream bytes.Buffer
	if err := NewConn(&stream).SendData(iotest.HalfReader(strings.NewReader(strings.Repeat("x", 5000))), 0); err != nil {
		t.Fatal(err)
	}
	for cut := range stream.Len() {
		if _, err := reading(bytes.NewReader(stream.Bytes()[:cut])).ReceiveData(io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", cut, err)
		}
	}
}

func TestDataOfAnySizeArrivesWhole(t *testing.T) {
	for _, size := range []int{0, 1, ChunkSize - 1, ChunkSize, ChunkSize + 1, MaxPayload + 1} {
		var stream, got bytes.Buffer
		data, conn := bytes.Repeat([]byte("1234567"), size/7+1)[:size], NewConn(&stream)
		written, err := conn.DataWriter().Write(data)
		if err = errors.Join(err, conn.DataWriter().Close()); err != nil || written != size {
			t.Fatalf("wrote %d of %d: %v", written, size, err)
		}
		if total, err := conn.ReceiveData(&got); err != nil || total != int64(size) || !bytes.Equal(got.Bytes(), data) {
			t.Errorf("received %d of %d: %v", total, size, err)
		}
	}
}

func TestFailedSourceSendsNoEnd(t *testing.T) {
	conn := NewConn(new(bytes.Buffer))
	if err := conn.SendData(io.MultiReader(strings.NewReader("part"), iotest.ErrReader(io.ErrNoProgress)), -1); !errors.Is(err, io.ErrNoProgress) {
		t.Fatal(err)
	}
	if _, err := conn.ReceiveData(io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("the part passed for the whole: %v", err)
	}
}

func TestViolationsAreNamed(t *testing.T) {
	for name, stream := range map[string]string{
		"oversized":         "M\x00\x40\x00\x01",
		"not JSON":          "M\x00\x00\x00\x01{",
		"not a message":     "D\x00\x00\x00\x02{}",
		"malformed failure": "F\x00\x00\x00\x01[",
	} {
		if err := reading(strings.NewReader(stream)).Receive(&Done{}); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
	var stream bytes.Buffer
	if err := NewConn(&stream).WriteFrame(KindData, make([]byte, MaxPayload+1)); !errors.Is(err, ErrProtocol) || stream.Len() > 0 {
		t.Errorf("an oversized write sent %d bytes: %v", stream.Len(), err)
	}
}

func TestFailureArrivesAsAnError(t *testing.T) {
	conn, sent := NewConn(new(bytes.Buffer)), Failure{CauseDiskFull, "no room"}
	if err := conn.Send(KindFailure, sent); err != nil {
		t.Fatal(err)
	}
	_, err := conn.ReceiveData(io.Discard)
	if got, ok := errors.AsType[*Failure](err); !ok || *got != sent {
		t.Fatalf("got %v", err)
	}
}

func TestNamesNeedNotBeText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		conn, sent := NewConn(new(bytes.Buffer)), File{Name: Bytes(rapid.SliceOf(rapid.Byte()).Draw(t, "name"))}
		var got File
		if err := errors.Join(conn.Send(KindMessage, sent), conn.Receive(&got)); err != nil || got != sent {
			t.Fatalf("got %q, %v", got.Name, err)
		}
	})
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("H\x00\x00\x00\x00M\x00\x00\x00\x0f{\"path\":\"YQ==\"}Z\x00\x00\x00\x00"))
	f.Add([]byte("F\x00\x00\x00\x02{}"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for conn := reading(bytes.NewReader(stream)); ; {
			kind, payload, err := conn.ReadFrame()
			if errors.Is(err, io.EOF) {
				t.Fatal("a stream ended cleanly")
			}
			if err != nil {
				return
			}
			var again bytes.Buffer
			if err := NewConn(&again).WriteFrame(kind, payload); err != nil || !bytes.Contains(stream, again.Bytes()) {
				t.Fatalf("frame %q %q was not in the stream: %v", kind, payload, err)
			}
			if err := Decode(payload, &Request{}); err != nil && !errors.Is(err, ErrProtocol) {
				t.Fatal(err)
			}
		}
	})
}
