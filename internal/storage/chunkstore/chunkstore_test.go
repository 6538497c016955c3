package chunkstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// memory is a bucket in memory. The fleet's end-to-end tests use a real bucket.
type memory struct{ sync.Map }

func (m *memory) Put(_ context.Context, name string, content []byte) error {
	m.Store(name, content)
	return nil
}

func (m *memory) Get(_ context.Context, name string) ([]byte, error) {
	if content, found := m.Load(name); found {
		return content.([]byte), nil
	}
	return nil, bucket.ErrMissing
}

func (m *memory) Delete(_ context.Context, name string) error {
	m.Map.Delete(name)
	return nil
}

func (m *memory) names() (names []string) {
	for name := range m.Range {
		names = append(names, name.(string))
	}
	return names
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) (*Store, *memory) {
	objects := &memory{}
	v := &Store{Objects: objects, Records: must(store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))), Key: must(seal.Parse([]byte(strings.Repeat("k", 32)))), Room: func(int64) error { return nil }}
	t.Cleanup(func() { check(t, v.Records.Close()) })
	return v, objects
}

// put stores a file as a template's image, so that a record names it.
func put(ctx context.Context, v *Store, dir, id string, content []byte) error {
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "file"), content, 0o600),
		v.Records.Templates.Put(ctx, core.Template{Name: id, ImageID: id}, nil), v.Put(ctx, id, dir))
}

func fetch(t *testing.T, v *Store, id string, seed Seed) ([]byte, error) {
	dir := filepath.Join(t.TempDir(), "fetched")
	if err := v.Fetch(t.Context(), id, dir, dir+".draft", seed); err != nil {
		if left := must(os.ReadDir(filepath.Dir(dir))); len(left) > 0 {
			t.Errorf("a fetch that failed has left %v", left)
		}
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "file"))
}

// Writers share a few blocks, so that a writer often reuses a chunk that is being collected.
func TestCollectionNeverTakesWhatAWriterNeeds(t *testing.T) {
	v, objects := open(t)
	ctx, stop := context.WithCancel(t.Context())
	var writers, collector sync.WaitGroup
	collector.Go(func() {
		for ctx.Err() == nil {
			if err := v.Collect(t.Context(), time.Now().Add(time.Hour)); err != nil {
				t.Error(err)
			}
		}
	})
	for writer := range 3 {
		writers.Go(func() {
			random, dir := rand.New(rand.NewPCG(1, uint64(writer))), t.TempDir()
			for round := range 15 {
				var content []byte
				for range random.IntN(3) {
					content = append(content, bytes.Repeat([]byte{byte(random.IntN(3))}, chunkSize)...)
				}
				content, id := append(content, bytes.Repeat([]byte{byte(random.IntN(2))}, random.IntN(3)*3000)...), fmt.Sprint(writer, "-", round)
				err := put(ctx, v, dir, id, content)
				got, fetchErr := fetch(t, v, id, NoSeed)
				if err := errors.Join(err, fetchErr, v.Records.Templates.Delete(ctx, "", id)); err != nil || !bytes.Equal(got, content) {
					t.Errorf("%s: %v", id, err)
				}
			}
		})
	}
	writers.Wait()
	stop()
	collector.Wait()
	if check(t, v.Collect(t.Context(), time.Now().Add(time.Hour))); len(objects.names()) > 0 {
		t.Errorf("%v are left", objects.names())
	}
}

func TestABackupReplacesTheLastAndRestores(t *testing.T) {
	v, objects := open(t)
	ctx, dir := t.Context(), t.TempDir()
	restored := filepath.Join(dir, "restored.db")
	withoutRecords := &Store{Objects: objects, Key: v.Key, Room: v.Room}
	if err := withoutRecords.Restore(ctx, restored); !errors.Is(err, bucket.ErrMissing) {
		t.Fatalf("with no backup: %v", err)
	}
	for _, value := range []string{"first", "second"} {
		check(t, v.Records.Settings.Set(ctx, "name", value))
		must(v.BackUp(ctx, filepath.Join(dir, "scratch")))
	}
	if names := objects.names(); len(names) != 2 {
		t.Errorf("the bucket has %v, want a manifest and one chunk", names)
	}
	check(t, withoutRecords.Restore(ctx, restored))
	records := must(store.Open(ctx, restored))
	defer records.Close()
	if got := must(records.Settings.Get(ctx, "name")); got != "second" {
		t.Errorf("the restored setting is %q", got)
	}
	if left := must(os.ReadDir(dir)); slices.ContainsFunc(left, os.DirEntry.IsDir) {
		t.Errorf("a folder is left among %v", left)
	}
}

func TestOnlyWhatIsMissingMovesAndDamageIsFoundAndMended(t *testing.T) {
	v, objects := open(t)
	ctx, dir, content := t.Context(), t.TempDir(), append(bytes.Repeat([]byte("a cookie"), chunkSize/8), "the end"...)
	check(t, put(ctx, v, dir, "first", content))
	sent, names := v.Sent.Load(), objects.names()
	check(t, put(ctx, v, dir, "second", content))
	must(fetch(t, v, "second", func(string) string { return filepath.Join(dir, "file") }))
	if v.Sent.Load() != sent || v.Received.Load() != 0 || len(names) != 2 {
		t.Errorf("sent %d more, received %d, in %v", v.Sent.Load()-sent, v.Received.Load(), names)
	}
	check(t, os.WriteFile(filepath.Join(dir, "file"), bytes.ToUpper(content), 0o600))
	if !bytes.Equal(must(fetch(t, v, "second", func(string) string { return filepath.Join(dir, "file") })), content) {
		t.Error("a seed with other content was used")
	}

	check(t, objects.Put(ctx, names[0], must(objects.Get(ctx, names[1]))))
	if _, err := fetch(t, v, "first", NoSeed); !errors.Is(err, ErrDamaged) {
		t.Fatalf("with one chunk in another's place: %v", err)
	}
	check(t, put(ctx, v, dir, "third", content))
	if !bytes.Equal(must(fetch(t, v, "first", NoSeed)), content) {
		t.Error("it was not mended")
	}
}
