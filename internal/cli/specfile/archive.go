package specfile

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// HasFiles reports whether the spec copies anything into the guest.
func (f *File) HasFiles() bool { return len(f.entries) > 0 }

// WriteFiles writes the spec's files as a tar archive, to be unpacked at the guest's root.
// Each path appears once, after its folder, and belongs to root. Parent folders that the spec
// does not name get no entry, so existing folders keep their modes.
func (f *File) WriteFiles(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, guest := range f.guestPaths() {
		local := f.entries[guest].local
		if err := writeEntry(archive, strings.TrimPrefix(guest, "/"), local); err != nil {
			return fmt.Errorf("copy %s to %s: %w", local, guest, err)
		}
	}
	return archive.Close()
}

func writeEntry(archive *tar.Writer, name, local string) error {
	info, err := os.Lstat(local)
	if err != nil {
		return err
	}
	var target string
	if info.Mode()&fs.ModeSymlink != 0 {
		if target, err = os.Readlink(local); err != nil {
			return err
		}
	}
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	if info.IsDir() {
		name += "/"
	}
	header.Name = name
	header.Uid, header.Gid, header.Uname, header.Gname = 0, 0, "root", "root"
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	content, err := os.Open(local)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }() // only read
	_, err = io.CopyN(archive, content, header.Size)
	return err
}
