package stdio

import (
	"context"
	"io"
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

// ResetTerminal undoes what a script's output may have left in force to hide or displace the next message.
// It does nothing unless standard error is a terminal.
func (s *Streams) ResetTerminal() {
	const reset = "\x18\x1b\\" + // end an unfinished escape sequence
		"\x1b7\x1b[?69l\x1b[r\x1b8" + // scroll the whole screen, and leave the cursor where it is
		"\x1b[0m\x1b(B\x0f\x1b[?7h" + // use plain text and the usual characters, and wrap long lines
		"\x1b[J" // erase all that follows the cursor
	if Terminal(s.Stderr) != nil {
		_, _ = io.WriteString(s.Stderr, reset) // there is nowhere left to report a failure
	}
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
