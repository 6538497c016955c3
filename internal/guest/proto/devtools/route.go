package devtools

import (
	"bytes"
	"iter"
	"strconv"
)

// The functions in this file route a message by its top-level keys, in whatever order those come. They decode nothing,
// because another client's messages may be large. In Chromium's own order, with the id or the method first and the
// session last, they read only the two ends of a message.

// Owns reports whether a message is for this client, and not for another client that shares the transport.
func (c *Conn) Owns(text []byte) bool {
	if id, isAnswer := AnswerID(text); isAnswer {
		return id > firstID
	}
	session, found := sessionOf(text)
	if !found {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listeners[string(session)] != nil
}

// AnswerID returns the id of a command's answer, or false for an event. The text may be cut short after the id.
func AnswerID(text []byte) (int, bool) {
	for key, rest := range topLevelKeys(text) {
		switch string(key) {
		case "method":
			return 0, false
		case "id":
			number := bytes.TrimSpace(rest[:valueLength(rest)])
			id, err := strconv.Atoi(string(number))
			return id, err == nil
		}
	}
	return 0, false
}

// sessionOf returns a message's top-level sessionId. The parameters may have a key of that name too.
func sessionOf(text []byte) (session []byte, found bool) {
	// A string that directly precedes the final brace is the value of a top-level key.
	if body, endsInString := bytes.CutSuffix(text, []byte(`"}`)); endsInString {
		start := bytes.LastIndexByte(body, '"') + 1
		if bytes.HasSuffix(body[:start], []byte(`,"sessionId":"`)) {
			return body[start:], true
		}
	}
	for key, rest := range topLevelKeys(text) {
		if string(key) == "sessionId" {
			session, _, found = cutString(bytes.TrimLeft(rest, whitespace))
			return session, found
		}
	}
	return nil, false
}

const whitespace = " \t\r\n"

// topLevelKeys yields each key of a JSON object, with all the text that follows the key's colon.
// It scans a value only if the caller asks for the next key. It stops at malformed text.
func topLevelKeys(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, rest []byte) bool) {
		rest, ok := cutByte(text, '{')
		for ok {
			var key []byte
			key, rest, ok = cutString(bytes.TrimLeft(rest, whitespace))
			if !ok {
				return
			}
			rest, ok = cutByte(rest, ':')
			if !ok || !yield(key, rest) {
				return
			}
			rest, ok = cutByte(rest[valueLength(rest):], ',')
		}
	}
}

// cutByte returns the text after one punctuation character, which white space may precede.
func cutByte(text []byte, wanted byte) (rest []byte, found bool) {
	return bytes.CutPrefix(bytes.TrimLeft(text, whitespace), []byte{wanted})
}

// cutString splits text that starts with a JSON string into the string's content, still escaped, and the rest.
func cutString(text []byte) (content, rest []byte, found bool) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil, false
	}
	for end := 1; ; end++ {
		distance := bytes.IndexByte(text[end:], '"')
		if distance < 0 {
			return nil, nil, false
		}
		end += distance
		backslashes := end - len(bytes.TrimRight(text[:end], `\`))
		if backslashes%2 == 0 {
			return text[1:end], text[end+1:], true
		}
	}
}

// valueLength returns the number of bytes before the comma or the brace that ends the JSON value at the start of text.
func valueLength(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			content, _, isWhole := cutString(text[i:])
			if !isWhole {
				return len(text)
			}
			i += len(content) + 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return i
			}
			depth--
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}
