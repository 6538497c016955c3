package oci

import (
	"errors"
	"os"
	"syscall"

	"cubby/internal/core"
)

// scratch is an append-only file that has been unlinked, so not even a crash leaves it behind.
type scratch struct {
	file *os.File
	size int64
}

func newScratch(dir string) (*scratch, error) {
	file, err := os.CreateTemp(dir, "cubby-image-")
	if err != nil {
		return nil, scratchError(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, scratchError(errors.Join(err, file.Close()))
	}
	return &scratch{file: file}, nil
}

func (s *scratch) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	s.size += int64(n)
	if err != nil {
		return n, scratchError(err)
	}
	return n, nil
}

func (s *scratch) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

func (s *scratch) Close() error { return s.file.Close() }

// scratchError gives err a code, so that explainRead does not report it as a fault of the image.
func scratchError(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return core.Errorf(core.CodeHostDiskFull,
			"the server's disk filled while unpacking the image; free some space there")
	}
	return core.Errorf(core.CodeInternal, "unpack the image: %v", err)
}
