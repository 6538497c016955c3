package recording

import (
	"archive/zip"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"slices"
	"time"

	"cubby/client"
)

//go:embed export.html
var pageSource string

var page = template.Must(template.New("").Funcs(template.FuncMap{
	"path":  framePath,
	"since": func(start, at time.Time) string { return fmt.Sprintf("%.1f s", at.Sub(start).Seconds()) },
}).Parse(pageSource))

func framePath(frame int64) string { return fmt.Sprintf("frames/%d.jpg", frame) }

// exported is recording.json.
type exported struct {
	Version   int              `json:"version"`
	Recording client.Recording `json:"recording"`
	Timeline  []client.Moment  `json:"timeline"`
}

// Export writes a zip archive: recording.json, its frames, and a page that shows both with no server and no script.
func (r *Recorder) Export(ctx context.Context, tenant string, shown client.Recording, to io.Writer) error {
	moments, err := r.Timeline(ctx, tenant, shown.ID)
	if err != nil {
		return err
	}
	frames, err := openFile(r.folder(shown.ID), framesFile, r.Key, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer frames.Close()
	archive := zip.NewWriter(to)
	add := func(name string, method uint16, write func(io.Writer) error) {
		var entry io.Writer
		if err == nil {
			entry, err = archive.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: shown.StartedAt})
		}
		if err == nil {
			err = write(entry)
		}
	}
	// A power cut can leave a moment whose picture never reached the disk.
	moments = slices.DeleteFunc(moments, func(moment client.Moment) bool {
		if moment.Type != Frame || err != nil {
			return false
		}
		picture, readErr := frames.at(moment.Frame)
		if !errors.Is(readErr, errDamaged) {
			add(framePath(moment.Frame), zip.Store, func(w io.Writer) error {
				_, err := w.Write(picture)
				return errors.Join(readErr, err)
			})
		}
		return readErr != nil
	})
	whole := exported{1, shown, moments}
	add("recording.json", zip.Deflate, func(w io.Writer) error { return json.NewEncoder(w).Encode(whole) })
	add("index.html", zip.Deflate, func(w io.Writer) error { return page.Execute(w, whole) })
	if err != nil {
		return err
	}
	return archive.Close()
}
