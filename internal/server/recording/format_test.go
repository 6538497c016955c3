package recording

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// goldenDir is a recording in format 1, written by the code of commit f7e925c. Never regenerate it: it stands for the
// recordings on users' disks.
const (
	goldenID  = "rec-golden"
	goldenDir = "testdata/" + goldenID
)

func goldenTime(second int) time.Time {
	return time.Date(2026, 1, 2, 3, 4, second, 500_000_000, time.UTC)
}

// goldenMoments are the moments in goldenDir. They use every type and every field.
var goldenMoments = []moment{
	{Time: goldenTime(0), Type: typeEvent, Event: "created", Text: "a reason"},
	{Time: goldenTime(1), Type: typeCommand, Text: "echo <é>"},
	{Time: goldenTime(2), Type: typeNavigation, URL: "https://shop.example/"},
	{Time: goldenTime(3), Type: typeFrame, Frame: 18},
	{Time: goldenTime(4), Type: typeConsoleError, Text: "oops", URL: "https://shop.example/app.js"},
	{Time: goldenTime(5), Type: typeDownload, Text: "invoice.pdf"},
	{Time: goldenTime(6), Type: typeBlocked, Text: "ads.example:443: denied"},
	{Time: goldenTime(7), Type: typeFrame, Frame: 66},
	{Time: goldenTime(8), Type: typeExit, Text: "echo <é>", ExitCode: new(int)},
}

// goldenImages are the frames in goldenDir, by offset.
var goldenImages = map[int64]string{18: "first image", 66: "second image"}

// decryptEntries returns the contents of all the entries of a file, which must have nothing else after its header.
func decryptEntries(t *testing.T, dir, name string) (contents []string) {
	f := must(openFile(dir, name, key, os.O_RDONLY))
	defer f.Close()
	offset := must(f.Seek(int64(len(header)), 0))
	for offset < f.size {
		content, end, err := f.readEntry(f, offset)
		check(t, err)
		contents = append(contents, string(content))
		offset = end
	}
	return contents
}

func TestTheGoldenRecordingIsRead(t *testing.T) {
	if got := read(t, goldenDir); !reflect.DeepEqual(got, goldenMoments) {
		t.Errorf("got %+v, want %+v", got, goldenMoments)
	}
	frames := must(openFile(goldenDir, framesFile, key, os.O_RDONLY))
	defer frames.Close()
	for offset, want := range goldenImages {
		if got, err := frames.entryAt(offset); string(got) != want {
			t.Errorf("frame %d is %q, %v; want %q", offset, got, err, want)
		}
	}
}

// The encryption is randomised, so this test compares the files' sizes and their decrypted entries.
func TestANewRecordingEqualsTheGoldenRecording(t *testing.T) {
	dir := filepath.Join(t.TempDir(), goldenID)
	w := must(openWriter(dir, key, 1<<20, diskHasRoom))
	for _, m := range goldenMoments {
		if m.Type == typeFrame {
			w.addFrame(m.Time, []byte(goldenImages[m.Frame]))
		} else {
			w.add(m)
		}
	}
	check(t, w.close())
	for _, name := range []string{timelineFile, framesFile} {
		got, want := decryptEntries(t, dir, name), decryptEntries(t, goldenDir, name)
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		gotSize := must(os.Stat(filepath.Join(dir, name))).Size()
		wantSize := must(os.Stat(filepath.Join(goldenDir, name))).Size()
		if gotSize != wantSize {
			t.Errorf("%s has %d bytes, want %d", name, gotSize, wantSize)
		}
	}
}

func TestAnExportLeavesOutAFrameWhoseImageWasLost(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata")))
	check(t, os.Truncate(filepath.Join(dir, goldenID, framesFile), 66+5))
	records := must(store.Open(ctx, filepath.Join(t.TempDir(), "cubby.db")))
	defer records.Close()
	check(t, records.Tenants.Put(ctx, core.Tenant{Name: "a"}))
	check(t, records.Recordings.Add(ctx, core.Recording{ID: goldenID, Tenant: "a", EndedAt: time.Now()}))
	r := must(Open(ctx, Config{Dir: dir, Key: key, Store: records, Logger: slog.New(slog.DiscardHandler), Limits: Limits{Retention: time.Hour}}))
	defer r.Close()

	var zipped bytes.Buffer
	check(t, r.Export(ctx, "a", client.Recording{ID: goldenID}, &zipped))
	files := must(zip.NewReader(bytes.NewReader(zipped.Bytes()), int64(zipped.Len())))
	if len(files.File) != 3 || string(must(fs.ReadFile(files, "frames/18.jpg"))) != "first image" {
		t.Errorf("the archive has %d files, or the wrong image", len(files.File))
	}
	if index := must(fs.ReadFile(files, "index.html")); !bytes.Contains(index, []byte("echo &lt;é&gt;")) {
		t.Errorf("the page lacks the escaped command: %s", index)
	}
	// Decoding into the stored type checks that the conversion to the API's type drops no field.
	var exported struct{ Timeline []moment }
	check(t, json.Unmarshal(must(fs.ReadFile(files, "recording.json")), &exported))
	if want := slices.Delete(slices.Clone(goldenMoments), 7, 8); !reflect.DeepEqual(exported.Timeline, want) {
		t.Errorf("got %+v, want %+v", exported.Timeline, want)
	}
}
