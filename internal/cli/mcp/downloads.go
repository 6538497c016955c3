package mcp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"cubby/client"
	"cubby/internal/sys/textfile"
)

// maxShownBytes is the largest download that is shown.
const maxShownBytes = maxImageBytes

func describeDownload(d client.Download) string {
	return fmt.Sprintf("id=%s name=%q state=%s bytes=%d path=%q",
		oneLine(d.ID), oneLine(d.Name), oneLine(d.State), d.Bytes, oneLine(d.Path))
}

// newestDownloads returns all of the sandbox's downloads, newest first.
func (s *session) newestDownloads(ctx context.Context) ([]client.Download, error) {
	downloads, err := s.Client.ListDownloads(ctx, s.sandbox.ID)
	slices.Reverse(downloads)
	return downloads, err
}

func (s *session) downloads(ctx context.Context, _ struct{}) (*reply, error) {
	downloads, err := s.newestDownloads(ctx)
	return list("downloads", downloads, describeDownload), err
}

// addDownloads adds the downloads that an action started to its result.
func (s *session) addDownloads(ctx context.Context, answer *reply, ids []string) {
	if len(ids) == 0 {
		return
	}
	answer.say("Downloads begun: %d. Call download to fetch one.", len(ids))
	downloads, _ := s.newestDownloads(ctx) // if this fails, only the ids are reported
	for _, id := range ids[:min(len(ids), maxReported)] {
		if i := slices.IndexFunc(downloads, func(d client.Download) bool { return d.ID == id }); i >= 0 {
			answer.quote("Download: " + describeDownload(downloads[i]))
		} else {
			answer.field("Download", "id="+id)
		}
	}
}

type downloadArgs struct {
	ID   string `json:"id,omitempty" jsonschema:"A download's id or name. Default: the newest."`
	Part int    `json:"part,omitempty" jsonschema:"Which part of a long text. Default: 1."`
}

func (s *session) findDownload(ctx context.Context, idOrName string) (client.Download, error) {
	downloads, err := s.newestDownloads(ctx)
	if err != nil {
		return client.Download{}, err
	}
	for _, d := range downloads {
		if idOrName == "" || idOrName == d.ID || idOrName == d.Name {
			return d, nil
		}
	}
	return client.Download{}, refusal(modelRemedies[client.CodeDownloadNotFound])
}

func (s *session) download(ctx context.Context, args downloadArgs) (*reply, error) {
	found, err := s.findDownload(ctx, args.ID)
	if err != nil {
		return nil, err
	}
	file, err := s.Client.OpenDownload(ctx, s.sandbox.ID, found.ID)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, maxShownBytes+1))
	if err != nil {
		return nil, err
	}
	if ended, err := s.findDownload(ctx, found.ID); err == nil {
		found = ended // only now does it have its size and its path
	}
	answer := new(reply).quote("Download: " + describeDownload(found))
	if s.OutDir != "" {
		if err := s.save(found, io.MultiReader(bytes.NewReader(start), file)); err != nil {
			return nil, err
		}
		answer.say("It is saved for the user, outside the sandbox.").field("Saved as", s.saved[found.ID])
	}
	if text, ok := asText(start); ok {
		return answer, answer.part(text, args.Part, "download")
	}
	if !answer.show(start) {
		answer.say("It is not shown: only text and images of up to %d MiB are.", maxShownBytes>>20)
		if s.CheckShell != nil {
			answer.say("A command can read it at its path.")
		}
		if s.OutDir == "" {
			answer.say("It ends with the sandbox. To keep files, ask the operator to give cubby mcp the flag --out.")
		}
	}
	return answer, nil
}

// asText decodes a file as spreadsheets and editors save it. It reports false rather than garble the text.
func asText(data []byte) (string, bool) {
	if len(data) > maxShownBytes || !strings.HasPrefix(http.DetectContentType(data), "text/") {
		return "", false
	}
	unmarked := encoding.Nop
	if textfile.IsWesternCSV(data) {
		unmarked = charmap.Windows1252
	}
	text, err := textfile.DecodeAs(data, unmarked)
	return string(text), err == nil && utf8.Valid(text)
}
