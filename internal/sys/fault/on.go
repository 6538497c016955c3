//go:build faults

package fault

import (
	"os"
	"syscall"
)

// At marks a step.
func At(step Step) {
	path := os.Getenv(FileVariable)
	if name, err := os.ReadFile(path); err == nil && Step(name) == step && os.Remove(path) == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
		select {}
	}
}
