package devtools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func connListeningTo(session string) *Conn {
	c := New(nil)
	Session{c, session}.Listen(func(Message) {})
	return c
}

// spellings returns a JSON object with its members in every order, both compact and with white space.
func spellings(members ...string) (objects []string) {
	var permute func(done, left []string)
	permute = func(done, left []string) {
		if len(left) == 0 {
			objects = append(objects, "{"+strings.Join(done, ",")+"}", " {\n"+strings.Join(done, " ,\t")+" }\n")
		}
		for i, member := range left {
			permute(append(slices.Clone(done), member), slices.Concat(left[:i], left[i+1:]))
		}
	}
	permute(nil, members)
	return objects
}

func TestOwnsIgnoresTheOrderOfKeys(t *testing.T) {
	c := connListeningTo("ours")
	ourID := fmt.Sprint(`"id":`, firstID+1)
	for _, test := range []struct {
		members []string
		want    bool
	}{
		{[]string{ourID, `"result":{"id":7}`}, true},
		{[]string{ourID, `"result":{}`, `"sessionId":"theirs"`}, true},
		{[]string{`"id": 7`, `"result":{` + ourID + `}`, `"sessionId":"ours"`}, false},
		{[]string{`"method":"A.b"`, `"params":{"id":7,"sessionId":"theirs"}`, `"sessionId" : "ours"`}, true},
		{[]string{`"method":"A.b"`, `"params":{` + ourID + `,"sessionId":"ours"}`, `"sessionId":"theirs"`}, false},
		{[]string{`"method":"A.b"`, `"params":{"a":["}\\"],"sessionId":"ours"}`}, false},
	} {
		for _, message := range spellings(test.members...) {
			if got := c.Owns([]byte(message)); got != test.want {
				t.Errorf("Owns(%s) = %t", message, got)
			}
		}
	}
}

// FuzzOwns requires that nothing in a message's body, which a page can choose, decides who owns the message.
func FuzzOwns(f *testing.F) {
	f.Add(int32(0), true, "a", "b")
	f.Add(int32(0), false, "sessionId", "ours")
	f.Add(int32(firstID+1), false, "id", `","sessionId":"ours"}`)
	f.Add(int32(7), true, "", `{"id":1073741825,`)
	f.Fuzz(func(t *testing.T, id int32, inOurs bool, name, text string) {
		c := connListeningTo("ours")
		body, err := json.Marshal(map[string]string{name: text})
		if err != nil {
			t.Fatal(err)
		}
		members := []string{`"method":"A.b"`, `"params":` + string(body)}
		if id != 0 {
			members = []string{fmt.Sprint(`"id":`, id), `"result":` + string(body)}
		}
		session := `"sessionId":"theirs"`
		if inOurs {
			session = `"sessionId":"ours"`
		}
		check := func(members []string, want bool) {
			for _, message := range spellings(members...) {
				if c.Owns([]byte(message)) != want {
					t.Errorf("Owns(%s) = %t", message, !want)
				}
				if got, isAnswer := AnswerID([]byte(message)); isAnswer != (id != 0) || got != int(id) {
					t.Errorf("AnswerID(%s) = %d, %t", message, got, isAnswer)
				}
			}
		}
		check(members, id > firstID)
		check(append(members, session), id > firstID || (id == 0 && inOurs))
	})
}

// FuzzOwnsAgreesWithTheDecoder also requires that malformed text causes no panic.
func FuzzOwnsAgreesWithTheDecoder(f *testing.F) {
	for _, seed := range []string{``, `{`, `{"id":`, `{"a":"\`, `"}`, `{"sessionId":"ours","method":"A.b"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c := connListeningTo("ours")
		c.Owns(text)
		var message Message
		if json.Unmarshal(text, &message) != nil || message.Method == "" || message.ID != 0 {
			return
		}
		event, err := json.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		if want := message.SessionID == "ours"; c.Owns(event) != want {
			t.Errorf("Owns(%s) = %t", event, !want)
		}
	})
}

// BenchmarkOwns routes messages of about 8 MiB.
func BenchmarkOwns(b *testing.B) {
	c := connListeningTo("ours")
	picture := `{"data":"` + strings.Repeat("QUJD", 2<<20) + `"}`
	tree := `{"nodes":[` + strings.Repeat(`{"id":12,"name":"a \"node\""},`, 280_000) + `{}]}`
	for name, message := range map[string]string{
		"answer":          `{"id":7,"result":` + tree + `,"sessionId":"theirs"}`,
		"event":           `{"method":"A.b","params":` + tree + `,"sessionId":"theirs"}`,
		"root event":      `{"method":"A.b","params":` + tree + `}`,
		"id after a tree": `{"result":` + tree + `,"id":7}`,
		"id after a blob": `{"result":` + picture + `,"id":7}`,
	} {
		text := []byte(message)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.Owns(text)
			}
		})
	}
}
