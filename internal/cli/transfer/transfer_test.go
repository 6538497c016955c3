package transfer

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
)

func setUp(t *testing.T) (*fakeapi.Server, *Copier, *[]string) {
	api := fakeapi.New(t)
	var left []string
	return api, &Copier{
		Client: api.Client, SandboxID: fakeapi.SandboxID, MaxBytes: 1000,
		Warn: func(path, _ string) { left = append(left, path) },
	}, &left
}

func expectTree(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if got := fakeapi.Tree(t, dir); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestResultsAreOutDirAndChangedFiles(t *testing.T) {
	api, copier, left := setUp(t)
	api.Put("from-template", "t")
	sent := Digests{}
	for _, input := range []string{"kept", "edited"} {
		api.Must(copier.Send(t.Context(), strings.NewReader("old"), Workspace+"/"+input, 0, sent))
	}
	before, err := copier.RecordBaseline(t.Context(), sent)
	api.Must(err)
	out := filepath.Join(t.TempDir(), "out")
	api.Must(copier.DownloadResults(t.Context(), before, out))
	if _, err := os.Stat(out); err == nil {
		t.Error("made the folder with nothing to put in it")
	}

	for name, content := range map[string]string{
		"edited": "new", "out/a/b": "1", "out/both": "from out", "both": "2", "shots/c": "3",
		"lib/__pycache__/x": "", "node_modules/y": "",
	} {
		api.Put(name, content)
	}
	api.Must(os.Symlink("../kept", api.Path("out/link")))
	api.Must(copier.DownloadResults(t.Context(), before, out))
	expectTree(t, out, map[string]string{"edited": "new", "a/b": "1", "both": "from out", "shots/c": "3"})
	if got := strings.Join(*left, " "); got != "/workspace/out/link /workspace/both" {
		t.Errorf("left out %s", got)
	}
}

func TestOutDirIsNotFollowedIfItBecomesALink(t *testing.T) {
	api, copier, _ := setUp(t)
	api.Put("/etc/passwd", "x")
	api.Must(os.Symlink("../etc", api.Path("out")))
	out := t.TempDir()
	api.Must(copier.DownloadResults(t.Context(), &Baseline{}, out))
	expectTree(t, out, nil)
}

func TestHostileListingStaysInside(t *testing.T) {
	api, copier, _ := setUp(t)
	listing := client.Directory{Entries: []client.FileInfo{{Name: "fifo", Mode: "prw-r--r--"}, {Name: "huge", Mode: "-", Size: 1 << 50}}}
	for _, name := range []string{"../escaped", "/abs", "..", ".", "", "a\x1b[2J", "a\x00", strings.Repeat("n", 300), "fine"} {
		listing.Entries = append(listing.Entries, client.FileInfo{Name: name, Mode: "-rw-r--r--"})
	}
	listing.Entries = append(listing.Entries, client.FileInfo{Name: "linked", IsDir: true, Mode: "drwxr-xr-x"})
	api.On("GET "+fakeapi.Sandbox+"/fs/dir", fakeapi.Reply(listing))
	api.On("GET "+fakeapi.Sandbox+"/fs", fakeapi.Reply(1))
	parent := t.TempDir()
	out := filepath.Join(parent, "out")
	api.Must(os.Mkdir(out, 0o755))
	api.Must(os.Symlink("..", filepath.Join(out, "linked")))
	if copier.DownloadTree(t.Context(), "/d", out) == nil {
		t.Error("reported success")
	}
	expectTree(t, parent, map[string]string{"out/fine": "1\n"})
}

func TestEndlessTreesStopAtALimit(t *testing.T) {
	for width, want := range map[int]string{1: "could not be copied", maxEntries/2 + 1: "more than"} {
		api, copier, _ := setUp(t)
		entries := make([]client.FileInfo, width)
		entries[0] = client.FileInfo{Name: "d", IsDir: true}
		api.On("GET "+fakeapi.Sandbox+"/fs/dir", fakeapi.Reply(client.Directory{Entries: entries}))
		if err := copier.DownloadTree(t.Context(), "/d", t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("width %d: got %v", width, err)
		}
	}
}

func TestEndlessOrCutFileKeepsTheOldOne(t *testing.T) {
	for _, endless := range []bool{true, false} {
		api, copier, _ := setUp(t)
		api.On("GET "+fakeapi.Sandbox+"/fs", func(w http.ResponseWriter, _ *http.Request) {
			fakeapi.Emit(w, "part", nil)
			for err := error(nil); endless && err == nil; {
				_, err = io.WriteString(w, "more")
			}
			panic(http.ErrAbortHandler)
		})
		dir := t.TempDir()
		api.Must(os.WriteFile(filepath.Join(dir, "f"), []byte("old"), 0o600))
		if copier.DownloadFile(t.Context(), "f", client.FileInfo{}, filepath.Join(dir, "f")) == nil {
			t.Error("reported success")
		}
		expectTree(t, dir, map[string]string{"f": "old"})
	}
}

func TestUploadFollowsOnlyTheNamedLink(t *testing.T) {
	api, copier, left := setUp(t)
	api.Put("/local/secret", "s")
	api.Put("/local/project/sub/a", "a")
	api.Must(os.Symlink("../secret", api.Path("/local/project/leak")))
	api.Must(os.Symlink("project", api.Path("/local/alias")))
	api.Must(copier.Upload(t.Context(), api.Path("/local/alias"), "/workspace/p", Digests{}))
	expectTree(t, api.Path("/workspace"), map[string]string{"p/sub/a": "a"})
	if len(*left) != 1 {
		t.Errorf("left out %q", *left)
	}
}
