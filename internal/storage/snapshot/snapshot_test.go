package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"cubby/internal/sys/disk"
	"cubby/internal/sys/seal"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t failer, dir, secret string) *Store {
	key, err := seal.Parse([]byte(strings.Repeat(secret, 32)))
	check(t, err)
	return &Store{Dir: dir, Key: key}
}

// A test part has pages that are each made from a seed. Its last page is a short one.
const (
	testPages = 400
	testSize  = testPages*PageSize - 100
)

type (
	pages map[uint32]uint64
	state map[string]pages
)

func content(page uint32, seed uint64) []byte {
	data := make([]byte, min(PageSize, testSize-int(page)*PageSize))
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(page), byte(page >> 8)}).Read(data)
	return data
}

func (p pages) image() []byte {
	whole := make([]byte, testSize)
	for page, seed := range p {
		copy(whole[page*PageSize:], content(page, seed))
	}
	return whole
}

func span(first, count uint32, seed uint64) pages {
	made := pages{}
	for page := first; page < min(first+count, testPages); page++ {
		made[page] = seed
	}
	return made
}

type saved struct {
	id string
	Summary
	want state
}

func (s state) saveTo(w *Writer) error {
	for name, p := range s {
		var held []disk.Extent
		for _, page := range slices.Sorted(maps.Keys(p)) {
			held = disk.AppendExtent(held, int64(page)*PageSize, int64(len(content(page, 0))))
		}
		if err := w.Save(context.Background(), name, testSize, held, InPlaces(bytes.NewReader(p.image()).ReadAt)); err != nil {
			return err
		}
	}
	return nil
}

func save(t failer, store *Store, parent *saved, s state, options Options) *saved {
	made := &saved{id: fmt.Sprint("snap-", rand.Uint64()), want: state{}}
	if parent != nil {
		var err error
		options.Parent, err = store.Open(parent.id, parent.Checksum)
		check(t, err)
		defer options.Parent.Close()
		if options.Inherit {
			maps.Copy(made.want, parent.want)
		}
	}
	for name, p := range s {
		made.want[name] = maps.Clone(p)
	}
	w, err := store.Begin(context.Background(), made.id, options)
	check(t, err)
	check(t, s.saveTo(w))
	made.Summary, err = w.Commit(context.Background())
	check(t, errors.Join(err, w.Close()))
	return made
}

// compare loads each part, which must have exactly the pages that were saved.
func (s *saved) compare(store *Store) error {
	opened, err := store.Open(s.id, s.Checksum)
	if err != nil {
		return err
	}
	defer opened.Close()
	for name, want := range s.want {
		var mu sync.Mutex
		got, count := make([]byte, testSize), 0
		if err := opened.Load(context.Background(), name, InPlaces(func(data []byte, offset int64) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			count += (len(data) + PageSize - 1) / PageSize
			return copy(got[offset:], data), nil
		})); err != nil {
			return err
		}
		var whole []disk.Extent
		for _, page := range slices.Sorted(maps.Keys(want)) {
			whole = disk.AppendExtent(whole, int64(page)*PageSize, PageSize)
		}
		if held := opened.Extents(name); !slices.Equal(held, whole) {
			return fmt.Errorf("%s of %s is said to hold %v", name, s.id, held)
		}
		if count != len(want) || s.Held[name] != int64(count)*PageSize || !bytes.Equal(got, want.image()) {
			return fmt.Errorf("%s of %s came back wrong, with %d pages of %d", name, s.id, count, len(want))
		}
	}
	return nil
}

