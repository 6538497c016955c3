package recording

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var key = must(seal.Parse([]byte(strings.Repeat("k", 32))))

func diskHasRoom(int64) error { return nil }

func read(t testing.TB, dir string) []moment {
	timeline := must(openFile(dir, timelineFile, key, os.O_RDONLY))
	defer timeline.Close()
	moments, _, err := timeline.readMoments()
	check(t, err)
	return moments
}

func TestATimelineCutAnywhereKeepsItsCompleteMomentsAndCanBeResumed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		dir := t.TempDir()
		w := must(openWriter(dir, key, 1<<20, diskHasRoom))
		var ends []int64
		for i := range 5 {
			w.add(moment{Type: typeCommand, Text: fmt.Sprint(i)})
			ends = append(ends, w.timeline.size)
		}
		check(t, w.close())
		cut := random.Int64N(ends[4] + 1)
		check(t, os.Truncate(filepath.Join(dir, timelineFile), cut))

		w = must(openWriter(dir, key, 1<<20, diskHasRoom))
		w.addFrame(now(), []byte("image"))
		check(t, w.close())
		whole, _ := slices.BinarySearch(ends, cut+1)
		moments := read(t, dir)
		frames := must(openFile(dir, framesFile, key, os.O_RDONLY))
		if len(moments) != whole+1 || string(must(frames.entryAt(moments[whole].Frame))) != "image" {
			t.Fatalf("cut at %d of %v, it has %+v", cut, ends, moments)
		}
		check(t, frames.Close())
	}
}

func TestTheWriterStaysWithinItsLimits(t *testing.T) {
	const maxBytes = 1 << 20
	dir, image := t.TempDir(), bytes.Repeat([]byte("x"), 10_000)
	w := must(openWriter(dir, key, maxBytes, diskHasRoom))
	var covered time.Duration
	for _, full := w.stats(); !full; _, full = w.stats() {
		covered += w.frameInterval()
		w.addFrame(now(), image)
	}
	if even := maxBytes / 10_000 * minFrameInterval; covered < 2*even {
		t.Errorf("its frames cover %v, and unthinned ones would cover %v", covered, even)
	}
	for range 2 * maxPerType {
		w.add(moment{Type: typeConsoleError, Text: "again"})
	}
	if size, _ := w.stats(); size > maxBytes || w.counts[typeConsoleError] == 0 {
		t.Errorf("it has %d bytes, and %d errors after its last frame", size, w.counts[typeConsoleError])
	}
	check(t, w.close())

	w = must(openWriter(t.TempDir(), key, 1<<30, diskHasRoom))
	for range maxPerType + 1 {
		w.add(moment{Type: typeConsoleError})
	}
	w.add(moment{Type: typeNavigation})
	w.checkDisk = func(int64) error { return errors.New("the disk is full") }
	w.add(moment{Type: typeDownload})
	if got := fmt.Sprint(w.counts, w.truncated); got != "map[console_error:5000 navigation:1] true" {
		t.Error(got)
	}
	check(t, w.close())
}

func TestAnEntryDecryptsOnlyWhereItWasWritten(t *testing.T) {
	dir := t.TempDir()
	w := must(openWriter(dir, key, 1<<20, diskHasRoom))
	w.add(moment{Type: typeCommand})
	check(t, w.close())
	other := filepath.Join(t.TempDir(), "another")
	check(t, os.Rename(dir, other))
	if moments := read(t, other); len(moments) != 0 {
		t.Errorf("as another recording it has %+v", moments)
	}
	check(t, os.WriteFile(filepath.Join(other, timelineFile), []byte("cubby recording 2\n"), 0o600))
	if _, err := openWriter(other, key, 1<<20, diskHasRoom); err == nil || !strings.Contains(err.Error(), "newer format") {
		t.Errorf("a newer format gives %v", err)
	}
}

func FuzzFiles(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ab"), int64(len(header)))
	f.Add([]byte("\xff\xff\xff\xff"), int64(-1))
	f.Fuzz(func(t *testing.T, content []byte, offset int64) {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, timelineFile), append([]byte(header), content...), 0o600))
		timeline := must(openFile(dir, timelineFile, key, os.O_RDONLY))
		defer timeline.Close()
		if _, err := timeline.entryAt(offset); err == nil || len(read(t, dir)) > 0 {
			t.Error("an entry that was never sealed has opened")
		}
	})
}

func TestTheOldestEndedRecordingsAreEvicted(t *testing.T) {
	ended := time.Now()
	records := []core.Recording{{ID: "open", SizeBytes: 4}, {ID: "a", SizeBytes: 4, EndedAt: ended}, {ID: "b", SizeBytes: 4, EndedAt: ended}}
	for maxBytes, want := range map[int64]string{13: "", 12: "a", 8: "a b", 1: "a b"} {
		if got := strings.Join(chooseEvictions(records, maxBytes), " "); got != want {
			t.Errorf("within %d bytes, %q go, and not %q", maxBytes, got, want)
		}
	}
}

func TestExpiredRecordingsAndOrphanedFoldersAreRemoved(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	records := must(store.Open(ctx, filepath.Join(t.TempDir(), "cubby.db")))
	defer records.Close()
	check(t, records.Tenants.Put(ctx, core.Tenant{Name: "a"}))
	for id, age := range map[string]time.Duration{"expired": 61 * time.Minute, "recent": 59 * time.Minute, "orphan": 0} {
		check(t, os.Mkdir(filepath.Join(dir, id), 0o700))
		if age > 0 {
			check(t, records.Recordings.Add(ctx, core.Recording{ID: id, Tenant: "a", EndedAt: time.Now().Add(-age)}))
		}
	}
	r := must(Open(ctx, Config{Dir: dir, Store: records, Logger: slog.New(slog.DiscardHandler), Limits: Limits{Retention: time.Hour}}))
	r.Close()
	if left, listed := must(os.ReadDir(dir)), must(r.List(ctx, "a")); len(left) != 1 || left[0].Name() != "recent" || len(listed) != 1 {
		t.Errorf("%v are left, and %+v listed", left, listed)
	}
}
