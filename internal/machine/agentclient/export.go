package agentclient

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

const (
	maxExportedFiles = 1_000_000
	// maxExportedNames bounds the names, which the image's writer holds in memory.
	maxExportedNames = 128 << 20
	maxPathBytes     = 4096
	maxNameBytes     = 255
)

// ExportRoot writes the guest's whole file system as a tar archive.
func (c *Client) ExportRoot(ctx context.Context, sink io.Writer, maxBytes int64) error {
	call, err := c.open(ctx, wire.Request{Op: wire.OpExport})
	if err != nil {
		return err
	}
	defer call.close()
	archive := tar.NewWriter(sink)
	folders := map[string]bool{".": true}
	var files, names, total int64
	err = eachMessage(call, func(entry wire.Entry) error {
		header, ok := headerFor(entry)
		// A parent must come first, or one long name could make thousands of folders uncounted.
		if !ok || !folders[path.Dir(header.Name)] {
			return errProtocol
		}
		if header.Typeflag == tar.TypeDir {
			folders[header.Name] = true
		}
		files++
		names += int64(len(header.Name) + len(header.Linkname))
		if files > maxExportedFiles || names > maxExportedNames || header.Size > maxBytes-total {
			return core.Errorf(core.CodeTooLarge, "the template is over its limit of %d files or %d GiB",
				maxExportedFiles, maxBytes>>30)
		}
		total += header.Size
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			return nil
		}
		size, err := call.ReceiveData(callerWriter{archive})
		err = explain(ctx, err)
		if errors.Is(err, tar.ErrWriteTooLong) || (err == nil && size != header.Size) {
			return core.Errorf(core.CodeBuildFailed, "%q changed while the template was being saved",
				cleanGuestText("/"+header.Name))
		}
		return err
	})
	if err != nil {
		return err // with no trailer, so that the archive cannot pass for whole
	}
	return archive.Close()
}

// headerFor returns an entry's tar header, and whether the entry's name and size are valid.
func headerFor(entry wire.Entry) (*tar.Header, bool) {
	name := string(entry.Name)
	header := &tar.Header{
		Name: name, Mode: int64(entry.Mode.Perm()), Uid: int(entry.UID), Gid: int(entry.GID),
		ModTime: time.Unix(entry.MTime, 0), Format: tar.FormatPAX,
	}
	for flag, bit := range map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if entry.Mode&flag != 0 {
			header.Mode |= bit
		}
	}
	switch {
	case entry.HardLink:
		header.Typeflag, header.Linkname = tar.TypeLink, string(entry.Target)
	case entry.Mode&fs.ModeSymlink != 0:
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(entry.Target)
	case entry.Mode.IsDir():
		header.Typeflag = tar.TypeDir
	default:
		header.Typeflag, header.Size = tar.TypeReg, entry.Size
	}
	if size := len(entry.Capabilities); size > 0 && size <= 64 {
		header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": string(entry.Capabilities)}
	}
	inside := name == path.Clean("/" + name)[1:] && name != "" && !strings.ContainsRune(name+header.Linkname, 0)
	bounded := len(name) <= maxPathBytes && len(path.Base(name)) <= maxNameBytes && len(header.Linkname) <= maxPathBytes
	return header, inside && bounded && header.Size >= 0
}
