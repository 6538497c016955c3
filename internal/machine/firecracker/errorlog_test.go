package firecracker

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cubby/internal/machine"
	"cubby/internal/sys/disk"
)

// Lines in the forms that Firecracker's source gives them.
const (
	logPrefix    = "2026-01-02T03:04:05.123456789 [cubby-ID:main] "
	harmlessLine = logPrefix + "Failed the write to serial: IOError(Os { code: 11, kind: WouldBlock })\n"
	readLine     = logPrefix + "Failed to execute In virtio block request: FileEngine(Sync(Transfer(IOError(Os { code: 5 }))))\n"
	writeLine    = logPrefix + "Failed to execute Out virtio block request: FileEngine(Sync(Transfer(IOError(Os { code: 28 }))))\n"
	flushLine    = logPrefix + "Failed to execute Flush virtio block request: FileEngine(Sync(SyncAll(Os { code: 28 })))\n"
	saveLine     = logPrefix + "Failed to drain ops and flush block data: Sync(SyncAll(Os { code: 5 }))\n"
)

// testLog is an errorLog together with the file that Firecracker would write.
type testLog struct {
	*errorLog
	t      rapid.TB
	writer *os.File
}

func newTestLog(t rapid.TB, dir string, echo io.Writer) *testLog {
	writer, err := os.Create(filepath.Join(dir, logFile))
	if err != nil {
		t.Fatal(err)
	}
	l := &testLog{errorLog: &errorLog{}, t: t, writer: writer}
	l.restart(echo)
	return l
}

// restart opens the log again, as the next server would.
func (l *testLog) restart(echo io.Writer) {
	l.close()
	l.errorLog = &errorLog{}
	file, err := os.OpenFile(l.writer.Name(), os.O_RDWR, 0)
	if err == nil {
		err = l.attach(file, echo)
	}
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *testLog) write(text string) {
	if _, err := l.writer.WriteString(text); err != nil {
		l.t.Fatal(err)
	}
}

func (l *testLog) end() {
	l.close()
	_ = l.writer.Close()
}

func TestALostWriteIsFoundHoweverTheLogIsCutAndReopened(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		l := newTestLog(t, dir, io.Discard)
		defer l.end()
		texts := []string{harmlessLine, strings.Repeat(harmlessLine, 70), readLine, strings.Repeat(readLine, 4)}
		texts = append(texts, rapid.SampledFrom([]string{writeLine, flushLine, saveLine}).Draw(t, "failure"))
		reads, lost := 0, false
		for _, kind := range rapid.SliceOfN(rapid.IntRange(0, len(texts)-1), 0, 12).Draw(t, "kinds") {
			text := texts[kind]
			cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
			for _, part := range []string{text[:cut], text[cut:]} {
				l.write(part)
				_ = l.check() // it is asked again below
				if rapid.Bool().Draw(t, "restart") {
					l.restart(io.Discard)
				}
			}
			reads += strings.Count(text, readLine)
			lost = lost || kind == len(texts)-1 || reads >= logBurst
			if err := l.check(); errors.Is(err, machine.ErrWriteLost) != lost || (err != nil && !lost) {
				t.Fatalf("got %v, want lost: %v", err, lost)
			}
		}
	})
}

func TestTheLogIsEchoedAndTakesNoRoom(t *testing.T) {
	var echo bytes.Buffer
	l := newTestLog(t, t.TempDir(), &echo)
	defer l.end()
	chunk := strings.Repeat(harmlessLine, 10_000)
	for range 10 {
		l.write(chunk)
		if err := l.check(); err != nil {
			t.Fatal(err)
		}
	}
	used, err := disk.Used(l.writer.Name())
	if err != nil || used > 64<<10 || echo.Len() != 10*len(chunk) {
		t.Errorf("the log takes %d bytes (%v), and %d were echoed", used, err, echo.Len())
	}
}

func TestALogThatMayHaveDroppedALineCountsAsALostWrite(t *testing.T) {
	l := newTestLog(t, t.TempDir(), io.Discard)
	defer l.end()
	l.write(strings.Repeat(harmlessLine, maxUnreadLog/len(harmlessLine)+1))
	if err := l.check(); !errors.Is(err, machine.ErrWriteLost) {
		t.Errorf("got %v", err)
	}
}

func FuzzErrorLog(f *testing.F) {
	f.Add(harmlessLine + "\x00\x00" + readLine)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		l := newTestLog(t, dir, io.Discard)
		defer l.end()
		l.write(text)
		if err := l.check(); err != nil && !strings.Contains(text, "Failed to ") {
			t.Errorf("got %v", err)
		}
		l.write(writeLine)
		if err := l.check(); !errors.Is(err, machine.ErrWriteLost) {
			t.Errorf("after a failed write, got %v", err)
		}
	})
}
