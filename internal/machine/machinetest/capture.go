package machinetest

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/snapshot"
)

// Capture saves a guest as a layer over parent, which may be nil, and lets the guest run on. It returns the snapshot,
// and the size of the new layer.
func (h *Harness) Capture(
	t testing.TB, guest *instance.Instance, parent *snapshot.Snapshot,
) (instance.Snapshot, int64) {
	t.Helper()
	id := core.NewID("snap")
	w, err := h.Snapshots.Begin(t.Context(), id, snapshot.Options{Parent: parent, Hurried: true})
	check(t, err)
	defer func() { check(t, w.Close()) }()
	check(t, guest.Halt(t.Context(), wire.Freeze{Capture: true}))
	captureErr := guest.Capture(t.Context(), w)
	check(t, errors.Join(captureErr, guest.Proceed(t.Context())))
	summary, err := w.Commit(t.Context())
	check(t, err)
	h.LastCapture = summary
	captured := h.Snapshot
	captured.Token, captured.Forked = guest.Agent.Token(), true
	captured.Changes, err = h.Snapshots.Open(id, summary.Checksum)
	check(t, err)
	t.Cleanup(func() { check(t, captured.Changes.Close()) })
	return captured, summary.Layers[len(summary.Layers)-1].Bytes
}

// Start restores any snapshot, and returns the copy with its folder.
func (h *Harness) Start(t testing.TB, from instance.Snapshot, volumes ...wire.Volume) (*instance.Instance, string) {
	t.Helper()
	dir := h.NewDir(t)
	renewal := agentclient.Renewal{Token: rand.Text(), Volumes: volumes}
	guest, err := h.Launcher.Restore(t.Context(), dir, from, gateway.Policy{}, renewal)
	check(t, err)
	t.Cleanup(func() { check(t, guest.Destroy()) })
	return guest, dir
}

func wantOutput(t *testing.T, what string, guest *instance.Instance, cmd, want string) {
	t.Helper()
	if got := Shell(t, guest, cmd); got != want {
		t.Errorf("%s has %q, want %q", what, got, want)
	}
}

func (h *Harness) testCaptures(t *testing.T) {
	const (
		change = "head -c 4M /dev/urandom | tee disk > /dev/shm/memory; "
		// With the cache dropped, the disk itself has to be right.
		look = "sync; echo 3 >/proc/sys/vm/drop_caches; md5sum disk cached /dev/shm/memory /dev/shm/bulk; " +
			"ls; pgrep -cx sleep; dmesg | grep -c 'EXT4-fs error' || true"
	)
	source, _ := h.Restore(t)
	Shell(t, source, change+"head -c 20M /dev/urandom > /dev/shm/bulk; sync; rm baked; date > cached")
	first, firstBytes := h.Capture(t, source, nil)
	atFirst := Shell(t, source, look)
	Shell(t, source, change+"sync; sleep 100000 >/dev/null 2>&1 &")
	second, secondBytes := h.Capture(t, source, first.Changes)
	atSecond := Shell(t, source, look)
	if atFirst == atSecond || firstBytes < 28<<20 || secondBytes < 8<<20 || secondBytes > firstBytes-10<<20 {
		t.Errorf("the layers have %d and %d bytes", firstBytes, secondBytes)
	}
	Shell(t, source, change+"sync")

	first.Forked = false
	older, _ := h.Start(t, first)
	newer, _ := h.Start(t, second)
	wantOutput(t, "a copy of the first", older, look, atFirst)
	wantOutput(t, "a copy of the second", newer, look, atSecond)
	Shell(t, newer, change)
	third, _ := h.Capture(t, newer, second.Changes)
	grandchild, _ := h.Start(t, third)
	wantOutput(t, "a copy of a copy", grandchild, look, Shell(t, newer, look))
	sibling, _ := h.Start(t, second)
	wantOutput(t, "a later copy of the second", sibling, look, atSecond)
}

func (h *Harness) testSourceRunsOn(t *testing.T) {
	source, _ := h.Restore(t)
	const count = "for i in $(seq 40); do echo $i; sleep 0.05; done"
	output, err := source.Agent.Stream(t.Context(), agentclient.NewCommandID(), wire.Start{Cmd: count}, nil)
	check(t, err)
	defer output.Close()
	var text strings.Builder
	captures := 0
	exit, err := output.Wait(func(chunk agentclient.Chunk) error {
		text.Write(chunk.Data)
		if captures < 3 {
			captures++
			h.Capture(t, source, nil)
		}
		return nil
	})
	if want := Shell(t, source, "seq 40") + "\n"; err != nil || exit.Code != 0 || text.String() != want {
		t.Errorf("the command gave %q, and ended with %+v, %v", &text, exit, err)
	}

	check(t, source.Halt(t.Context(), wire.Freeze{}))
	time.Sleep(3 * time.Second)
	check(t, source.Proceed(t.Context()))
	before := time.Now()
	if clock := guestClock(t, source); clock.Before(before.Add(-time.Second)) {
		t.Errorf("after a pause the guest's clock said %v at %v", clock, before)
	}
}