func TestAnyHistoryLoadsAsItWasSaved(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		check(t, err)
		defer os.RemoveAll(dir)
		store, current := newStore(t, dir, "a"), state{"memory": {}, "disk": {}, "volume": {}}
		var all []*saved
		var head *saved
		for range rapid.IntRange(1, 14).Draw(t, "captures") {
			for range rapid.IntRange(0, 3).Draw(t, "changes") {
				p := current[rapid.SampledFrom([]string{"memory", "disk", "volume"}).Draw(t, "part")]
				// Few seeds, so that pages often return to what they were.
				changed := span(rapid.Uint32Range(0, testPages-1).Draw(t, "first"), rapid.Uint32Range(1, 200).Draw(t, "count"), rapid.Uint64Range(0, 3).Draw(t, "seed"))
				for page, seed := range changed {
					if p[page] = seed; seed == 0 {
						delete(p, page)
					}
				}
			}
			captured := maps.Clone(current)
			if rapid.Bool().Draw(t, "without the volume") {
				delete(captured, "volume")
			}
			if head = save(t, store, head, captured, Options{Hurried: rapid.Bool().Draw(t, "hurried")}); len(head.Layers) > MaxLayers {
				t.Fatalf("the chain has %d layers", len(head.Layers))
			}
			if len(all) > 0 && rapid.Bool().Draw(t, "delete an older one") {
				victim := rapid.IntRange(0, len(all)-1).Draw(t, "which")
				check(t, os.RemoveAll(store.Folder(all[victim].id)))
				all = slices.Delete(all, victim, victim+1)
			}
			all = append(all, head)
		}
		all = append(all, save(t, store, head, state{"volume": current["volume"]}, Options{Inherit: true}))
		for _, each := range all {
			check(t, each.compare(store))
		}
	})
}

func TestAPartThatReturnsDoesNotGetItsOldPagesBack(t *testing.T) {
	store, memory := newStore(t, t.TempDir(), "a"), span(0, 100, 1)
	with := save(t, store, nil, state{"memory": memory, "volume": span(0, 9, 1)}, Options{})
	without := save(t, store, with, state{"memory": memory}, Options{})
	check(t, save(t, store, without, state{"memory": memory, "volume": span(0, 5, 1)}, Options{}).compare(store))
}

func (s *saved) ownBytes() int64 { return s.Layers[len(s.Layers)-1].Bytes }

func TestALayerHoldsWhatChangedAndChainsLevelOff(t *testing.T) {
	store, current := newStore(t, t.TempDir(), "a"), state{"memory": span(0, testPages, 1)}
	head := save(t, store, nil, current, Options{})
	whole := head.ownBytes()
	if head = save(t, store, head, current, Options{}); head.ownBytes() > PageSize {
		t.Errorf("a layer of no change has %d bytes", head.ownBytes())
	}
	for round := range uint32(60) {
		maps.Copy(current["memory"], span(round*37%testPages, 20, uint64(round)+2))
		head = save(t, store, head, current, Options{})
		var total int64
		for _, l := range head.Layers {
			total += l.Bytes
		}
		if total > 2*whole+whole/4 || (round == 0 && head.ownBytes() > 21*PageSize) {
			t.Fatalf("in round %d the layer has %d bytes and the chain %d, for a part of %d", round, head.ownBytes(), total, whole)
		}
	}
	check(t, head.compare(store))
}

func flip(t failer, path string, place int) {
	data, err := os.ReadFile(path)
	check(t, err)
	data[uint(place)%uint(len(data))] ^= 0x10
	check(t, os.WriteFile(path, data, 0o600))
}

func wantDamage(t *testing.T, err error, layer, words string) {
	t.Helper()
	if damage, ok := errors.AsType[*DamageError](err); !ok || damage.Layer != layer || !strings.Contains(damage.Problem, words) {
		t.Errorf("got %v, want damage to %s with %q", err, layer, words)
	}
}

func TestDamageIsNamed(t *testing.T) {
	for words, damage := range map[string]func(path string){
		"is missing":       func(path string) { check(t, os.Remove(path)) },
		"is cut short":     func(path string) { check(t, os.Truncate(path, 9000)) },
		"between bytes":    func(path string) { flip(t, path, 9000) },
		"damaged header":   func(path string) { flip(t, path, headerSize-1) },
		"has format 17":    func(path string) { flip(t, path, len(layerMagic)) },
		"its checksum":     func(path string) { check(t, errors.Join(os.Remove(path), os.Link(otherLayer(t, path), path))) },
		"encrypted with k": func(path string) { flip(t, path, len(layerMagic)+1) },
	} {
		store := newStore(t, t.TempDir(), "a")
		first := save(t, store, nil, state{"memory": span(0, 100, 1)}, Options{})
		second := save(t, store, first, state{"memory": span(0, 110, 1)}, Options{})
		damage(filepath.Join(store.Folder(second.id), first.Layers[0].Name))
		wantDamage(t, second.compare(store), first.Layers[0].Name, words)
	}
}

func otherLayer(t *testing.T, path string) string {
	others, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	check(t, err)
	return slices.DeleteFunc(others, func(other string) bool { return other == path })[0]
}

