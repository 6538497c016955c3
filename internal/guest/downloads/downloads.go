// Package downloads keeps the list of the resident browser's downloads, and gives each file its name.
//
// The browser writes a download under its id, since by name one would overwrite another.
package downloads

import (
	"cmp"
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

// List holds the latest downloads. It is safe for concurrent use.
type List struct {
	// Dir is the folder that the browser downloads into.
	Dir string

	mu      sync.Mutex
	entries []wire.Download
}

// downloadEvent has the parameters of Browser.downloadWillBegin and Browser.downloadProgress.
type downloadEvent struct {
	GUID, URL, SuggestedFilename, State string
	ReceivedBytes                       float64
}

// OnEvent updates the list from one of the browser's events. It ignores events that are not about downloads.
func (l *List) OnEvent(event devtools.Message) {
	var e downloadEvent
	if !strings.HasPrefix(event.Method, "Browser.download") || json.Unmarshal(event.Params, &e) != nil {
		return
	}
	// The id is used as a file's name.
	if len(e.GUID) > maxIDBytes || e.GUID != safeName(e.GUID) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.entries, func(d wire.Download) bool { return d.ID == e.GUID })
	switch {
	case at < 0 && event.Method == "Browser.downloadWillBegin":
		l.add(e)
	case at >= 0 && l.entries[at].State == wire.Downloading:
		l.update(&l.entries[at], e)
	}
}

// add lists a new download, and forgets the oldest if the list is full.
func (l *List) add(e downloadEvent) {
	if len(l.entries) == maxListed {
		l.entries = l.entries[1:]
	}
	l.entries = append(l.entries, wire.Download{
		ID:    e.GUID,
		Name:  safeName(e.SuggestedFilename),
		URL:   clip(e.URL, maxURLBytes),
		State: wire.Downloading,
	})
}

func (l *List) update(download *wire.Download, e downloadEvent) {
	if e.State == "canceled" {
		download.State = wire.DownloadFailed
		return
	}
	download.Bytes = int64(e.ReceivedBytes)
	if e.State == "completed" {
		download.State = wire.Downloaded
		download.Path = l.rename(*download)
	}
}

// rename gives a finished download its name, numbered if the name is taken, and returns the file's path.
// If renaming fails, the file stays under its id.
func (l *List) rename(download wire.Download) string {
	stem, extension := split(download.Name)
	path := filepath.Join(l.Dir, download.Name)
	for number := 1; exists(path); number++ {
		path = filepath.Join(l.Dir, fmt.Sprintf("%s (%d)%s", stem, number, extension))
	}
	written := filepath.Join(l.Dir, download.ID)
	if os.Rename(written, path) != nil {
		return written
	}
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Interrupt marks the unfinished downloads as failed. It is called when the browser ends.
func (l *List) Interrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.entries {
		if l.entries[i].State == wire.Downloading {
			l.entries[i].State = wire.DownloadFailed
		}
	}
}

// All returns the downloads, oldest first.
// It forgets a finished download whose file was removed, or was sent to another folder by a script in the guest.
func (l *List) All() []wire.Download {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = slices.DeleteFunc(l.entries, func(d wire.Download) bool {
		return d.State == wire.Downloaded && !exists(d.Path)
	})
	return slices.Clone(l.entries)
}

// clip returns at most limit bytes of text, as valid UTF-8. The result is a copy, so that a long text can be freed.
func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// split separates a name's extension from its stem. An implausibly long extension counts as part of the stem.
func split(name string) (stem, extension string) {
	const maxExtension = 16
	extension = filepath.Ext(name)
	if len(extension) > maxExtension {
		return name, ""
	}
	return strings.TrimSuffix(name, extension), extension
}

// safeName turns a suggested name into the name of a visible file directly in the folder.
// A program cannot mistake the result for an option.
func safeName(suggested string) string {
	stem, extension := split(strings.Map(replaceUnsafe, suggested))
	stem = clip(strings.TrimLeft(stem, ".- "), maxNameBytes-len(extension))
	return cmp.Or(stem, "download") + extension
}

func replaceUnsafe(r rune) rune {
	if r == '/' || r == '\\' || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
		return '_'
	}
	return r
}
