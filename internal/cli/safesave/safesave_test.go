package safesave

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"cubby/internal/cli/fakeapi"
)

func FuzzSafeName(f *testing.F) {
	for _, name := range []string{"", "..", "../../.ssh/id", `..\x`, "-rf", ".bashrc", "a\x00\n$(b)", strings.Repeat("é", 300) + ".pdf", strings.Repeat("\xff", 300)} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, suggested string) {
		name := safeName(suggested)
		if !filepath.IsLocal(name) || strings.ContainsAny(name, "/\\\x00\n $'\"") || strings.ContainsAny(name[:1], ".-") || len(name) > 240 || !utf8.ValidString(name) {
			t.Errorf("%q became %q", suggested, name)
		}
	})
}

func TestSaveReplacesNothingAndLeavesNoPartialFile(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	if err := os.Symlink(filepath.Join(elsewhere, "target"), filepath.Join(dir, "März-2.pdf")); err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{"one", "two"} {
		if _, _, err := Save(dir, "../März.pdf", strings.NewReader(content), 3); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := Save(dir, "big", strings.NewReader("four"), 3); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if _, _, err := Save(dir, "cut", iotest.ErrReader(io.ErrUnexpectedEOF), 3); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("cut short: %v", err)
	}
	if files := fakeapi.Tree(t, dir); len(files) != 2 || files["März.pdf"] != "one" || files["März-3.pdf"] != "two" || len(fakeapi.Tree(t, elsewhere)) > 0 {
		t.Errorf("saved %v", files)
	}
}
