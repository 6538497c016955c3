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

	"cubby/client"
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

func roomy(int64) error { return nil }

func read(t testing.TB, dir string) []client.Moment {
	timeline := must(openFile(dir, timelineFile, key, os.O_RDONLY))
	defer timeline.Close()
	moments, _, err := timeline.moments()
	check(t, err)
	return moments
}

func TestATapeThatIsCutAnywhereKeepsItsWholeMomentsAndGoesOn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		dir := t.TempDir()
		tape := must(openTape(dir, key, 1<<20, roomy))
		var ends []int64
		for i := range 5 {
			tape.add(client.Moment{Type: Command, Text: fmt.Sprint(i)}, nil)
			ends = append(ends, tape.timeline.size)
		}
		check(t, tape.close())
		cut := random.Int64N(ends[4] + 1)
		check(t, os.Truncate(filepath.Join(dir, timelineFile), cut))

		tape = must(openTape(dir, key, 1<<20, roomy))
		tape.add(client.Moment{Type: Frame}, []byte("picture"))
		check(t, tape.close())
		whole, _ := slices.BinarySearch(ends, cut+1)
		moments := read(t, dir)
		frames := must(openFile(dir, framesFile, key, os.O_RDONLY))
		if len(moments) != whole+1 || string(must(frames.at(moments[whole].Frame))) != "picture" {
			t.Fatalf("cut at %d of %v, it has %+v", cut, ends, moments)
		}
		check(t, frames.Close())
	}
}

func TestATapeKeepsToItsBounds(t *testing.T) {
	const maxBytes = 1 << 20
	dir, picture := t.TempDir(), bytes.Repeat([]byte("x"), 10_000)
	tape := must(openTape(dir, key, maxBytes, roomy))
	var covered time.Duration
	for _, full := tape.state(); !full; _, full = tape.state() {
		covered += tape.gap()
		tape.add(client.Moment{Type: Frame}, picture)
	}
	if even := maxBytes / 10_000 * frameGap; covered < 2*even {
		t.Errorf("its frames cover %v, and unthinned ones would cover %v", covered, even)
	}
	for range 2 * maxOfAKind {
		tape.add(client.Moment{Type: ConsoleError, Text: "again"}, nil)
	}
	if size, _ := tape.state(); size > maxBytes || tape.counts[ConsoleError] == 0 {
		t.Errorf("it has %d bytes, and %d errors after its last frame", size, tape.counts[ConsoleError])
	}
	check(t, tape.close())

	tape = must(openTape(t.TempDir(), key, 1<<30, roomy))
	for range maxOfAKind + 1 {
		tape.add(client.Moment{Type: ConsoleError}, nil)
	}
	tape.add(client.Moment{Type: Navigation}, nil)
	tape.room = func(int64) error { return errors.New("the disk is full") }
	tape.add(client.Moment{Type: Download}, nil)
	if got := fmt.Sprint(tape.counts, tape.truncated); got != "map[console_error:5000 navigation:1] true" {
		t.Error(got)
	}
	check(t, tape.close())
}

func TestAnEntryOpensOnlyWhereItWasWritten(t *testing.T) {
	dir := t.TempDir()
	tape := must(openTape(dir, key, 1<<20, roomy))
	tape.add(client.Moment{Type: Command}, nil)
	check(t, tape.close())
	other := filepath.Join(t.TempDir(), "another")
	check(t, os.Rename(dir, other))
	if moments := read(t, other); len(moments) != 0 {
		t.Errorf("as another recording it has %+v", moments)
	}
	check(t, os.WriteFile(filepath.Join(other, timelineFile), []byte("cubby recording 2\n"), 0o600))
	if _, err := openTape(other, key, 1<<20, roomy); err == nil || !strings.Contains(err.Error(), "newer format") {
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
		if _, err := timeline.at(offset); err == nil || len(read(t, dir)) > 0 {
			t.Error("an entry that was never sealed has opened")
		}
	})
}

func TestTheOldestThatHaveEndedMakeWay(t *testing.T) {
	ended := time.Now()
	records := []core.Recording{{ID: "open", SizeBytes: 4}, {ID: "a", SizeBytes: 4, EndedAt: ended}, {ID: "b", SizeBytes: 4, EndedAt: ended}}
	for maxBytes, want := range map[int64]string{13: "", 12: "a", 8: "a b", 1: "a b"} {
		if got := strings.Join(surplus(records, maxBytes), " "); got != want {
			t.Errorf("within %d bytes, %q go, and not %q", maxBytes, got, want)
		}
	}
}

func TestExpiredRecordingsAndStrayFoldersAreRemoved(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	records := must(store.Open(ctx, filepath.Join(t.TempDir(), "cubby.db")))
	defer records.Close()
	check(t, records.PutTenant(ctx, core.Tenant{Name: "a"}))
	for id, age := range map[string]time.Duration{"expired": 61 * time.Minute, "recent": 59 * time.Minute, "stray": 0} {
		check(t, os.Mkdir(filepath.Join(dir, id), 0o700))
		if age > 0 {
			check(t, records.AddRecording(ctx, core.Recording{ID: id, Tenant: "a", EndedAt: time.Now().Add(-age)}))
		}
	}
	r := must(Open(ctx, Config{Dir: dir, Store: records, Logger: slog.New(slog.DiscardHandler), Limits: Limits{Retention: time.Hour}}))
	r.Close()
	if left, listed := must(os.ReadDir(dir)), must(r.List(ctx, "a")); len(left) != 1 || left[0].Name() != "recent" || len(listed) != 1 {
		t.Errorf("%v are left, and %+v listed", left, listed)
	}
}
