package yamlfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoadSettings(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "",
		"data_dir: /a\npool: 010":          "data-dir=/a pool=010",
		"pool: [1, null, 2]\ndata-dir: []": "pool=1 pool=2 data-dir=",
		`{"data-dir": "\/a\ud83d\ude00"}`:  "data-dir=/a😀",
		"pool: 1\npol: 2":                  `:2: unknown key "pol"; did you mean "pool"?`,
		"data-dir: a\ndata_dir: b":         ":2: data_dir: line 1 sets it already",
		"pool:\n  a: 1":                    ":2: pool: expected a single value",
	} {
		path := filepath.Join(t.TempDir(), "server.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var settings []string
		err := LoadSettings(path, []string{"data-dir", "pool"}, func(name, value string) error {
			settings = append(settings, name+"="+value)
			return nil
		})
		if err != nil && !strings.HasPrefix(err.Error(), path+want) || err == nil && strings.Join(settings, " ") != want {
			t.Errorf("%q: got %q, %v; want %s", text, settings, err, want)
		}
	}
}

func TestSyntaxErrorsNameTheLineOfTheMistake(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb:\n    c: 1\n    d: 2\n  e: 3\nf: 4\n": "f:5: not valid YAML",
		"a: 1\nb: 2\nc: *d\ne: 1\n":                    "f:3: YAML reads *d as an alias",
		"a: 1\nb: 'open\nc: 2\n":                       "f:2: not valid YAML",
		"a: 1\nb: [1, 2\nc: 2\nd: 3\n":                 "f:3: not valid YAML: did not find expected ',' or ']' after the bracket on line 2",
		"a: 1\nb: c: d\ne: 1\n":                        "f:2: not valid YAML",
		"a: 1\n<<: b\n":                                `f:2: "<<" merges maps`,
	} {
		_, err := Parse([]byte(text))
		if err == nil || !strings.HasPrefix(InFile("f", err).Error(), want) {
			t.Errorf("%q: got %v, want %s", text, InFile("f", err), want)
		}
	}
}