// busyServer echoes on port 7000, and keeps connecting to itself over loopback.
const busyServer = `import socket, socketserver, threading
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(4096): self.request.sendall(data)
socketserver.ThreadingTCPServer.request_queue_size = 64
server = socketserver.ThreadingTCPServer(("", 7000), Echo)
threading.Thread(target=server.serve_forever).start()
open("listening", "w")
while True:
    with socket.create_connection(("127.0.0.1", 7000)) as own: own.sendall(b"x"); own.recv(1)`

// testCaptureUnderTraffic keeps packets arriving for many connections all through a capture.
func (h *Harness) testCaptureUnderTraffic(t *testing.T) {
	const port, connections = 7000, 16
	source, _ := h.Restore(t)
	Shell(t, source, "setsid python3 -c '"+busyServer+"' >/dev/null 2>&1 & until [ -e listening ]; do sleep 0.1; done")
	for range connections {
		conn, err := source.Gateway.DialGuest(t.Context(), port)
		check(t, err)
		defer conn.Close()
		go func() {
			for range time.Tick(5 * time.Millisecond) {
				if _, err := conn.Write([]byte{0}); err != nil {
					return
				}
			}
		}()
	}
	captured, _ := h.Capture(t, source, nil)
	restored, _ := h.Start(t, captured)
	// Each call is a new connection, which the guest may give to any of its queues.
	for range connections {
		wantOutput(t, "the copy", restored, "echo answers", "answers")
	}
	wantOutput(t, "the source", source, "echo answers", "answers")
}

func (h *Harness) testPauseIsInvisible(t *testing.T) {
	source, _ := h.Restore(t)
	Shell(t, source, "setsid tail -f /dev/null >/dev/null 2>&1 & "+
		"until pgrep -x tail; do sleep 0.1; done; pkill -STOP -x tail")
	began := time.Now()
	const job = "set -m; sh -c 'touch started; until [ -e go ]; do sleep 0.1; done'; echo $?"
	output, err := source.Agent.Stream(t.Context(), agentclient.NewCommandID(), wire.Start{Cmd: job}, nil)
	check(t, err)
	defer output.Close()
	Shell(t, source, "until [ -e started ]; do sleep 0.1; done")
	const pause = time.Second
	for range 3 {
		check(t, source.Halt(t.Context(), wire.Freeze{}))
		time.Sleep(pause)
		check(t, source.Proceed(t.Context()))
	}
	wantOutput(t, "a process that its user had stopped", source, "touch go; ps -o state= -C tail", "T")
	var text strings.Builder
	exit, err := output.Wait(func(chunk agentclient.Chunk) error {
		text.Write(chunk.Data)
		return nil
	})
	if awake := time.Since(began) - 3*pause; err != nil || text.String() != "0\n" || exit.Duration > awake {
		t.Errorf("the job gave %q after %v, in a guest that ran for at most %v (%v)", &text, exit.Duration, awake, err)
	}
}

// openFilesServer holds a deleted file, a mapped file, a pipe with queued data and a deleted working folder. It sends
// their contents to its first client.
const openFilesServer = `import mmap, os, socket
os.mkdir("gone"); os.mkfifo("fifo")
file, mapped, fifo = open("deleted", "w+b", 0), open("mapped", "w+b"), os.open("fifo", os.O_RDWR)
file.write(b"deleted"); mapped.truncate(6); os.write(fifo, b"queued"); os.unlink("deleted")
memory = mmap.mmap(mapped.fileno(), 6); memory[:] = b"mapped"
server = socket.socket(socket.AF_UNIX); server.bind("socket"); server.listen()
os.chdir("gone"); os.rmdir("../gone")
client = server.accept()[0]
client.send(b" ".join([os.pread(file.fileno(), 9, 0), memory[:], os.read(fifo, 9)]))`

func (h *Harness) testOpenFiles(t *testing.T) {
	source, _ := h.Restore(t)
	Shell(t, source, "python3 -c '"+openFilesServer+"' >/dev/null 2>&1 & "+
		"until [ -S socket -a ! -e gone ]; do sleep 0.1; done")
	captured, _ := h.Capture(t, source, nil)
	restored, _ := h.Start(t, captured)
	const ask = `python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.connect("socket"); ` +
		`print(s.recv(99).decode())'; cat mapped`
	wantOutput(t, "the copy", restored, ask, "deleted mapped queued\nmapped")
	wantOutput(t, "the source", source, ask, "deleted mapped queued\nmapped")
}

