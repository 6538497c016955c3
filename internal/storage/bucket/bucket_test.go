package bucket

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]location{
		"s3://logins":                       {"s3.amazonaws.com", "logins", "", true},
		" S3://logins/a/b/\n":               {"s3.amazonaws.com", "logins", "a/b", true},
		"http://10.0.0.2:8333/logins//one/": {"10.0.0.2:8333", "logins", "one", false},
	} {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("https://id:hunter2@host/bucket")
	f.Add("https://host/bucket/../../a")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parse(text)
		if (err != nil && strings.Contains(err.Error(), "hunter2")) || (err == nil && (at.name == "" || strings.Contains("/"+at.prefix+"/", "/../"))) {
			t.Errorf("got %+v, %v", at, err)
		}
	})
}
