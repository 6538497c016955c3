package agentclient

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

func entry(file wire.File) string { return jsonFrame(wire.KindMessage, wire.Entry{File: file}) }

func TestExportKeepsTypesModesAndOwners(t *testing.T) {
	var archive bytes.Buffer
	if err := saying(
		entry(wire.File{Name: "tmp", Mode: fs.ModeDir | fs.ModeSticky | 0o777}),
		jsonFrame(wire.KindMessage, wire.Entry{File: wire.File{Name: "tmp/\xff", Mode: fs.ModeSetuid | 0o755, Size: 2}, UID: 7}),
		frame(wire.KindData, "hi"), end,
		jsonFrame(wire.KindMessage, wire.Entry{File: wire.File{Name: "hard", Target: "tmp/\xff", Size: 2}, HardLink: true}),
		entry(wire.File{Name: "soft", Mode: fs.ModeSymlink | 0o777, Target: "/tmp"}), end,
	).ExportRoot(t.Context(), &archive, 2); err != nil {
		t.Fatal(err)
	}
	var got []string
	for reader := tar.NewReader(&archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		content, readErr := io.ReadAll(reader)
		if err = errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%c %s %o %d %s%s", header.Typeflag, header.Name, header.Mode, header.Uid, header.Linkname, content))
	}
	if want := []string{"5 tmp 1777 0 ", "0 tmp/\xff 4755 7 hi", "1 hard 0 0 tmp/\xff", "2 soft 777 0 /tmp"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestExportRefusesBadNames(t *testing.T) {
	before := entry(wire.File{Name: "dir", Mode: fs.ModeDir}) + entry(wire.File{Name: "link", Mode: fs.ModeSymlink, Target: "dir"})
	for _, name := range []string{"", ".", "..", "../a", "/a", "dir/", "dir//a", "dir/../a", "a\x00b", "missing/a", "link/a", strings.Repeat("n", 256)} {
		if err := calls["export"](t.Context(), saying(before, entry(wire.File{Name: wire.Bytes(name)}), end, end)); !errors.Is(err, errProtocol) {
			t.Errorf("%.20q: %v", name, err)
		}
	}
}

func TestExportRefusesWrongSizes(t *testing.T) {
	for size, want := range map[int64]core.Code{
		-1: core.CodeGuestFailed, 3: core.CodeBuildFailed, 5: core.CodeBuildFailed, 1<<63 - 1: core.CodeTooLarge,
	} {
		err := calls["export"](t.Context(), saying(entry(wire.File{Name: "a", Size: size}), frame(wire.KindData, "four"), end, end))
		if core.CodeOf(err) != want {
			t.Errorf("four bytes announced as %d: %v", size, err)
		}
	}
}

// FuzzExport requires that an archive which passes for whole can be read, and has each name inside a folder that came before.
func FuzzExport(f *testing.F) {
	f.Add("dir", uint32(fs.ModeDir), "dir/a", uint32(0o644), "", false, int64(0))
	f.Add("link", uint32(fs.ModeSymlink), "link/a", uint32(0), "/", false, int64(-1<<62))
	f.Add("dir", uint32(fs.ModeDir), "dir/\xff", uint32(fs.ModeDir), "../a", true, int64(1<<62))
	f.Fuzz(func(t *testing.T, first string, firstMode uint32, second string, secondMode uint32, target string, hard bool, mtime int64) {
		var frames []string
		for _, e := range []wire.Entry{
			{File: wire.File{Name: wire.Bytes(first), Mode: fs.FileMode(firstMode), Target: wire.Bytes(target)}},
			{File: wire.File{Name: wire.Bytes(second), Mode: fs.FileMode(secondMode), Target: wire.Bytes(target), MTime: mtime}, HardLink: hard},
		} {
			if frames = append(frames, jsonFrame(wire.KindMessage, e)); !e.HardLink && e.Mode&(fs.ModeDir|fs.ModeSymlink) == 0 {
				frames = append(frames, end)
			}
		}
		var archive bytes.Buffer
		if err := saying(append(frames, end)...).ExportRoot(t.Context(), &archive, 1); err != nil {
			checkPresentable(t, "export", err)
			return
		}
		reader, folders := tar.NewReader(&archive), map[string]bool{".": true}
		for _, name := range []string{first, second} {
			header, err := reader.Next()
			if err != nil || header.Name != name || !filepath.IsLocal(name) || !folders[filepath.Dir(name)] {
				t.Fatalf("%q became %+v: %v", name, header, err)
			}
			folders[name] = folders[name] || header.Typeflag == tar.TypeDir
		}
	})
}
