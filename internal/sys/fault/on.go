//go:build faults

package fault

import (
	"os"
	"syscall"
)

// At kills the process, once, if the file that FileVariable names holds this step.
func At(step Step) {
	path := os.Getenv(FileVariable)
	name, err := os.ReadFile(path)
	if err != nil || Step(name) != step {
		return
	}
	if err := os.Remove(path); err != nil {
		return
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
	select {}
}
