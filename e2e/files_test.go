package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestFiles(t *testing.T) {
	b, ctx := newBase(t), t.Context()
	for _, path := range []string{"plain", "/deep/new/folder/file", "a b & c=d?#%+.txt", "$(id); `id`\n'", "-rf", "日本語", "not\xffutf8"} {
		content := string(randomBytes(1000)) + path
		check(t, b.write(path, content))
		wantEqual(t, path, must(b.read(path))(t), content)
	}
	check(t, b.write("empty", ""))
	wantEqual(t, "an empty file", must(b.read("empty"))(t), "")
	wantContains(t, "a file of no stated size", must(b.read("/proc/version"))(t), "Linux version")

	must(b.c.WriteFile(ctx, b.ID, "dir/run.sh", strings.NewReader("old"), 0o750))(t)
	b.sh("chown 1:2 dir/run.sh; ln -s run.sh dir/link; mkdir dir/sub")
	check(t, b.write("dir/link", "echo new"))
	wantEqual(t, "replaced through a link", b.sh("stat -c '%a %u %g' dir/run.sh; dir/link"), "750 1 2\nnew")
	var listing []string
	for _, entry := range must(b.c.ListDir(ctx, b.ID, "dir"))(t).Entries {
		listing = append(listing, fmt.Sprint(entry.Name, " ", entry.Mode, " ", entry.IsDir, " ", entry.Target))
	}
	wantEqual(t, "listing", strings.Join(listing, "|"), "link lrwxrwxrwx false run.sh|run.sh -rwxr-x--- false |sub drwxr-xr-x true ")
	wantEqual(t, "size", must(b.c.StatFile(ctx, b.ID, "/workspace/dir/run.sh"))(t).Size, 8)

	wantError(t, b.c.DeleteFile(ctx, b.ID, "dir"), 409, client.CodeConflict, "not empty")
	check(t, b.c.DeleteTree(ctx, b.ID, "dir"))
	wantError(t, errorOf(b.c.StatFile(ctx, b.ID, "dir")), 404, client.CodeFileNotFound, "/workspace/dir")
}

func TestFileErrorsNameTheCause(t *testing.T) {
	b := newBase(t)
	b.sh("mkfifo pipe; touch file")
	wantError(t, errorOf(b.read("absent")), 404, client.CodeFileNotFound, "/workspace/absent")
	wantError(t, errorOf(b.read("/etc")), 400, client.CodeInvalidRequest, "folder")
	wantError(t, errorOf(b.read("pipe")), 400, client.CodeInvalidRequest, "pipe")
	wantError(t, errorOf(b.read("/dev/zero")), 400, client.CodeInvalidRequest, "device")
	wantError(t, errorOf(b.read("a\x00b")), 400, client.CodeInvalidRequest, "NUL")
	wantError(t, b.write("/etc", "x"), 400, client.CodeInvalidRequest, "folder")
	wantError(t, b.write("file/below", "x"), 400, client.CodeInvalidRequest, "not a directory")
	wantError(t, b.write("/proc/new", "x"), 400, client.CodeInvalidRequest, "/proc/new")
	wantError(t, b.write(strings.Repeat("n", 300), "x"), 400, client.CodeInvalidRequest, "too long")
	wantError(t, errorOf(b.c.ListDir(t.Context(), b.ID, "file")), 400, client.CodeInvalidRequest, "not a directory")
	wantError(t, b.c.DeleteFile(t.Context(), b.ID, "absent"), 404, client.CodeFileNotFound)
	wantError(t, b.c.DeleteTree(t.Context(), b.ID, "/"), 400, client.CodeInvalidRequest, "root")
	wantEqual(t, "what is there", b.sh("ls -A"), "file\npipe")
}

