package oci

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"

	"cubby/internal/core"
)

func TestLayering(t *testing.T) {
	type layers = [][]item
	for name, test := range map[string]struct {
		layers layers
		want   []string
	}{
		"parents come first, with their last stated mode": {
			layers{{file("./a/b/f", "1"), dir("a", 0o1777), dir(".", 0o700)}, {file("/a/g", "2")}},
			[]string{"a/ 1777", "a/b/ 755", "a/b/f: 1", "a/g: 2"},
		},
		"a whiteout spares its own layer": {
			layers{{file("a/old", "1"), file("b/old", "2")}, {file("a/new", "3"), file(".wh.a", ""), file(".wh.b", "")}},
			[]string{"a/ 755", "a/new: 3"},
		},
		"an opaque marker may come last": {
			layers{{file("a/b/old", "1")}, {dir("a/b", 0o700), file("a/new", "2"), file("a/.wh..wh..opq", "")}},
			[]string{"a/ 755", "a/b/ 700", "a/new: 2"},
		},
		"hard links outlive their target": {
			layers{{file("z", "1"), hardLink("b", "z"), hardLink("a", "./z")}, {file("z", "2")}, {file(".wh.z", "")}},
			[]string{"a: 1", "b == a"},
		},
		"merged /usr": {
			layers{{dir("usr/lib", 0o711), symlink("lib", "usr/lib")}, {file("lib/f", "1"), hardLink("g", "lib/f")}},
			[]string{"g: 1", "lib -> usr/lib", "usr/ 755", "usr/lib/ 711", "usr/lib/f == g"},
		},
		"an opaque folder over a link spares the link's target": {
			layers{{file("usr/f", "1"), symlink("lib", "usr")}, {dir("lib", 0o700), file("lib/.wh..wh..opq", "")}},
			[]string{"lib/ 700", "usr/ 755", "usr/f: 1"},
		},
		"links stay inside the root": {
			layers{{symlink("a/up", "../../../x"), symlink("a/abs", "/x"), file("a/up/f", "1"), file("a/abs/g", "2")}},
			[]string{"a/ 755", "a/abs -> /x", "a/up -> ../../../x", "x/ 755", "x/f: 1", "x/g: 2"},
		},
		"files and folders replace each other": {
			layers{{file("a/f", "1"), file("b", "2"), file("lost+found", "")}, {file("a", "3"), file("b/f", "4")}},
			[]string{"a: 3", "b/ 755", "b/f: 4"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root, err := flatten(t, layered(test.layers...))
			wantRoot(t, root, err, test.want...)
		})
	}
}

func TestBadLayersAreRefused(t *testing.T) {
	armShell := "\x7fELF" + strings.Repeat("\x00", 14) + "\xb7\x00"
	for want, items := range map[string][]item{
		`leaves its root: "a/../../f"`:     {file("a/../../f", "")},
		`leaves its root: "../etc/shadow"`: {hardLink("f", "../etc/shadow")},
		`hard link to "gone"`:              {hardLink("f", "gone")},
		`hard link to "d"`:                 {dir("d", 0o755), hardLink("f", "d")},
		"loop of symbolic links":           {symlink("a", "b"), symlink("b", "a"), file("a/f", "")},
		`too long for Linux, at "nnn`:      {file(strings.Repeat("n", 256), "")},
		`too long for Linux, at "d"`:       {file(strings.Repeat("d/", 3000)+"f", "")},
		`"empty" has a type`:               {symlink("empty", "")},
		`"odd" has a type`:                 {{Header: tar.Header{Name: "odd", Typeflag: 'Z'}}},
		`the image is for "aarch64"`:       {symlink("bin", "usr/bin"), file("bin/dash", armShell), symlink("bin/sh", "dash")},
	} {
		wantError(t, layered(items).WriteRoot(t.Context(), io.Discard, 1<<30), core.CodeInvalid, want)
	}
}

// The tree is built directly, since a layer with this many entries takes seconds to write and read under -race.
func TestMoreHardLinksThanExt4AllowsAreRefused(t *testing.T) {
	root := newTree()
	check(root.put("f", &inode{kind: tar.TypeReg}))
	for i := range maxLinks {
		check(root.link(fmt.Sprint(i), "f"))
	}
	err := writeTree(t.Context(), io.Discard, root, strings.NewReader(""), 1<<30)
	wantError(t, err, core.CodeInvalid, "hard links than ext4's")
}

func TestSizeIsLimited(t *testing.T) {
	big := []item{file("big", strings.Repeat("x", testLimit*3/4))}
	gone := []item{file(".wh.big", "")}

	root, err := flatten(t, layered(big, gone, big, gone))
	wantRoot(t, root, err)
	_, err = flatten(t, layered(big, gone, big, gone, big, gone))
	wantError(t, err, core.CodeTooLarge, "limit of 8 MiB")
	root, err = flatten(t, layered(big, []item{file("more", big[0].body)}))
	wantError(t, err, core.CodeTooLarge, "limit of 8 MiB")
	if len(root) > testLimit {
		t.Errorf("wrote %d bytes", len(root))
	}
}

