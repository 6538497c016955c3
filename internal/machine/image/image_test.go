package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kernelOnly(t *testing.T) Image {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{kernelName, "2-b.ko", "1-a.ko"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Image{Dir: dir}
}

// archiveOf returns a producer of an archive in which each file is all x.
func archiveOf(headers ...tar.Header) func(io.Writer) error {
	return func(sink io.Writer) error {
		archive := tar.NewWriter(sink)
		for _, header := range headers {
			if err := archive.WriteHeader(&header); err != nil {
				return err
			}
			if _, err := archive.Write(bytes.Repeat([]byte("x"), int(header.Size))); err != nil {
				return err
			}
		}
		return archive.Close()
	}
}

func TestArchiveBecomesARootThatOutlivesItsSource(t *testing.T) {
	debugfs, _ := exec.LookPath("debugfs") // not on an ordinary user's PATH
	env := map[string]string{"A": "1"}
	first := must(kernelOnly(t).WithRoot(t.TempDir(), env, archiveOf(
		tar.Header{Name: "usr/bin/tool", Mode: 0o4755, Uid: 1234, Size: 5},
		tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "usr/bin/tool"},
		tar.Header{Name: "bin", Typeflag: tar.TypeSymlink, Linkname: "usr/bin"},
		tar.Header{Name: "../../escaped", Size: 3},
	)))
	second := must(first.CopyTo(filepath.Join(t.TempDir(), "copy")))
	if err := os.RemoveAll(first.Dir); err != nil {
		t.Fatal(err)
	}
	image := must(Open(second.Dir))
	if !maps.Equal(image.Env, env) || len(must(image.modules())) != 2 {
		t.Errorf("got %+v", image)
	}
	for request, wants := range map[string][]string{
		"cat /hard": {"xxxxx"}, "cat /escaped": {"xxx"}, "stat /usr/bin/tool": {"04755", "1234", "Links: 2"}, "stat /bin": {`"usr/bin"`},
	} {
		output, err := exec.CommandContext(t.Context(), cmp.Or(debugfs, "/sbin/debugfs"), "-R", request, image.Root()).Output()
		for _, want := range wants {
			if err != nil || !strings.Contains(string(output), want) {
				t.Errorf("%s lacks %s: %s, %v", request, want, output, err)
			}
		}
	}
}

func TestFirstFailureIsReportedAndLeavesNoImage(t *testing.T) {
	large := archiveOf(tar.Header{Name: "large", Size: 3 << 20})
	for want, write := range map[string]func(io.Writer) error{
		"failed at once":                 func(io.Writer) error { return errors.New("failed at once") },
		"cut: EOF":                       func(io.Writer) error { return fmt.Errorf("cut: %w", io.EOF) },
		"after the end":                  func(sink io.Writer) error { return errors.Join(large(sink), errors.New("after the end")) },
		"make the root file system: bug": func(io.Writer) error { panic("bug") },
		"make the root":                  archiveOf(tar.Header{Name: "link", Typeflag: tar.TypeLink, Linkname: "missing"}, tar.Header{Name: "large", Size: 3 << 20}),
	} {
		dir := t.TempDir()
		if _, err := kernelOnly(t).WithRoot(dir, nil, write); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
		if _, err := Open(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s left an image: %v", want, err)
		}
	}
}

func TestInitramfsHoldsTheAgentAndTheModules(t *testing.T) {
	path := filepath.Join(t.TempDir(), "initramfs")
	if err := kernelOnly(t).WriteInitramfs(path, []byte("agent")); err != nil {
		t.Fatal(err)
	}
	var got []string
	archive := cpio.NewReader(bytes.NewReader(must(os.ReadFile(path))))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		got = append(got, fmt.Sprintf("%s %o %s", must(header, err).Name, int64(header.Mode), must(io.ReadAll(archive))))
	}
	if !slices.Equal(got, []string{"init 100755 agent", "modules 40755 ", "modules/1-a.ko 100755 1-a.ko", "modules/2-b.ko 100755 2-b.ko"}) {
		t.Errorf("got %q", got)
	}
}

func TestKernelIsTakenOutOfTheRoot(t *testing.T) {
	dir := t.TempDir()
	var root, want bytes.Buffer
	kept := tar.Header{Name: "./etc/passwd", Size: 2}
	source := archiveOf(tar.Header{Name: "./boot/cubby/", Typeflag: tar.TypeDir}, tar.Header{Name: "./boot/cubby/vmlinux", Size: 4}, kept)
	if err := errors.Join(pipe(source, func(archive io.Reader) error { return splitKernel(archive, &root, dir) }), archiveOf(kept)(&want)); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(root.Bytes(), want.Bytes()) || string(must(os.ReadFile(Image{Dir: dir}.Kernel()))) != "xxxx" {
		t.Error("the root or the kernel differs")
	}
}

func TestBuildGetsProxiesAndNoSecrets(t *testing.T) {
	t.Setenv("CUBBY_API_KEY", "hunter2")
	t.Setenv("no_proxy", "example.com")
	if env := buildEnvironment(); strings.Contains(fmt.Sprint(env), "hunter2") || !slices.Contains(env, "no_proxy=example.com") {
		t.Error("the key is passed on, or the proxy setting is not")
	}
}
