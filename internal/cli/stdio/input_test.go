package stdio

import (
	"io"
	"strings"
	"testing"
)

func TestReadWithoutEchoHandlesEditingKeys(t *testing.T) {
	got, err := readWithoutEcho(strings.NewReader("no\x15abä\x7fc\r"), io.Discard, "")
	if got != "abc" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