func TestCutUploadKeepsTheOldFile(t *testing.T) {
	b := newBase(t)
	check(t, b.write("kept", "old"))
	for _, path := range []string{"kept", "new/folder/file"} {
		broken := io.MultiReader(strings.NewReader(strings.Repeat("x", 3<<20)), iotest.ErrReader(errors.New("cut")))
		if _, err := b.c.WriteFile(t.Context(), b.ID, path, broken, 0); err == nil {
			t.Errorf("the cut upload of %s succeeded", path)
		}
	}
	// A body that ends cleanly, but before its stated length.
	conn := must(net.Dial("tcp", strings.TrimPrefix(shared.URL, "http://")))(t).(*net.TCPConn)
	defer conn.Close()
	must(fmt.Fprintf(conn, "PUT /v1/sandboxes/%s/fs?path=kept HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 100\r\n\r\nshort", b.ID, shared.Key))(t)
	check(t, conn.CloseWrite())
	wantContains(t, "a short body", string(must(io.ReadAll(conn))(t)), "400 Bad Request")

	fixture.Eventually(t, "no part of an upload is left", func() bool { return b.sh("ls -A") == "kept" })
	wantEqual(t, "the old file", must(b.read("kept"))(t), "old")
}

func TestFullGuestDisk(t *testing.T) {
	b := newBase(t)
	check(t, b.write("kept", "old"))
	b.sh(`fallocate -l $(( $(df --output=avail -B1 . | tail -1) - 4000000 )) filler`)
	large := strings.Repeat("x", 32<<20)
	wantError(t, b.write("kept", large), 507, client.CodeGuestDiskFull, "disk is full", "/workspace/kept")
	sized := shared.send(t, shared.Key, http.MethodPut, "/v1/sandboxes/"+b.ID+"/fs?path=kept", large)
	wantError(t, sized.asError(), 507, client.CodeGuestDiskFull, "needs 33554432 bytes")
	wantEqual(t, "what is there", b.sh("ls -A; cat kept"), "filler\nkept\nold")

	b.sh("cat /dev/zero > rest 2>/dev/null; true")
	check(t, b.c.DeleteFile(t.Context(), b.ID, "filler"))
	check(t, b.write("kept", large))
}

func kilobytes(t *testing.T, pid int, field string) int {
	t.Helper()
	return must(strconv.Atoi(strings.TrimSuffix(fixture.ProcessStatus(pid, field), " kB")))(t)
}

func TestGibibyteFileStreams(t *testing.T) {
	const size = 1 << 30
	// A server that has done nothing else has no spare heap to hide growth in.
	s := startServer(t, t.TempDir())
	b := create(t, s.Client, onBase)
	// This resets the peak that VmHWM reports.
	check(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.PID()), []byte("5"), 0))
	before := kilobytes(t, s.PID(), "VmRSS")

	sent, checksum := sha256.New(), crc32.NewIEEE()
	source := io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{2}), size), io.MultiWriter(sent, checksum))
	wantEqual(t, "bytes written", must(b.c.WriteFile(t.Context(), b.ID, "large", source, 0))(t).Bytes, size)
	inGuest := b.shWithStdin("python3 -", "import zlib\nf, sum = open('large', 'rb'), 0\nwhile block := f.read(1 << 20): sum = zlib.crc32(block, sum)\nprint(sum)")
	wantEqual(t, "checksum in the guest", inGuest, fmt.Sprint(checksum.Sum32()))

	file, received := must(b.c.OpenFile(t.Context(), b.ID, "large"))(t), sha256.New()
	defer file.Close()
	wantEqual(t, "bytes read", must(io.Copy(received, file))(t), size)
	wantEqual(t, "hash", string(received.Sum(nil)), string(sent.Sum(nil)))

	growth := (kilobytes(t, s.PID(), "VmHWM") - before) >> 10
	t.Logf("the server's peak was %d MiB above its %d MiB at the start", growth, before>>10)
	if growth >= 64 {
		t.Errorf("the server grew by %d MiB", growth)
	}
}

func TestDownloadCutByDeletionIsAnError(t *testing.T) {
	b := newBase(t)
	b.sh("truncate -s 2G large")
	file := must(b.c.OpenFile(t.Context(), b.ID, "large"))(t)
	defer file.Close()
	must(io.CopyN(io.Discard, file, 1<<20))(t)
	check(t, b.c.DeleteSandbox(t.Context(), b.ID))
	if size, err := io.Copy(io.Discard, file); err == nil {
		t.Errorf("a download that was cut after %d bytes ended cleanly", size)
	}
}
