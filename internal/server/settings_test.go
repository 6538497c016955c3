package server

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newHome gives the test a home of its own and no CUBBY_ variables, and returns its config folder.
func newHome(t testing.TB) string {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "CUBBY_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
		}
	}
	home := filepath.Join(t.TempDir(), "Doe, J")
	t.Setenv("HOME", home)
	dir := filepath.Join(home, ".config", "cubby")
	check(t, os.MkdirAll(dir, 0o700))
	return dir
}

func resolve(dir, file string, args ...string) (*Settings, error) {
	settings, flags := &Settings{}, pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings.AddFlags(flags)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "server.yaml"), []byte(file), 0o600), flags.Parse(args)); err != nil {
		return nil, err
	}
	return settings, settings.Resolve()
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	dir := newHome(t)
	t.Setenv("CUBBY_CPU", "2")
	t.Setenv("CUBBY_MEMORY_MB", "2000")
	t.Setenv("CUBBY_DNS", "192.0.2.2, 192.0.2.3,")
	s := must(resolve(dir, "cpu: 3\nmemory-mb: 3000\ndisk_mb: 0300\ndns: [192.0.2.9]\nallow-private: 10.9.0.0/16\n",
		"--cpu=1", "--allow-private=10.1.2.3/16", "--allow-private=10.2.0.1"))
	if size := s.BrowserSize; size.CPU != 1 || size.MemoryMB != 2000 || size.DiskMB != 300 || s.QueueSeconds != 5 {
		t.Errorf("got %+v", s)
	}
	network := must(s.network())
	if len(network.DNS) != 2 || network.DNS[1].String() != "192.0.2.3:53" ||
		len(network.AllowPrivate) != 2 || network.AllowPrivate[0].String() != "10.1.0.0/16" || network.AllowPrivate[1].String() != "10.2.0.1/32" {
		t.Errorf("got %+v", network)
	}
}

func TestListReplacesItsDefault(t *testing.T) {
	dir := newHome(t)
	for file, want := range map[string]string{
		"": "browser", "prepare:": "browser", "prepare: base": "base", "prepare:\n- base\n- browser": "base browser", "prepare: none": "", "prepare: []": "",
	} {
		if got := must(resolve(dir, file)).Prepare; strings.Join(got, " ") != want {
			t.Errorf("%q gives %q", file, got)
		}
	}
}

func TestPathsAreRelativeToWhereTheyWereWritten(t *testing.T) {
	dir := newHome(t)
	s := must(resolve(dir, "data-dir: state\ncache-dir: ~/cache\ntrust-ca:\n- a.pem, b.pem\n- /c.pem\n", "--tls-cert=cert.pem"))
	got := append([]string{s.DataDir, s.CacheDir, s.TLSCert}, s.TrustCA...)
	if !slices.Equal(got, []string{dir + "/state", os.Getenv("HOME") + "/cache", must(filepath.Abs("cert.pem")), dir + "/a.pem", dir + "/b.pem", "/c.pem"}) {
		t.Errorf("got %q", got)
	}
}

func TestBadValueNamesItsSource(t *testing.T) {
	for name, value := range map[string]string{
		"listen": "8080", "driver": "xen", "min-isolation": "vm", "dns": "dns.example", "allow-private": "10.0.0.0/33", "prepare": "mine", "trust-ca": "/missing.pem",
		"tls-cert": "/alone.pem", "cpu": "0", "memory-mb": "4", "disk-mb": "10GB", "queue-seconds": "-1", "log-level": "loud", "log-format": "xml",
	} {
		dir, variable := newHome(t), "CUBBY_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		expect := func(source, file string, args ...string) {
			s, err := resolve(dir, file, args...)
			if err == nil {
				_, err = s.load(t.Context(), io.Discard)
			}
			if err == nil || !strings.Contains(err.Error(), source) {
				t.Errorf("%s from %s: %v", name, source, err)
			}
		}
		expect("--"+name, "", "--"+name+"="+value)
		expect("server.yaml:", name+": "+value)
		t.Setenv(variable, value)
		expect(variable, "")
	}
}

func TestMistakesInTheFileAreNamed(t *testing.T) {
	dir := newHome(t)
	for file, want := range map[string]string{
		"cpu: 1\nlistne: x":      `server.yaml:2: unknown key "listne"; did you mean "listen"?`,
		"disk-mb: 1\ndisk_mb: 2": "line 1 sets it already",
		"cpu: [1, 2]":            "not a list",
		"dns: {a: b}":            "a map",
		"cpu:1":                  "a space after the colon",
		"api-key: hunter2":       "unknown key",
		"on-demand: true":        "unknown key",
	} {
		if _, err := resolve(dir, file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", file, err)
		}
	}
	if _, err := resolve(dir, "", "--config="+dir+"/missing.yaml"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if must(resolve(dir, `listen: ""`)).validate() == nil {
		t.Error("an empty address would serve on every interface")
	}
}

func FuzzConfigFile(f *testing.F) {
	dir := newHome(f)
	f.Add("cpu: 2\ndata_dir: ~/a\ntrust-ca: [a, 'b,c']\ndns:\n  - ::1\nprepare: []\n")
	f.Fuzz(func(t *testing.T, file string) {
		s, err := resolve(dir, file)
		if err != nil {
			if !strings.HasPrefix(err.Error(), dir) {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for _, path := range append(s.TrustCA, s.DataDir, s.CacheDir) {
			if !filepath.IsAbs(path) {
				t.Fatalf("%q is relative", path)
			}
		}
	})
}
