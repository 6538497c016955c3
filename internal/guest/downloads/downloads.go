// Package downloads keeps the list of the resident browser's downloads, and gives each file its name.
//
// The browser writes a download under its id, since by name one would overwrite another.
package downloads

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

// With these limits the list fits in one frame.
const (
	maxListed    = 500
	maxURLBytes  = 1024
	maxNameBytes = 200
	maxIDBytes   = 64
)

// List is safe for concurrent use.
type List struct {
	// Dir is where the browser writes.
	Dir string

	mu      sync.Mutex
	entries []wire.Download
}

// OnEvent takes one of the browser's events.
func (l *List) OnEvent(event devtools.Message) {
	var e struct {
		GUID, URL, SuggestedFilename, State string
		ReceivedBytes                       float64
	}
	if !strings.HasPrefix(event.Method, "Browser.download") || json.Unmarshal(event.Params, &e) != nil || len(e.GUID) > maxIDBytes || e.GUID != safeName(e.GUID) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.entries, func(d wire.Download) bool { return d.ID == e.GUID })
	switch {
	case at < 0 && event.Method == "Browser.downloadWillBegin":
		begun := wire.Download{ID: e.GUID, Name: safeName(e.SuggestedFilename), URL: clip(e.URL, maxURLBytes), State: wire.Downloading}
		l.entries = append(l.entries[max(0, len(l.entries)+1-maxListed):], begun)
	case at < 0 || l.entries[at].State != wire.Downloading:
	case e.State == "canceled":
		l.entries[at].State = wire.DownloadFailed
	case e.State == "completed":
		l.entries[at].State, l.entries[at].Bytes, l.entries[at].Path = wire.Downloaded, int64(e.ReceivedBytes), l.rename(l.entries[at])
	default:
		l.entries[at].Bytes = int64(e.ReceivedBytes)
	}
}

// rename returns where the file is now. It keeps its id for a name if it can get no other.
func (l *List) rename(download wire.Download) string {
	written := filepath.Join(l.Dir, download.ID)
	stem, extension := split(download.Name)
	for name, copies := download.Name, 1; ; name, copies = fmt.Sprintf("%s (%d)%s", stem, copies, extension), copies+1 {
		path := filepath.Join(l.Dir, name)
		if _, err := os.Lstat(path); err == nil {
			continue
		}
		if os.Rename(written, path) != nil {
			return written
		}
		return path
	}
}

// Interrupt fails the downloads of a browser that has ended.
func (l *List) Interrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.entries {
		if l.entries[i].State == wire.Downloading {
			l.entries[i].State = wire.DownloadFailed
		}
	}
}

// All returns the downloads, oldest first, but for those that were removed, or that a script in the guest has sent elsewhere.
func (l *List) All() []wire.Download {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = slices.DeleteFunc(l.entries, func(d wire.Download) bool {
		_, err := os.Lstat(d.Path)
		return d.State == wire.Downloaded && err != nil
	})
	return slices.Clone(l.entries)
}

func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

func split(name string) (stem, extension string) {
	const maxExtension = 16
	if extension = filepath.Ext(name); len(extension) > maxExtension {
		extension = ""
	}
	return strings.TrimSuffix(name, extension), extension
}

// safeName returns one that names a visible file of the folder itself, and passes for no option.
func safeName(suggested string) string {
	stem, extension := split(strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return '_'
		}
		return r
	}, suggested))
	if stem = clip(strings.TrimLeft(stem, ".- "), maxNameBytes-len(extension)); stem == "" {
		stem = "download"
	}
	return stem + extension
}
