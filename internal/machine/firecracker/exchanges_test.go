package firecracker_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/machinetest"
	"cubby/internal/machine/vmm"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/snapshot"
)

// exchange is a line of a recording: a request, and the reply as a real Firecracker sent it.
type exchange struct {
	Request string          `json:"request"`
	Body    json.RawMessage `json:"body"`
	Reply   string          `json:"reply"`
}

var recordedSize = core.Size{CPU: 1, MemoryMB: 256, DiskMB: 256}

const cutState = "cut short"

func recordingOf(version string) string {
	return filepath.Join("testdata", version[:len("1.16")]+".jsonl")
}

func readRequest(from io.Reader) (exchange, error) {
	request, err := http.ReadRequest(bufio.NewReader(from))
	if err != nil {
		return exchange{}, err
	}
	body, err := io.ReadAll(request.Body)
	// The kernel arguments that only an emulated host adds are left out, so that a recording holds on any host.
	body = bytes.Replace(body, []byte(vmm.OnKVM("")), nil, 1)
	return exchange{Request: request.Method + " " + request.URL.Path, Body: body}, err
}

// recordingConn is a connection that adds its exchange to a recording.
type recordingConn struct {
	net.Conn
	sent, received bytes.Buffer
	recording      *bytes.Buffer
}

func (c *recordingConn) Write(data []byte) (int, error) {
	c.sent.Write(data)
	return c.Conn.Write(data)
}

func (c *recordingConn) Read(data []byte) (int, error) {
	size, err := c.Conn.Read(data)
	c.received.Write(data[:size])
	return size, err
}

func (c *recordingConn) Close() error {
	if heard, err := readRequest(&c.sent); err == nil {
		heard.Reply = c.received.String()
		_ = json.NewEncoder(c.recording).Encode(heard)
	}
	return c.Conn.Close()
}

// testRecording checks that a real Firecracker still answers as its recording says.
func testRecording(t *testing.T, h *machinetest.Harness) {
	ctx, launcher, guest := t.Context(), h.Launcher, h.Guest
	driver := newDriver(t, firecracker.RecordedOptions().Rates)
	var recording bytes.Buffer
	driver.WrapConnections(func(conn net.Conn) net.Conn { return &recordingConn{Conn: conn, recording: &recording} })
	launcher.Driver, guest.Size = driver, recordedSize
	booted, err := launcher.Boot(ctx, h.NewDir(t), guest, gateway.Policy{})
	check(t, err)
	baked, err := booted.Bake(ctx, filepath.Join(h.Dir, "recorded"))
	check(t, err)
	baked.Volumes = []machine.Volume{{Path: newVolume(t, h)}, {Path: newVolume(t, h), ReadOnly: true}}
	m, err := driver.Restore(ctx, h.NewDir(t), baked.Source)
	check(t, err)
	w, err := h.Snapshots.Begin(ctx, "recorded", snapshot.Options{})
	check(t, err)
	check(t, errors.Join(m.GrowVolume(ctx, 0, 64<<20), m.Pause(ctx), m.Capture(ctx, w), m.Resume(ctx), m.Destroy(), w.Close()))

	check(t, os.WriteFile(filepath.Join(baked.Baked, "devices"), []byte(cutState), 0o600))
	dir := h.NewDir(t)
	if _, err := driver.Restore(ctx, dir, baked.Source); err == nil || !strings.Contains(err.Error(), "Firecracker refused PUT /snapshot/load") {
		t.Errorf("a damaged state gave %v", err)
	}
	machinetest.RequireGone(t, dir)

	if kept, _ := os.ReadFile(recordingOf(h.Info.VMM)); !bytes.Equal(kept, recording.Bytes()) {
		t.Errorf("%s is not what was exchanged. If the change is meant, put these lines in it:\n%s", recordingOf(h.Info.VMM), &recording)
	}
}

// replay answers the requests of a recording, in their order, and no others.
type replay struct {
	t    *testing.T
	left []exchange
}

func (r *replay) dial() (net.Conn, error) {
	if len(r.left) == 0 {
		return nil, errors.New("the recording has ended")
	}
	want := r.left[0]
	r.left = r.left[1:]
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		if got, err := readRequest(theirs); err != nil || got.Request != want.Request || !bytes.Equal(got.Body, want.Body) {
			r.t.Errorf("the driver sent %s %s (%v), and the recording has %s %s", got.Request, got.Body, err, want.Request, want.Body)
			return
		}
		_, _ = io.WriteString(theirs, want.Reply)
	}()
	return ours, nil
}

func TestRequestsMatchTheRecordingsOfARealFirecracker(t *testing.T) {
	for _, version := range []string{"1.15.1", "1.16.1"} {
		text, err := os.ReadFile(recordingOf(version))
		check(t, err)
		r := &replay{t: t}
		for line := range bytes.Lines(text) {
			r.left = append(r.left, exchange{})
			check(t, json.Unmarshal(line, &r.left[len(r.left)-1]))
		}
		check(t, firecracker.MakeRecordedRequests(t.Context(), version, recordedSize.CPU, recordedSize.MemoryMB, r.dial))
		if refusal := fmt.Sprint(firecracker.Load(t.Context(), version, r.dial)); !strings.Contains(refusal, "Firecracker refused PUT /snapshot/load: Load snapshot error") {
			t.Errorf("%s: a refusal reads %q", version, refusal)
		}
		if len(r.left) > 0 {
			t.Errorf("%s: the driver left out %s", version, r.left[0].Request)
		}
	}
}
