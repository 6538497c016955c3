package vmm

import (
	"errors"
	"os/exec"
	"testing"
)

func TestAProcessThatHidesItsMarkerIsStillEnded(t *testing.T) {
	dir, cmd := t.TempDir(), exec.CommandContext(t.Context(), "sleep", "1000")
	id, err := NewIdentity(dir, "sleep")
	var p Process
	if err := errors.Join(err, cmd.Start(), p.Track(dir, id, cmd), End(dir)); err != nil {
		t.Fatal(err)
	}
	if birthOf(p.PID) != "" {
		t.Fatal("it is still running")
	}
	if err := End(dir); err != nil {
		t.Errorf("a second end gave %v", err)
	}
}
