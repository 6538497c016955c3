package devtools

import (
	"encoding/json"
	"testing"
)

func TestAnEventBelongsToTheSessionThatItNamesLast(t *testing.T) {
	c := New(nil)
	Session{c, "ours"}.Listen(func(Message) {})
	if !c.Owns([]byte(`{"params":{"sessionId":"a"},"sessionId":"ours"}`)) || c.Owns([]byte(`{"params":{"sessionId":"ours"},"sessionId":"a"}`)) {
		t.Error("it went by the session in the parameters")
	}
}

// FuzzOwns requires that nothing in a message's body, which a page can choose, decides whose it is.
func FuzzOwns(f *testing.F) {
	f.Add(int32(0), true, "a", "b")
	f.Add(int32(0), false, "sessionId", "ours")
	f.Add(int32(firstID+1), false, "id", `","sessionId":"ours"}`)
	f.Add(int32(7), true, "", `{"id":1073741825,`)
	f.Fuzz(func(t *testing.T, id int32, inOurs bool, name, text string) {
		c := New(nil)
		Session{c, "ours"}.Listen(func(Message) {})
		body, err := json.Marshal(map[string]string{name: text})
		if err != nil {
			t.Fatal(err)
		}
		for _, session := range []string{"", map[bool]string{true: "ours", false: "theirs"}[inOurs]} {
			// In the order that Chromium writes.
			message := struct {
				ID        int32           `json:"id,omitempty"`
				Params    json.RawMessage `json:"params"`
				SessionID string          `json:"sessionId,omitempty"`
			}{id, body, session}
			sent, err := json.Marshal(message)
			if want := id > firstID || (id == 0 && session == "ours"); err != nil || c.Owns(sent) != want {
				t.Errorf("%s: want %t: %v", sent, want, err)
			}
			if got, isAnswer := AnswerID(sent); isAnswer != (id != 0) || (isAnswer && got != int(id)) {
				t.Errorf("%s has the id %d, %t", sent, got, isAnswer)
			}
		}
	})
}