// testNoDrawRepeats runs a busy loop, which would draw many random numbers in any moment before a copy is reseeded.
func (h *Harness) testNoDrawRepeats(t *testing.T) {
	source, _ := h.Restore(t)
	Shell(t, source, `(while :; do echo $SRANDOM-$SRANDOM; done > /dev/shm/draws) >/dev/null 2>&1 &
		until [ -s /dev/shm/draws ]; do sleep 0.1; done`)
	captured, _ := h.Capture(t, source, nil)
	draws := func(guest *instance.Instance) []string {
		defer func() { check(t, guest.Destroy()) }()
		return strings.Fields(Shell(t, guest, "sleep 0.3; cat /dev/shm/draws"))
	}
	original := draws(source)
	var fresh [2][]string
	for i := range fresh {
		guest, _ := h.Start(t, captured)
		fresh[i] = slices.DeleteFunc(draws(guest), func(draw string) bool { return slices.Contains(original, draw) })
	}
	// Draws that the source also has are from before the capture, since the source is reseeded after it.
	repeated := slices.DeleteFunc(slices.Clone(fresh[0]), func(draw string) bool {
		return !slices.Contains(fresh[1], draw)
	})
	if len(repeated) > 0 || len(fresh[0]) < 5 {
		t.Errorf("of %d new draws, both copies made %d", len(fresh[0]), len(repeated))
	}
}

func (h *Harness) testVolumes(t *testing.T) {
	path := filepath.Join(h.Dir, core.NewID("volume"))
	check(t, machine.MakeVolumeDisk(t.Context(), path, 32))
	from := h.Snapshot
	from.Volumes = []machine.Volume{{Path: path, MountPath: "/data", Trusted: true}}
	writer, _ := h.Start(t, from, wire.Volume{Path: "/data", Size: 32 << 20})
	const overfill = "ls -A /data; head -c 40M /dev/zero 2>&1 >/data/big | grep -c 'No space'"
	wantOutput(t, "a full volume", writer, overfill, "1")
	grown := wire.Volume{Path: "/data", Size: 300 << 20}
	if err := writer.Machine.GrowVolume(t.Context(), 0, grown.Size); errors.Is(err, errors.ErrUnsupported) {
		t.Logf("the guest has the room only once restored: %v", err)
		captured, _ := h.Capture(t, writer, nil)
		check(t, writer.Destroy())
		captured.Volumes = from.Volumes
		writer, _ = h.Start(t, captured, grown)
	} else {
		check(t, err)
		renewal := agentclient.Renewal{Token: writer.Agent.Token(), Volumes: []wire.Volume{grown}}
		_, err = writer.Agent.Refresh(t.Context(), renewal)
		check(t, err)
	}
	Shell(t, writer, "head -c 40M /dev/zero >/data/big; echo kept > /data/file")
	check(t, writer.Halt(t.Context(), wire.Freeze{Volumes: true}))
	check(t, writer.Destroy())

	before, err := os.Stat(path)
	check(t, err)
	from.Volumes[0].ReadOnly = true
	reader, _ := h.Start(t, from, wire.Volume{Path: "/data", ReadOnly: true})
	// Root in the guest can undo the guest's own read-only settings, so the host has to enforce them.
	Shell(t, reader, `drive=$(findmnt -no SOURCE /data); blockdev --setrw "$drive"; mount -o remount,rw /data
		[ -b "$drive" ] && dd if=/dev/zero of="$drive" bs=4k count=9 oflag=direct; echo changed > /data/file; true`)
	wantOutput(t, "a reader", reader, "cat /data/file; stat -c %s /data/big", "kept\n41943040")
	if after, err := os.Stat(path); err != nil || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("a reader has written the volume (%v)", err)
	}
}

func (h *Harness) testReboot(t *testing.T) {
	source, _ := h.Restore(t)
	Shell(t, source, "echo on disk > mine; sync; touch /dev/shm/mine")
	captured, _ := h.Capture(t, source, nil)
	dir, renewal := h.NewDir(t), agentclient.Renewal{Token: rand.Text()}
	booted, err := h.Launcher.Reboot(t.Context(), dir, h.Guest, wire.Config{}, captured, gateway.Policy{}, renewal)
	check(t, err)
	defer func() { check(t, booted.Destroy()) }()
	wantOutput(t, "the booted guest", booted, "cat mine; ls /dev/shm; echo in memory > /dev/shm/new", "on disk")
	again, _ := h.Capture(t, booted, captured.Changes)
	restored, _ := h.Start(t, again)
	wantOutput(t, "a copy of it", restored, "cat mine /dev/shm/*", "on disk\nin memory")
}
