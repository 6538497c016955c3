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

// manifest is the content of an export's recording.json. An export is an API response, so it uses the API's types.
type manifest struct {
	Version   int              `json:"version"`
	Recording client.Recording `json:"recording"`
	Timeline  []client.Moment  `json:"timeline"`
}

// Export writes a recording as a zip archive. The archive has the frames, recording.json, and an index.html that shows
// the recording without a server or a script.
func (r *Recorder) Export(ctx context.Context, tenant string, recording client.Recording, to io.Writer) error {
	moments, err := r.Timeline(ctx, tenant, recording.ID)
	if err != nil {
		return err
	}
	frames, err := openFile(r.folder(recording.ID), framesFile, r.Key, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer frames.Close()

	out := archive{Writer: zip.NewWriter(to), modified: recording.StartedAt}
	moments, err = out.addFrames(frames, moments)
	if err != nil {
		return err
	}
	content := manifest{Version: 1, Recording: recording, Timeline: moments}
	err = out.add("recording.json", zip.Deflate, func(w io.Writer) error { return json.NewEncoder(w).Encode(content) })
	if err != nil {
		return err
	}
	err = out.add("index.html", zip.Deflate, func(w io.Writer) error { return page.Execute(w, content) })
	if err != nil {
		return err
	}
	return out.Close()
}

// archive is a zip archive whose files all have the same modification time.
type archive struct {
	*zip.Writer
	modified time.Time
}

func (a archive) add(name string, method uint16, write func(io.Writer) error) error {
	entry, err := a.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: a.modified})
	if err != nil {
		return err
	}
	return write(entry)
}

// addFrames adds the moments' images. It returns the moments without the frames whose image is damaged: after a power
// cut, a moment may be on the disk while its image is not.
func (a archive) addFrames(frames *entryFile, moments []client.Moment) ([]client.Moment, error) {
	kept := make([]client.Moment, 0, len(moments))
	for _, m := range moments {
		if momentType(m.Type) != typeFrame {
			kept = append(kept, m)
			continue
		}
		image, err := frames.entryAt(m.Frame)
		if errors.Is(err, errDamaged) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read frame %d: %w", m.Frame, err)
		}
		err = a.add(framePath(m.Frame), zip.Store, func(w io.Writer) error {
			_, err := w.Write(image)
			return err
		})
		if err != nil {
			return nil, err
		}
		kept = append(kept, m)
	}
	return kept, nil
}
