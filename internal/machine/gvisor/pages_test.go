package gvisor

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/seal"
)

// FuzzPages requires that a checkpoint comes back as it was, whichever of its pages are the template's.
// Each byte of the input stands for a page.
func FuzzPages(f *testing.F) {
	f.Add("abcd", "bcxxa\x00dy")
	f.Add("", "ab")
	f.Add("aa\x00", "\x00aaa")
	f.Add("a", "")
	key, err := seal.Parse([]byte(strings.Repeat("k", 32)))
	if err != nil {
		f.Fatal(err)
	}
	pagesOf := func(letters string) (pages []byte) {
		for i := range min(len(letters), 150) {
			pages = append(pages, bytes.Repeat([]byte{letters[i]}, pageSize)...)
		}
		return pages
	}
	f.Fuzz(func(t *testing.T, template, guest string) {
		check := func(errs ...error) {
			t.Helper()
			if err := errors.Join(errs...); err != nil {
				t.Fatal(err)
			}
		}
		ctx, dir := t.Context(), t.TempDir()
		store, saved, loaded := &snapshot.Store{Dir: dir, Key: key}, filepath.Join(dir, "saved"), filepath.Join(dir, "loaded")
		check(os.Mkdir(filepath.Join(dir, checkpointName), 0o700), os.WriteFile(filepath.Join(dir, checkpointName, pagesName), pagesOf(template), 0o600),
			indexBakedPages(dir), os.WriteFile(saved, pagesOf(guest), 0o600))
		w, err := store.Begin(ctx, "snap", snapshot.Options{})
		check(err)
		check(savePages(ctx, w, saved, dir))
		summary, err := w.Commit(ctx)
		check(err, w.Close())
		from, err := store.Open("snap", summary.Checksum)
		check(err)
		check(loadPages(ctx, from, loaded, dir), from.Close())
		if got, err := os.ReadFile(loaded); err != nil || !bytes.Equal(got, pagesOf(guest)) {
			t.Errorf("the pages have changed: %v", err)
		}
	})
}
