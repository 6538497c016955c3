package script

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, name, content string) (*Script, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func TestAwkwardScriptsRunWithExactArguments(t *testing.T) {
	args := []string{"", "a b", "it's", "$HOME", "`echo x`", "*", "two\nlines", "~"}
	want := "[" + strings.Join(args, "][") + "]"
	for name, content := range map[string]string{
		"-it's a $name.sh": `printf '[%s]' "$@"`,
		"windows.SH":       "\ufeffset -e\r\nprintf '[%s]' \"$@\"\r\n",
		"shebang":          "\ufeff#!/bin/sh\r\nprintf '[%s]' \"$@\"\r\n",
	} {
		s, err := load(t, name, content)
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, s.Name), s.Content, 0o700); err != nil {
			t.Fatal(err)
		}
		if got, err := exec.Command("sh", "-c", s.Command(dir, args)).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestRunnerFollowsTheExtension(t *testing.T) {
	for name, want := range map[string]string{"a.py": "exec python3 -u /w/a.py", "a.mjs": "exec node /w/a.mjs"} {
		s, err := load(t, name, "\xff\xfe1\x00\r\x00\n\x00")
		if err != nil || s.Command("/w", nil) != want || string(s.Content) != "1\n" {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
	}
	if _, err := load(t, "a.rb", "puts 1"); err == nil {
		t.Error("guessed how to run an unknown kind of script")
	}
}