func TestImpliedFoldersCountAsEntries(t *testing.T) {
	var items []item
	for i := range 1000 {
		items = append(items, file(fmt.Sprint(i)+strings.Repeat("/d", 1500), ""))
	}
	_, err := flatten(t, layered(items))
	wantError(t, err, core.CodeTooLarge, "too many entries")
}

func TestSparseFiles(t *testing.T) {
	source := t.TempDir()
	sparse := filepath.Join(source, "etc/sparse")
	check(os.Mkdir(filepath.Dir(sparse), 0o700))
	check(os.WriteFile(sparse, []byte("start"), 0o600))
	for _, format := range []string{"--format=gnu", "--format=pax"} {
		check(os.Truncate(sparse, 1<<20))
		root, err := openAndFlatten(t, run(t, nil, "tar", "-cS", format, "-C", source, "."))
		wantRoot(t, root, err, "etc/ 700", "etc/sparse: start"+strings.Repeat("\x00", 1<<20-5))

		check(os.Truncate(sparse, 4*testLimit))
		_, err = openAndFlatten(t, run(t, nil, "tar", "-cS", format, "-C", source, "."))
		wantError(t, err, core.CodeTooLarge, "limit of 8 MiB")
	}
}

func TestWriteRootReportsWhatStoppedIt(t *testing.T) {
	image := layered([]item{file("f", "")})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := image.WriteRoot(ctx, io.Discard, testLimit); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	reader, writer := io.Pipe()
	check(reader.Close())
	if err := image.WriteRoot(t.Context(), writer, testLimit); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("closed pipe: got %v", err)
	}
}

func toExt4(t *testing.T, root []byte) string {
	t.Helper()
	disk := must(os.Create(filepath.Join(t.TempDir(), "root.ext4")))
	if err := errors.Join(tar2ext4.ConvertTarToExt4(bytes.NewReader(root), disk), disk.Close()); err != nil {
		t.Fatal(err)
	}
	return disk.Name()
}

func fsckFindings(t *testing.T, disk string) []string {
	t.Helper()
	report, err := exec.CommandContext(t.Context(), "e2fsck", "-fn", disk).CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		t.Skip("e2fsck is not installed")
	}
	if !bytes.Contains(report, []byte("Pass 5")) {
		t.Fatalf("e2fsck: %v\n%s", err, report)
	}
	return regexp.MustCompile(`.*\? no`).FindAllString(string(report), -1)
}

func TestRootConvertsToSoundExt4(t *testing.T) {
	ping := file("usr/bin/ping", "binary")
	ping.Mode, ping.Uid = 0o4755, 100_000
	ping.PAXRecords = map[string]string{
		capabilityRecord:                      "\x01\x00\x00\x02\x00\x20" + strings.Repeat("\x00", 14),
		"SCHILY.xattr.trusted.overlay.opaque": "y",
		"SCHILY.xattr.user.large":             strings.Repeat("x", 5000),
	}
	root, err := flatten(t, layered(
		[]item{
			ping, symlink("bin", "usr/bin"), hardLink("bin/a", "bin/ping"), hardLink("bin/b", "bin/ping"),
			dir("tmp", 0o1777), dir("lost+found", 0o700), symlink("long", strings.Repeat("x/", 200)), file("etc/gone", "1"),
			{Header: tar.Header{Typeflag: tar.TypeChar, Name: "dev/null", Devmajor: 1, Devminor: 3}},
			{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "run/fifo"}},
		},
		[]item{file("bin/ping", "newer"), file("etc/.wh.gone", ""), file("etc/kept", "2")},
	))
	check(err)
	disk := toExt4(t, root)

	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	// tar2ext4 leaves a bitmap's padding unset even in an empty image, so that is the baseline.
	if got, baseline := fsckFindings(t, disk), fsckFindings(t, toExt4(t, pack())); !slices.Equal(got, baseline) || len(got) > 1 {
		t.Errorf("e2fsck found %q, and in an empty image %q", got, baseline)
	}
	for request, wants := range map[string][]string{
		"cat /usr/bin/ping": {"newer"},
		"cat /usr/bin/b":    {"binary"},
		"stat /usr/bin/a":   {"04755", "100000", "Links: 2", "security.capability"},
		"stat /tmp":         {"01777"},
		"stat /dev/null":    {"character special", "01:03"},
		"ls /etc":           {"kept"},
	} {
		got := string(run(t, nil, "debugfs", "-R", request, disk))
		for _, want := range wants {
			if !strings.Contains(got, want) || strings.Contains(got, "gone") || strings.Contains(got, "overlay") {
				t.Errorf("%s: want %q in\n%s", request, want, got)
			}
		}
	}
}
