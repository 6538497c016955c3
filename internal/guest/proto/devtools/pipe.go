package devtools

import (
	"bufio"
	"io"
)

// WriteTo returns a function that writes one message to a pipe of --remote-debugging-pipe. A NUL ends each message.
func WriteTo(pipe io.Writer) func([]byte) error {
	return func(message []byte) error {
		_, err := pipe.Write(append(message, 0))
		return err
	}
}

// ReadFrom passes each message from a pipe of --remote-debugging-pipe to use, until the pipe closes.
func ReadFrom(pipe io.Reader, use func(message []byte)) {
	input := bufio.NewReaderSize(pipe, 64<<10)
	for {
		text, err := input.ReadBytes(0)
		if err != nil {
			return
		}
		use(text[:len(text)-1])
	}
}
