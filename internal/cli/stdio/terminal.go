package stdio

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cubby/internal/cli/interrupt"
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

// DiscardInput drops what has been typed at the terminal and not yet read.
func DiscardInput(terminal *os.File) {
	_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH) // a terminal that has gone holds no input
}
