package devtools

import (
	"bufio"
	"io"
)

// WriteTo returns what sends a message down one of --remote-debugging-pipe's pipes, where each ends in a NUL.
func WriteTo(pipe io.Writer) func([]byte) error {
	return func(message []byte) error {
		_, err := pipe.Write(append(message, 0))
		return err
	}
}

// ReadFrom hands over each message of such a pipe, until that ends.
func ReadFrom(pipe io.Reader, use func(message []byte)) {
	for input := bufio.NewReaderSize(pipe, 64<<10); ; {
		text, err := input.ReadBytes(0)
		if err != nil {
			return
		}
		use(text[:len(text)-1])
	}
}
