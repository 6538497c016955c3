package guest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cubby/internal/guest/proto/wire"
)

// pipedCommand is a supervised command whose process is simulated by the test.
type pipedCommand struct {
	*command
	stdout, stderr *os.File
	exited         chan int
	reader         *follower
}

func startPiped(t *testing.T, spec wire.Start, window int) pipedCommand {
	t.Helper()
	c := &command{spec: spec, group: group(filepath.Join(t.TempDir(), "absent")), output: newOutputLog(window), started: time.Now()}
	pipe := func(kind wire.Kind) (source, *os.File) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { closeAll(writer) })
		return source{kind, reader}, writer
	}
	out, stdout := pipe(wire.KindStdout)
	errs, stderr := pipe(wire.KindStderr)
	p := pipedCommand{c, stdout, stderr, make(chan int, 1), c.output.follow(0)}
	go c.supervise(p.exited, out, errs)
	return p
}

// finish follows the command to its end.
func (p pipedCommand) finish() (stdout, stderr string, exit wire.Exit) {
	streams := map[wire.Kind]string{}
	for c, more := p.reader.next(); more; c, more = p.reader.next() {
		streams[c.kind] += string(c.data)
	}
	return streams[wire.KindStdout], streams[wire.KindStderr], *p.state().Exit
}

func write(t *testing.T, file *os.File, data []byte) {
	t.Helper()
	if _, err := file.Write(data); err != nil {
		t.Fatal(err)
	}
}

func TestChildThatHoldsThePipeNeitherHangsTheCommandNorIsHarmed(t *testing.T) {
	p := startPiped(t, wire.Start{}, outputWindow)
	write(t, p.stdout, []byte("out\xff\x00"))
	write(t, p.stderr, []byte("err"))
	p.exited <- 3
	if stdout, stderr, exit := p.finish(); stdout != "out\xff\x00" || stderr != "err" || exit.Code != 3 || exit.Truncated {
		t.Fatalf("got %q, %q, %+v", stdout, stderr, exit)
	}
	write(t, p.stdout, make([]byte, 1<<20))
	if end, _ := p.output.size(); end != 8 {
		t.Errorf("the log grew to %d after the end", end)
	}
}

func TestSlowFollowerGetsWhatWasInThePipeAtTheEnd(t *testing.T) {
	p, piece := startPiped(t, wire.Start{}, 1), bytes.Repeat([]byte("x"), 1000)
	for range 4 {
		write(t, p.stdout, piece)
		time.Sleep(10 * time.Millisecond) // so that the pieces are read apart, and the log fills
	}
	p.exited <- 0
	time.Sleep(outputGrace + 100*time.Millisecond)
	if stdout, _, exit := p.finish(); len(stdout) != 4000 || exit.Truncated {
		t.Fatalf("got %d bytes, %+v", len(stdout), exit)
	}
}

func TestKeepFirstCutsEachStreamOnItsOwn(t *testing.T) {
	for _, extra := range []int{0, 1, 1 << 20} {
		p := startPiped(t, wire.Start{KeepFirst: 5}, outputWindow)
		write(t, p.stdout, append([]byte("12345"), make([]byte, extra)...))
		write(t, p.stderr, []byte("abcde"))
		closeAll(p.stdout, p.stderr)
		p.exited <- 0
		if stdout, stderr, exit := p.finish(); stdout != "12345" || stderr != "abcde" || exit.Truncated != (extra > 0) {
			t.Errorf("with %d more bytes: %q, %q, %+v", extra, stdout, stderr, exit)
		}
	}
}

func TestTimeoutIsReportedThoughTheProcessNeverEnds(t *testing.T) {
	if _, _, exit := startPiped(t, wire.Start{Timeout: time.Millisecond}, outputWindow).finish(); !exit.TimedOut || exit.Code != exitTimedOut {
		t.Fatalf("got %+v", exit)
	}
}