func TestACaptureNeverBuildsOnDamage(t *testing.T) {
	store, current := newStore(t, t.TempDir(), "a"), state{"memory": span(0, 100, 1)}
	first := save(t, store, nil, current, Options{})
	second := save(t, store, first, current, Options{})
	path := filepath.Join(store.Folder(first.id), first.Layers[0].Name)
	info, err := os.Stat(path)
	check(t, err)
	flip(t, path, 9000)
	// As a failing disk would, with no trace in the file's time.
	check(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	check(t, save(t, store, second, current, Options{Distrust: true}).compare(store))
	check(t, save(t, store, second, current, Options{}).compare(store))
}

func TestNothingIsStoredInTheClear(t *testing.T) {
	store := newStore(t, t.TempDir(), "a")
	made := save(t, store, nil, state{"a-telling-name": span(0, 3, 1)}, Options{})
	stored, err := os.ReadFile(filepath.Join(store.Folder(made.id), made.Layers[0].Name))
	check(t, err)
	if bytes.Contains(stored, content(1, 1)[:16]) || bytes.Contains(stored, []byte("telling")) {
		t.Error("the layer can be read without its key")
	}
	wantDamage(t, made.compare(newStore(t, store.Dir, "b")), made.Layers[0].Name, "encrypted with key")
}

type fullDisk struct {
	io.Writer
	left int
}

func (f *fullDisk) Write(data []byte) (int, error) {
	if f.left -= len(data); f.left < 0 {
		return 0, syscall.ENOSPC
	}
	return f.Writer.Write(data)
}

func TestAFailedCaptureLeavesNothing(t *testing.T) {
	store := newStore(t, t.TempDir(), "a")
	for _, room := range []int{0, 100, 100*PageSize + 1000} {
		w, err := store.Begin(t.Context(), "snap-full", Options{Guard: func(sink io.Writer) io.Writer { return &fullDisk{sink, room} }})
		if err == nil {
			check(t, state{"memory": span(0, 100, 1)}.saveTo(w))
			_, err = w.Commit(t.Context())
			check(t, w.Close())
		}
		if left, _ := os.ReadDir(store.Dir); !errors.Is(err, syscall.ENOSPC) || len(left) > 0 {
			t.Errorf("with room for %d bytes: %v, and %v is left", room, err, left)
		}
	}
}

func TestAFileStaysSparse(t *testing.T) {
	dir := t.TempDir()
	store, from, to := newStore(t, dir, "a"), filepath.Join(dir, "from"), filepath.Join(dir, "to")
	file, err := os.Create(from)
	check(t, err)
	_, err = file.WriteAt([]byte("the end"), 1<<30)
	check(t, errors.Join(err, file.Close()))
	w, err := store.Begin(t.Context(), "snap-file", Options{})
	check(t, err)
	check(t, w.SaveFile(t.Context(), "disk", from))
	summary, err := w.Commit(t.Context())
	check(t, errors.Join(err, w.Close()))
	opened, err := store.Open("snap-file", summary.Checksum)
	check(t, err)
	defer opened.Close()
	check(t, opened.LoadFile(t.Context(), "disk", to))
	loaded, err := os.Open(to)
	check(t, err)
	defer loaded.Close()
	end, err := io.ReadAll(io.NewSectionReader(loaded, 1<<30, 100))
	used, usedErr := disk.Used(to)
	if check(t, errors.Join(err, usedErr)); string(end) != "the end" || used > 1<<20 {
		t.Errorf("the copy ends in %q, and takes %d bytes", end, used)
	}
}

// FuzzLayer damages a layer anywhere. A load then fails as damage; it never gives wrong pages.
func FuzzLayer(f *testing.F) {
	for _, place := range []int{0, 13, 40, 50, -1, -8, -9, -200} {
		f.Add(place, []byte(nil))
		f.Add(place, []byte("more"))
	}
	f.Fuzz(func(t *testing.T, place int, extra []byte) {
		store := newStore(t, t.TempDir(), "a")
		made := save(t, store, nil, state{"memory": span(0, 2, 1)}, Options{})
		path := filepath.Join(store.Folder(made.id), made.Layers[0].Name)
		data, err := os.ReadFile(path)
		check(t, err)
		place = (place%len(data) + len(data)) % len(data)
		data[place] ^= 0x80
		check(t, os.WriteFile(path, slices.Insert(data, place, extra...), 0o600))
		wantDamage(t, made.compare(store), made.Layers[0].Name, "")
	})
}
