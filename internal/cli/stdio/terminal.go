package stdio

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cubby/internal/cli/interrupt"
	"cubby/internal/sys/syncx"
)

// Terminal returns a reader or a writer as a file if it is a terminal, and otherwise nil.
func Terminal(stream any) *os.File {
	if wrapper, ok := stream.(*interrupt.Writer); ok {
		stream = wrapper.Unwrap()
	}
	file, isFile := stream.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return file
}

// IsBackgroundJob reports whether the kernel would stop this process for reading from the terminal.
func IsBackgroundJob(terminal *os.File) bool {
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}

// keyboardLock lets one question at a time read the terminal. Two would each get a part of the answer.
var keyboardLock = syncx.NewSemaphore(1)

// TakeKeyboard reserves the terminal's input for one question, until release is called. Unread input is dropped at both
// ends: an earlier line must not be mistaken for the answer, and half an answer must not reach the user's shell.
func TakeKeyboard(ctx context.Context, terminal *os.File) (release func(), err error) {
	unlock, err := keyboardLock.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	discardInput(terminal)
	return func() {
		discardInput(terminal)
		unlock()
	}, nil
}

// discardInput drops what has been typed at the terminal and not yet read.
func discardInput(terminal *os.File) {
	_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH) // a terminal that has gone holds no input
}
