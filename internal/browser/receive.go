package browser

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/coder/websocket"

	"cubby/internal/guest/proto/devtools"
)

const (
	// maxMessageValues bounds what a message can grow to when it is decoded.
	maxMessageValues = 1 << 19
	tooLarge         = "the answer is too large"
)

// IsTooLarge reports whether a command failed for the size of its answer. The connection is still good.
func IsTooLarge(err error) bool { return err != nil && strings.HasSuffix(err.Error(), tooLarge) }

// receive returns the next message. Any page can cause one that is too large, so that fails only its own command.
func receive(ctx context.Context, socket *websocket.Conn) ([]byte, error) {
	_, message, err := socket.Reader(ctx)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(message, maxMessageBytes))
	if err != nil || (len(text) < maxMessageBytes && bytes.Count(text, []byte(",")) < maxMessageValues) {
		return text, err
	}
	if len(text) == maxMessageBytes {
		_, err = io.Copy(io.Discard, message)
	}
	if id, isAnswer := devtools.AnswerID(text); isAnswer {
		return fmt.Appendf(nil, `{"id":%d,"error":{"message":%q}}`, id, tooLarge), err
	}
	return nil, err
}
