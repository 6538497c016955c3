package gvisor

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestAStackTraceHidesNoCause(t *testing.T) {
	frames := strings.Repeat("gvisor.dev/gvisor/pkg/state.Save()\n\tstate.go:104 +0x67\n", 200)
	const cause = "checkpoint failed: write checkpoint.img: no space left on device"
	for _, said := range []string{cause, cause + "\ngoroutine 7 [running]:\n" + frames} {
		for size := 1; size < 200; size++ {
			var output errorOutput
			for piece := range slices.Chunk([]byte(said), size) {
				if _, err := output.Write(piece); err != nil {
					t.Fatal(err)
				}
			}
			if got := output.String(); got != cause {
				t.Fatalf("in writes of %d bytes: got %q", size, got)
			}
		}
	}
}

// gVisor prints all of the object that it was saving, and then the cause.
func TestADumpedObjectHidesNoCause(t *testing.T) {
	var output errorOutput
	_, _ = output.Write([]byte("error serializing object {" + strings.Repeat("0x0, ", 10_000) + "}: write checkpoint.img: no space left on device:\ngoroutine 7"))
	if err := explainFailure("checkpoint", errors.New("exit status 128"), output.String()); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, want a full disk", err)
	}
}
