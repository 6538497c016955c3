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
	// maxMessageValues limits the JSON values in a message, and so the memory that decoding it can take.
	maxMessageValues = 1 << 19
	tooLarge         = "the answer is too large"
)

// IsTooLarge reports whether a command failed because its answer was too large. The connection is still usable.
func IsTooLarge(err error) bool { return err != nil && strings.HasSuffix(err.Error(), tooLarge) }

// receive returns the next message. Any page can cause an oversized message, so that must not end the connection:
// an oversized answer is replaced by an error for its command, and an oversized event by nil.
func receive(ctx context.Context, socket *websocket.Conn) ([]byte, error) {
	_, message, err := socket.Reader(ctx)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(message, maxMessageBytes))
	if err != nil {
		return nil, err
	}
	isCut := len(text) == maxMessageBytes
	if !isCut && bytes.Count(text, []byte(",")) < maxMessageValues {
		return text, nil
	}
	if isCut {
		if _, err := io.Copy(io.Discard, message); err != nil {
			return nil, err
		}
	}
	if id, isAnswer := devtools.AnswerID(text); isAnswer {
		return fmt.Appendf(nil, `{"id":%d,"error":{"message":%q}}`, id, tooLarge), nil
	}
	return nil, nil
}
