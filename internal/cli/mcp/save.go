package mcp

import (
	"errors"
	"io"
	"io/fs"

	"cubby/client"
	"cubby/internal/cli/safesave"
)

// save writes a download to the operator's folder, unless it has been saved already.
func (s *session) save(download client.Download, content io.Reader) error {
	if s.saved[download.ID] != "" {
		return nil
	}
	path, size, err := safesave.Save(s.OutDir, download.Name, content, s.MaxSavedBytes-s.savedBytes)
	if _, local := errors.AsType[*fs.PathError](err); local {
		s.Warn("save a download in %s: %v", s.OutDir, err)
		return refuse("The file could not be saved. %s", askOperator)
	}
	if errors.Is(err, safesave.ErrTooLarge) {
		return refuse("The file is not saved: it would pass this session's limit of %d MiB. "+
			"Ask the operator to raise --max-copy-mb.", s.MaxSavedBytes>>20)
	}
	if err != nil {
		return err
	}
	s.saved[download.ID] = path
	s.savedBytes += size
	return nil
}
