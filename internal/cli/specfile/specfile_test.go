package specfile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"cubby/client"
	"cubby/internal/sys/yamlfile"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadIn(t *testing.T, dir, text string) (*File, error) {
	t.Helper()
	path := filepath.Join(dir, "shop.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

const everyKey = `name: café # a comment
image: python:3.13-slim
browser: full
cpu: 2
memory_mb: 4 GiB
disk_mb: 8192
env:
  GREETING: "héllo 😀"
packages: [jq, curl]
run:
  - |
    cat > Makefile <<END
    all:
    	true
    END
  - >-
    echo one
    two
network:
  allow: ["*.packages.example", api.example:8443]
  deny: ads.example
`

const everyKeyJSON = `{
	"name": "caf\u00e9", "image": "python:3.13-slim", "browser": "full",
	"cpu": 2, "memory_mb": 4096, "disk_mb":8192, "base": null,
	"env": {"GREETING": "h\u00e9llo \ud83d\ude00"},
	"packages": ["jq", "curl"],
	"run": ["cat > Makefile <<END\nall:\n\ttrue\nEND\n", "echo one two"],
	"network": {
		"allow": ["*.packages.example", "api.example:8443"],
		"deny": ["ads.example"]
	}
}`

func TestEveryWayOfSavingGivesTheSameSpec(t *testing.T) {
	want := client.TemplateSpec{
		Name: "café", Image: "python:3.13-slim", Browser: "full", CPU: 2, MemoryMB: 4096, DiskMB: 8192,
		Env:      map[string]string{"GREETING": "héllo 😀"},
		Packages: []string{"jq", "curl"},
		Run:      []string{"cat > Makefile <<END\nall:\n\ttrue\nEND\n", "echo one two"},
		Network:  &client.Network{Allow: []string{"*.packages.example", "api.example:8443"}, Deny: []string{"ads.example"}},
	}
	crlf := strings.ReplaceAll(everyKey, "\n", "\r\n")
	encode := func(e encoding.Encoding) string { return must(e.NewEncoder().String(crlf)) }
	for name, text := range map[string]string{
		"plain":            everyKey,
		"JSON with tabs":   everyKeyJSON,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(everyKey, "\n", "\r"),
		"BOM":              "\ufeff" + everyKey,
		"no final newline": strings.TrimSpace(everyKey),
		"markers":          "# top\n---\n" + everyKey + "...\n",
		"directive":        "%YAML 1.2\n---\n" + everyKey + "---\n",
		"UTF-16LE":         encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":         encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	} {
		t.Run(name, func(t *testing.T) {
			file, err := loadIn(t, t.TempDir(), text)
			check(t, err)
			if !reflect.DeepEqual(file.Spec, want) {
				t.Errorf("got %#v", file.Spec)
			}
		})
	}
}

func TestEnvKeepsTheTextAsTyped(t *testing.T) {
	for _, typed := range []string{
		"8080", "1.10", "007", "0x1F", "1_000", "1e3", "+1", "true", "True", "no", "null", "~", ".inf",
		"2026-01-02", "12:30", "99999999999999999999999", "a#b", "a  b", "a\tb", "http://h:1/?a=b", "",
	} {
		file, err := loadIn(t, t.TempDir(), "env:\n  A: "+typed+"\n  B: b\n")
		check(t, err)
		if want := map[string]string{"A": typed, "B": "b"}; !reflect.DeepEqual(file.Spec.Env, want) {
			t.Errorf("typed %q, got %q", typed, file.Spec.Env)
		}
	}
}

func TestShortForms(t *testing.T) {
	type spec = client.TemplateSpec
	for text, want := range map[string]spec{
		"packages: jq curl,git, g++":        {Packages: []string{"jq", "curl", "git", "g++"}},
		"run: make, then test":              {Run: []string{"make, then test"}},
		"run: [true, 'a: b']":               {Run: []string{"true", "a: b"}},
		"run:\nenv:\nnetwork:\nfiles:":      {},
		"network: {allow: []}":              {Network: &client.Network{Allow: []string{}}},
		"network: {deny: [a]}":              {Network: &client.Network{Deny: []string{"a"}}},
		"browser: None":                     {Browser: "none"},
		"memory_mb: '4096'":                 {MemoryMB: 4096},
		"memory_mb: 4G":                     {MemoryMB: 4096},
		"memory_mb: 1.5 gb":                 {MemoryMB: 1536},
		"disk_mb: 10_240MiB":                {DiskMB: 10240},
		"cpu: 2.0":                          {CPU: 2},
		"env: {A: &a !!str 1, B: *a}":       {Env: map[string]string{"A": "1", "B": "1"}},
		"env:\n  <<: {A: 1, B: 2}\n  B: 3":  {Env: map[string]string{"A": "1", "B": "3"}},
		"base:\tbrowser\t# tabs inside\n\t": {Base: "browser"},
	} {
		want.Name = "shop"
		file, err := loadIn(t, t.TempDir(), text)
		if err != nil || !reflect.DeepEqual(file.Spec, want) || file.HasFiles() {
			t.Errorf("%q: got %+v, %v", text, file, err)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

var mistakes = []struct{ text, want string }{
	{"# nothing\n", ": the spec is empty"},
	{"base:browser", ":1: a spec is a map"},
	{"cpu: 1\npakages: jq", `:2: unknown key "pakages"; did you mean "packages"?`},
	{"memory: 4G", `:1: unknown key "memory"; did you mean "memory_mb"?`},
	{"entrypoint: x", `:1: unknown key "entrypoint"; use one of: name, base`},
	{"network:\nallow: []", `:2: the key "allow" belongs under "network"`},
	{"network:\n  alow: []", `:2: network: unknown key "alow"; did you mean "allow"?`},
	{"network:\n  allow:\n", `:2: network: allow has no value`},
	{"network:\n  allow:\n    - *.cdn.example", `:3: YAML reads *.cdn.example as an alias`},
	{"network: none", ":1: network: expected a map"},
	{"cpu: 1\n\ncpu: 2", `:3: the key "cpu" is already on line 1`},
	{"env:\n  A: 1\n  'A': 2", `:3: the key "A" is already on line 2`},
	{"base: browser\nimage: alpine", ":2: image: line 1 already sets base"},
	{"base: [a]", ":1: base: expected a single value, but this is a list"},
	{"name: ''", ":1: name: the value is empty"},
	{"browser: headless", `:1: browser: unknown browser "headless"; did you mean "headless-shell"?`},
	{"cpu: -1", `:1: cpu: "-1" is not`},
	{"cpu: 1.5", `:1: cpu: "1.5" is not`},
	{"memory_mb: 4", `:1: memory_mb: "4" is out of range`},
	{"memory_mb: -4096", `:1: memory_mb: "-4096" is out of range`},
	{"disk_mb: 99999999999999999999999", `:1: disk_mb: "99999999999999999999999" is out of range`},
	{"disk_mb: 4.096", `:1: disk_mb: "4.096" is not a size`},
	{"disk_mb: 1,500 GB", `:1: disk_mb: "1,500 GB" is not a size`},
	{"env:\n  - A=1", ":1: env: expected a map"},
	{"env:\n  A=1: 2", `:2: env: "A=1" cannot name`},
	{"env:\n  A: [1]", ":2: env: YAML read the value of A as a list"},
	{"env:\n\tA: 1", ":2: this line is indented with a tab"},
	{"run:\n  - a\n\t- b", ":3: this line is indented with a tab"},
	{"run: |\n\ttrue", ":2: this line is indented with a tab"},
	{"env:\n\u00a0\u00a0A: 1", ":2: this line is indented with U+00A0"},
	{"name:\u00a0a\ncpu: 1", ":1: a no-break space (U+00A0) follows the colon"},
	{"```yaml\ncpu: 1\n```", ":1: this line is a Markdown code fence"},
	{"// note\n{\"cpu\": 1}", `:1: a comment starts with "#"`},
	{"packages:\n  -jq\n  -curl", `:2: packages: "-jq" is not a name`},
	{"run:\n  - true\n  - echo \"done: yes\"", ":3: run: YAML read this command as a map"},
	{"name: 'a\ncpu: 1\n", ":1: not valid YAML"},
	{"cpu: 1\nname\nbase: a\n", ":2: not valid YAML"},
	{"run: echo done: yes", `:1: not valid YAML`},
	{"run:\n  - [ -f x ]", ":2: run: YAML read this command as a list"},
	{"run:\n  - ! grep a b", `:2: YAML reads "!" as a tag`},
	{"run: &a [*a]", ":1: nested more than 16"},
	{"cpu: 1\n---\ncpu: 2", ":3: a second document"},
	{"---\n---\ncpu: 0", `:3: cpu: "0" is not`},
	{"cpu: 1\nname: caf\xe9", ":2: this line is not UTF-8"},
	{"name: a\x1b", ":1: this line holds the control character"},
	{"image_tarball: .", "is not a file"},
	{"image_tarball: gone.tar", "gone.tar does not exist"},
	{"run: " + strings.Repeat("[", 100_000), ":1: nested more than 16"},
	{"run:\n" + strings.Repeat("- ", 100_000), ":2: nested more than 16"},
	{"run:\n" + strings.Repeat("- a\n", 20_000), "more than 10000 values"},
	{aliasBomb(), ":5: more than 10000 values"},
	{"run: [&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", 20) + "]", "1024 KiB of text"},
	{strings.Repeat("#", yamlfile.MaxBytes+1), ": a spec file may be at most 256 KiB"},
}

func TestMistakesAreNamed(t *testing.T) {
	for _, mistake := range mistakes {
		_, err := loadIn(t, t.TempDir(), mistake.text)
		if err == nil || !strings.Contains(err.Error(), "shop.yaml:") || !strings.Contains(err.Error(), mistake.want) {
			t.Errorf("%.60q: got %v, want %s", mistake.text, err, mistake.want)
		}
	}
}

func TestUnquotedURLsAndTabsAfterADash(t *testing.T) {
	file, err := loadIn(t, t.TempDir(), "env: {URL: https://a.example/?b=1}\nrun:\n  -\tdate\n")
	check(t, err)
	if spec := file.Spec; spec.Env["URL"] != "https://a.example/?b=1" || len(spec.Run) != 1 || spec.Run[0] != "date" {
		t.Errorf("got %+v", spec)
	}
}

func TestExampleLoads(t *testing.T) {
	file, err := Load("../../../examples/template.yaml")
	check(t, err)
	if spec := file.Spec; spec.Base != "browser" || len(spec.Packages) != 1 || len(spec.Run) != 1 || !file.HasFiles() {
		t.Errorf("got %+v", file)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Add([]byte(everyKeyJSON))
	f.Add([]byte("env:\n  <<: &a {A: !!str 1}\n  ? B\n  : *a\n"))
	for _, mistake := range mistakes {
		if len(mistake.text) < 1000 {
			f.Add([]byte(mistake.text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := yamlfile.Parse(data)
		if err != nil {
			return
		}
		for _, field := range root.Fields() {
			if field.Key == "files" || field.Key == "image_tarball" {
				t.Skip("would read the local disk")
			}
		}
		var file File
		if file.readKeys(root) != nil {
			return
		}
		if spec := file.Spec; spec.CPU < 0 || spec.CPU > maxCPU || spec.MemoryMB < 0 || spec.MemoryMB > maxSizeMB ||
			spec.Base != "" && spec.Image != "" {
			t.Errorf("accepted %+v", spec)
		}
	})
}
