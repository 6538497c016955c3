package core

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLeavingAFieldOutNeverLoosensWriteRules(t *testing.T) {
	const stored = `{"default":"deny","allow":[{"url":"/a"}],"deny":[{"url":"/b"}],"ask_seconds":9}`
	for _, c := range []struct{ stored, change, amended, replaced string }{
		{stored, `{}`, stored, stored},
		{stored, `{"allow":null,"deny":null}`, stored, stored},
		{stored, `{"allow":[]}`, `{"default":"deny","allow":[],"deny":[{"url":"/b"}],"ask_seconds":9}`, ""},
		{stored, `{"default":"ask"}`, strings.Replace(stored, "deny", "ask", 1), `{"default":"ask"}`},
		{stored, `{"none":true}`, `{}`, ""},
		{`{}`, `{}`, `{}`, ""},
		{`{}`, `{"allow":[]}`, `{"default":"deny","allow":[]}`, ""},
		{`{}`, `{"deny":[{"url":"/b"}]}`, `{"default":"allow","deny":[{"url":"/b"}]}`, ""},
	} {
		parse := func(text string) (w Writes) {
			if err := json.Unmarshal([]byte(text), &w); err != nil {
				t.Fatal(err)
			}
			return w
		}
		if c.replaced == "" {
			c.replaced = c.amended
		}
		amended, replaced := parse(c.stored).Amended(parse(c.change)), parse(c.stored).Replaced(parse(c.change))
		if !reflect.DeepEqual(amended, parse(c.amended)) || !reflect.DeepEqual(replaced, parse(c.replaced)) {
			t.Errorf("%s on %s: amended to %+v, replaced by %+v", c.change, c.stored, amended, replaced)
		}
	}
}

func TestRulesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]WriteRule{
		" post\thttps://shop.example/a?b=c  qty=1 note=a%20b+c max:2\r\n": {Method: "post", URL: "https://shop.example/a?b=c", Fields: map[string]any{"qty": "1", "note": "a b+c"}, Max: 2},
		"shop.example/a?b=c":        {URL: "shop.example/a?b=c"},
		"DELETE":                    {Method: "DELETE"},
		"POST do=delete":            {Method: "POST", Fields: map[string]any{"do": "delete"}},
		"*":                         {URL: "*"},
		"* /a graphql:b,c":          {Method: "*", URL: "/a", GraphQL: []string{"b", "c"}},
		`{"url": "/a", "max": 3}  `: {URL: "/a", Max: 3},
	} {
		if got, err := ParseWriteRule(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
	for text, words := range map[string]string{
		" ": "empty", "POST /a /b": "each word", "/a max:0": "from 1", "/a max:1 max:9": "one number", "/a b=1 b=2": "twice", "/a b=50%": "%25",
		`{"url": "/a", "max": 0}`: "at least 1", `{"url": "/a", "feilds": {}}`: "feilds", `{"url": "/a"} {"url": "/b"}`: "follows",
	} {
		if _, err := ParseWriteRule(text); CodeOf(err) != CodeInvalid || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}

func FuzzWriteRuleText(f *testing.F) {
	f.Add("POST https://shop.example/a?b=* qty=1 a%3Db=c%20d graphql:e max:2", "max:1", "a b=c")
	f.Fuzz(func(t *testing.T, text, name, value string) {
		_, _ = ParseWriteRule(text) // it must only not panic
		rule := WriteRule{Method: "POST", URL: "/a", Fields: map[string]any{name: value}}
		if got, err := ParseWriteRule(rule.String()); utf8.ValidString(name+value) && (err != nil || !reflect.DeepEqual(got, rule)) {
			t.Errorf("%s is read back as %#v, %v", rule, got, err)
		}
	})
}
