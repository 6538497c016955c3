package writefile

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestEveryFormOfAFileGivesTheSameRules(t *testing.T) {
	const want = `{"default":"ask","allow":[{"method":"POST","url":"/cart","fields":{"qty":"1"},"max":3}],"ask_seconds":60}`
	const yaml = "default: Ask\nask_seconds: 60\nallow:\n- method: POST\n  url: /cart\n  fields: {qty: '1'}\n  max: 3\n"
	for name, text := range map[string]string{
		"JSON":         want,
		"wrapped JSON": `{"writes": ` + want + `}`,
		"YAML":         yaml,
		"from Windows": "\ufeff" + strings.ReplaceAll(yaml, "\n", "\r\n"),
		"one line":     "writes:\n  default: ask\n  ask_seconds: 60\n  allow: POST /cart qty=1 max:3\n",
	} {
		if got := parsedAsJSON(t, text); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func parsedAsJSON(t *testing.T, text string) string {
	t.Helper()
	writes, err := parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	encoded, err := json.Marshal(writes)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestValuesKeepTheirTypesAndDigits(t *testing.T) {
	got := parsedAsJSON(t, `deny: [{graphql: buy, fields: {a: 1, b: "1", c: false, d: 007, e: 1.10, `+
		`f: 12345678901234567891, g: [x, 2], h: null, i: no, j: ""}}]`)
	const want = `{"deny":[{"fields":{"a":1,"b":"1","c":false,"d":"007","e":"1.10",` +
		`"f":"12345678901234567891","g":["x",2],"h":null,"i":"no","j":""},"graphql":["buy"]}]}`
	if got != want {
		t.Errorf("got %s", got)
	}
	if got := parsedAsJSON(t, "allow: []"); got != `{"allow":[]}` {
		t.Errorf("an empty allow list became %s", got)
	}
}

func TestASlipIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no rules",
		"# later":                              "no rules",
		"{}":                                   "no rules",
		"deny: []":                             "no rules",
		"writes:":                              "this is empty",
		"writes:\ndefault: deny":               "only key",
		"- POST /cart":                         "this is a list",
		"defaults: deny":                       "default",
		"default:":                             "this is empty",
		"default: never":                       "not allow, ask or deny",
		"deny: [{fields: {gift: False}}]":      "in quotes",
		"none: true":                           "unknown key",
		"allow:":                               "allow: []",
		"allow: [{}]":                          "expected a rule",
		"deny: [/a]\ndeny: [/b]":               "already on line 1",
		"allow: [{url: /a, max: 0}]":           "from 1",
		"allow: [{url: /a, max: }]":            "this is empty",
		"allow: ['/a max:0']":                  "from 1",
		"allow: [{url: /a, field: {a: 1}}]":    "fields",
		"allow: [{url: /a, fields: }]":         "a map of fields",
		"allow: [{url: /a, fields: {a: }}]":    "expected a value",
		"allow: [{url: /a, fields: {a: []}}]":  "list is empty",
		"allow: [{url: /a, fields: {a: {b}}}]": "order.qty",
		"allow: [{url: /a, method: ''}]":       "empty",
		"allow: [{url: /a, graphql: []}]":      "list is empty",
		"default: ask\nask_seconds: 0":         "from 1 to 3600",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
