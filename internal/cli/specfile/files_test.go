package specfile

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// project makes a folder of things to copy.
func project(t *testing.T) string {
	t.Helper()
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	check(t, os.Mkdir(filepath.Join(dir, "src"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "src/run.sh"), []byte("go"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "note"), []byte("hi"), 0o600))
	check(t, os.Symlink("run.sh", filepath.Join(dir, "src/start")))
	check(t, os.Symlink("src", filepath.Join(dir, "current")))
	return dir
}

func listFiles(t *testing.T, file *File) []string {
	t.Helper()
	var packed bytes.Buffer
	check(t, file.WriteFiles(&packed))
	var listing []string
	for archive := tar.NewReader(&packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return listing
		}
		check(t, err)
		if header.Uid != 0 || header.Gid != 0 {
			t.Errorf("%s belongs to %d:%d", header.Name, header.Uid, header.Gid)
		}
		line := fmt.Sprintf("%s %o %s", header.Name, header.Mode, must(io.ReadAll(archive)))
		if header.Typeflag == tar.TypeSymlink {
			line = header.Name + " -> " + header.Linkname
		}
		listing = append(listing, strings.TrimSpace(line))
	}
}

func TestFilesLandWhereTheSpecSays(t *testing.T) {
	dir := project(t)
	t.Setenv("HOME", dir)
	folder := []string{"app/ 700", "app/run.sh 700 go", "app/start -> run.sh"}
	for files, want := range map[string][]string{
		"/etc/motd: note":                {"etc/motd 600 hi"},
		"/etc/: ~/note":                  {"etc/note 600 hi"},
		"a/b: ./note":                    {"workspace/a/b 600 hi"},
		`.: src\run.sh`:                  {"workspace/run.sh 700 go"},
		"/../x: src/start":               {"x 700 go"},
		"/app: src":                      folder,
		"/app: current":                  folder,
		"/app/: src/":                    folder[1:],
		"/: src/.":                       {"run.sh 700 go", "start -> run.sh"},
		"/opt/: src":                     {"opt/src/ 700", "opt/src/run.sh 700 go", "opt/src/start -> run.sh"},
		"/app/run.sh: note\n  /app: src": {"app/ 700", "app/run.sh 600 hi", "app/start -> run.sh"},
	} {
		file, err := loadIn(t, dir, "files:\n  "+files)
		check(t, err)
		if got := listFiles(t, file); !slices.Equal(got, want) || !file.HasFiles() {
			t.Errorf("%q: got %q", files, got)
		}
	}
}

func TestMistakesInFilesAreNamed(t *testing.T) {
	dir := project(t)
	check(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for files, want := range map[string]string{
		"- note":                         ":1: files: expected a map",
		"/a: gone":                       ":2: files: /a: " + dir + "/gone does not exist",
		"/a:":                            ":2: files: /a: expected one local file",
		"~/a: note":                      ":2: files: ~/a: not a guest path",
		"/a: pipe":                       "pipe is not a file, folder or symbolic link",
		"a: note\n  /workspace/a: note":  ":3: files: line 2 already writes /workspace/a",
		"/a: note\n  /a/b/c: src/run.sh": ":3: files: /a/b/c needs /a to be a folder, but line 2",
	} {
		if _, err := loadIn(t, dir, "files:\n  "+files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", files, err, want)
		}
	}
}

func TestTarballIsRelativeToTheSpec(t *testing.T) {
	dir := project(t)
	file, err := loadIn(t, dir, "image_tarball: note")
	check(t, err)
	if want := filepath.Join(dir, "note"); file.ImageTarball != want {
		t.Errorf("got %q, want %q", file.ImageTarball, want)
	}
}
