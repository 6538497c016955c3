package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cubby/internal/cli/interrupt"
	"cubby/internal/core"
	"cubby/internal/sys/textfile"
)

const (
	// maxLineBytes is the longest line that ReadLine returns.
	maxLineBytes = 4096
	// cancelDelayMS is the longest that ReadLine takes to notice that its context has ended.
	cancelDelayMS = 50
)

// FirstLine returns text up to its first line end. It keeps spaces, since they may be part of a password.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimRight(line, "\r")
}

// ReadLine reads one line of standard input, and nothing after it. The result has no line end.
// When ctx ends it leaves no read pending, since that read would swallow the user's next line.
func (s *Streams) ReadLine(ctx context.Context) (string, error) {
	var line []byte
	next := make([]byte, 1)
	for len(line) < maxLineBytes {
		if err := awaitInput(ctx, s.Stdin); err != nil {
			return "", err
		}
		_, err := io.ReadFull(s.Stdin, next)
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
	return FirstLine(string(line)), nil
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
			return fmt.Errorf("wait for standard input: %w", err)
		}
		if ready > 0 {
			return nil
		}
	}
	return ctx.Err()
}

// ReadHidden reads a secret from standard input. At a terminal it shows the prompt, and reads one line without echo.
func (s *Streams) ReadHidden(ctx context.Context, prompt string) (string, error) {
	terminal := Terminal(s.Stdin)
	if terminal == nil {
		return interrupt.Call(ctx, s.readPipedSecret)
	}
	// Raw mode is needed because the terminal's own line editing truncates a long token.
	before, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	defer func() { _ = term.Restore(int(terminal.Fd()), before) }() // fails only if the terminal is gone
	return interrupt.Call(ctx, func() (string, error) { return readWithoutEcho(terminal, s.Stderr, prompt) })
}

func (s *Streams) readPipedSecret() (string, error) {
	// Even in UTF-16, this is enough for the caller to see that a secret is too long.
	data, err := io.ReadAll(io.LimitReader(s.Stdin, 4*core.MaxSecretBytes))
	if err != nil {
		return "", fmt.Errorf("read standard input: %w", err)
	}
	text, err := textfile.Decode(data)
	return string(text), err
}

// readWithoutEcho reads a line from a terminal in raw mode, and handles the editing keys itself.
func readWithoutEcho(from io.Reader, to io.Writer, prompt string) (string, error) {
	const ctrlC, ctrlD, ctrlU, backspace = 0x03, 0x04, 0x15, 0x7f
	if _, err := io.WriteString(to, prompt); err != nil {
		return "", err
	}
	defer func() { _, _ = io.WriteString(to, "\r\n") }() // the line end is only cosmetic
	var line []byte
	key := make([]byte, 1)
	for {
		if _, err := io.ReadFull(from, key); err != nil {
			return "", err
		}
		switch key[0] {
		case '\r', '\n', ctrlD:
			return string(line), nil
		case ctrlC:
			return "", errors.New("interrupted; nothing was stored")
		case backspace, '\b':
			_, size := utf8.DecodeLastRune(line)
			line = line[:len(line)-size]
		case ctrlU:
			line = nil
		default:
			line = append(line, key[0])
		}
	}
}
