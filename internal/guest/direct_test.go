package guest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyPlainWordsSkipTheShell(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"tool", "echo"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{"PATH=/absent:" + dir}
	if program, argv := withoutShell(" tool  -u a/b.py ", env); program != filepath.Join(dir, "tool") || strings.Join(argv, "|") != "tool|-u|a/b.py" {
		t.Errorf("got %q %q", program, argv)
	}
	needShell := []string{"echo hi", "absent", "A=b tool", "./tool", "  "}
	for _, special := range "\n\t!\"#$%&'()*;<=>?[\\]^`{|}~é" {
		needShell = append(needShell, "tool a"+string(special)+"b")
	}
	for _, cmd := range needShell {
		if program, _ := withoutShell(cmd, env); program != "" {
			t.Errorf("%q skipped the shell", cmd)
		}
	}
	for _, env := range [][]string{{"PATH=.:" + dir}, {"PATH=" + dir, "BASH_ENV=/rc"}, nil} {
		if program, _ := withoutShell("tool", env); program != "" {
			t.Errorf("it skipped the shell under %q", env)
		}
	}
}
