package downloads

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

func (l *List) tell(method string, params map[string]any) {
	text, _ := json.Marshal(params)
	l.OnEvent(devtools.Message{Method: method, Params: text})
}

func (l *List) begin(id, name string) {
	l.tell("Browser.downloadWillBegin", map[string]any{"guid": id, "suggestedFilename": name, "url": "data:," + strings.Repeat("x", 5000)})
}

func (l *List) complete(t *testing.T, id string) {
	if err := os.WriteFile(filepath.Join(l.Dir, id), []byte(id), 0o644); err != nil {
		t.Fatal(err)
	}
	l.tell("Browser.downloadProgress", map[string]any{"guid": id, "state": "completed", "receivedBytes": len(id)})
}

func TestDownloadsOfOneNameGetDifferentFiles(t *testing.T) {
	l := &List{Dir: t.TempDir()}
	for _, id := range []string{"first", "second", "removed", "cancelled", "cut"} {
		l.begin(id, "report.csv")
	}
	// The browser reports an end to each client that has asked.
	for _, id := range []string{"second", "first", "first", "removed"} {
		l.complete(t, id)
	}
	l.tell("Browser.downloadProgress", map[string]any{"guid": "cancelled", "state": "canceled"})
	l.Interrupt()
	if err := os.Remove(filepath.Join(l.Dir, "report (2).csv")); err != nil {
		t.Fatal(err)
	}
	var got string
	for _, d := range l.All() {
		content, _ := os.ReadFile(d.Path)
		got += fmt.Sprintf("%s %s %s %s;", d.ID, d.State, strings.TrimPrefix(d.Path, l.Dir), content)
	}
	if want := "first completed /report (1).csv first;second completed /report.csv second;cancelled failed  ;cut failed  ;"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheListKeepsTheLatest(t *testing.T) {
	l := &List{Dir: t.TempDir()}
	for i := range maxListed + 3 {
		l.begin(fmt.Sprint("id", i), "a")
	}
	if all := l.All(); len(all) != maxListed || all[0].ID != "id3" || len(all[0].URL) != maxURLBytes || all[0].State != wire.Downloading {
		t.Errorf("it has %d, from %+v", len(all), all[0])
	}
}

func FuzzSafeName(f *testing.F) {
	for _, seed := range []string{"", "..", "../../etc/passwd", "-rf", ".bashrc", "a\x00b", "請求書.pdf", strings.Repeat("é", 300) + ".tar", "x.\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, suggested string) {
		name := safeName(suggested)
		if !filepath.IsLocal(name) || strings.ContainsAny(name, "/\\\x00\n") || strings.ContainsAny(name[:1], ".-") || len(name) > maxNameBytes || !utf8.ValidString(name) {
			t.Errorf("%q became %q", suggested, name)
		}
	})
}
