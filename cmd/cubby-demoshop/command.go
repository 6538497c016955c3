package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/term"
)

// Exit codes, as a shell gives them.
const (
	exitCannotRun  = 127
	exitSignalBase = 128
)

// runCommand passes signals on to the command, and returns its exit code.
func runCommand(command, variables []string, signals <-chan os.Signal) (int, error) {
	child := exec.Command(command[0], command[1:]...)
	child.Env = append(os.Environ(), variables...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := child.Start(); err != nil {
		return exitCannotRun, err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal sends Ctrl-C to the command too, and a second one often means "skip the clean-up".
			if received != syscall.SIGINT || !term.IsTerminal(int(os.Stdin.Fd())) {
				_ = child.Process.Signal(received) // fails only if it has just ended
			}
		case err := <-ended:
			failure, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return 0, err
			}
			if status, ok := failure.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitSignalBase + int(status.Signal()), nil
			}
			return failure.ExitCode(), nil
		}
	}
}
