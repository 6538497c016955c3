package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	// maxLineBytes bounds what readLine keeps of a line.
	maxLineBytes = 4096
	// cancelDelayMS is the longest that readLine takes to notice that its context has ended.
	cancelDelayMS = 50
)

// firstLine returns text up to its first line end. Spaces stay, since they may be part of a password.
func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimRight(line, "\r")
}

// asTerminal returns input as a file if it is a terminal, and otherwise nil.
func asTerminal(input io.Reader) *os.File {
	file, isFile := input.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return file
}

// isBackgroundJob reports whether the kernel would stop this process for reading from a terminal.
func isBackgroundJob(terminal *os.File) bool {
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}

// discardTyped drops what has been typed at a terminal and not yet read.
func discardTyped(terminal *os.File) {
	_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH) // a terminal that has gone holds no input
}

// readLine reads one line, without its end, and nothing after it.
// When ctx ends it leaves no read pending, which would swallow the user's next line.
func readLine(ctx context.Context, input io.Reader) (string, error) {
	var line []byte
	next := make([]byte, 1)
	for len(line) < maxLineBytes {
		err := awaitInput(ctx, input)
		if err != nil {
			return "", err
		}
		_, err = io.ReadFull(input, next)
		if errors.Is(err, io.EOF) && len(line) > 0 {
			break
		}
		if err != nil {
			return "", err
		}
		if next[0] == '\n' {
			break
		}
		line = append(line, next[0])
	}
	return firstLine(string(line)), nil
}

// awaitInput returns when a read from input would not block, or when ctx ends.
func awaitInput(ctx context.Context, input io.Reader) error {
	file, isFile := input.(*os.File)
	if !isFile {
		return ctx.Err()
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}
	for ctx.Err() == nil {
		ready, err := unix.Poll(watched, cancelDelayMS)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if ready > 0 {
			return nil
		}
	}
	return ctx.Err()
}
