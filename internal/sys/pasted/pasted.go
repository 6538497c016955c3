// Package pasted removes what copying adds to a user's text.
package pasted

import "bytes"

// WithoutFence drops the ``` lines that come with text copied from a chat. Lines keep their numbers.
func WithoutFence(text []byte) []byte {
	fence := []byte("```")
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 && bytes.HasPrefix(text, fence) {
		return bytes.TrimSuffix(bytes.TrimRight(text[end:], " \t\r\n"), fence)
	}
	return text
}
