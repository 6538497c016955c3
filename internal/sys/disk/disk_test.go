package disk

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCloneKeepsContentAndHoles(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := must(os.MkdirTemp(parent, ""))
		from, to := filepath.Join(dir, "from"), filepath.Join(dir, "to")
		file := must(os.Create(from))
		offsets := rapid.Int64Range(0, 1<<20)
		for _, offset := range rapid.SliceOfN(offsets, 0, 5).Draw(t, "writes") {
			must(file.WriteAt(bytes.Repeat([]byte{byte(offset) | 1}, rapid.IntRange(1, 10_000).Draw(t, "length")), offset))
		}
		if err := errors.Join(file.Truncate(offsets.Draw(t, "size")), file.Chmod(0o640), file.Close(), Clone(from, to)); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(must(os.ReadFile(from)), must(os.ReadFile(to))) || must(os.Stat(to)).Mode() != 0o640 {
			t.Fatal("the copy differs")
		}
		// File systems round up and count their own records.
		if source, copied := must(Used(from)), must(Used(to)); copied > source+64<<10 {
			t.Fatalf("the copy takes %d bytes, and its source %d", copied, source)
		}
	})
}

func TestCloneIsACopyAndNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("a", []byte("old"), 0o600), Clone("a", "b"), os.WriteFile("a", []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, duplicate := range []func(from, to string) error{Clone, Share} {
		if err := duplicate("a", "b"); !errors.Is(err, fs.ErrExist) || string(must(os.ReadFile("b"))) != "old" {
			t.Errorf("the copy changed: %v", err)
		}
	}
}

type record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
}

func TestManifests(t *testing.T) {
	path := filepath.Join(t.TempDir(), "manifest.json")
	var got record
	if err := ReadManifest(path, 1, &got); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing: %v", err)
	}
	if err := errors.Join(WriteManifest(path, record{2, "a"}), ReadManifest(path, 3, &got)); err != nil || got != (record{2, "a"}) {
		t.Errorf("got %v, %v", got, err)
	}
	for text, want := range map[string]string{
		`{"version":2,"name":[]}`: "upgrade it", `{"version":1,"name":[]}`: "damaged", `{"name":"a"}`: "damaged", `{"vers`: "damaged", "": "damaged",
	} {
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), ReadManifest(path, 1, &got)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestTemporaryFolderItselfIsNotDurable(t *testing.T) {
	if place := must(Describe("/tmp")); place.Durable {
		t.Errorf("got %+v", place)
	}
}
